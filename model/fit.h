// Whether and where a demand fits in one node's room. Exact.

#pragma once

#include <optional>
#include <string>

#include "model/room.h"

namespace orslot {

// Called for thousands of nodes a decision: the common demands allocate nothing.
bool Fits(const Demand& demand, const Room& room);

// Assigns sockets and cards. Empty exactly when Fits is false.
std::optional<Footprint> Place(const Demand& demand, const Room& room);

// Why a demand does not fit.
struct Shortfall {
  enum class Scope { kNode, kSocket, kCard, kWholeSocket, kWholeNode };

  Scope scope = Scope::kNode;
  std::string resource;
  Amount needed = 0;
  Amount available = 0;  // The most in one node, socket or card.
};

// Empty exactly when Fits is true.
std::optional<Shortfall> FindShortfall(const Demand& demand, const Room& room);

}  // namespace orslot
