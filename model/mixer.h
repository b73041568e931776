// Finds the best mix of a request's shapes for one node's room. Exact.

#pragma once

#include <optional>

#include "model/request.h"
#include "model/room.h"

namespace orslot {

// The mix of `allowed` shapes that fits and takes the most slots, and among those the most of the
// earlier shapes.
std::optional<Counts> PreferredMix(const Request& request, ShapeSet allowed, const Room& room);

}  // namespace orslot
