// For the policies that weigh durations. A mix lasts as long as its longest shape.

#pragma once

#include <functional>
#include <optional>

#include "policies/selection/selection.h"

namespace orslot {

// How long `mix` runs. Where any shape of the request has no duration, all take `unknown`
// at their speeds.
Duration ComparableDuration(const Request& request, const Mix& mix,
                            Duration unknown = std::chrono::hours(1));

// BestMix for a policy whose cost never falls as a mix's duration grows. `search` gives the best
// mix of some shapes when durations are left aside.
std::optional<Counts> BestMixByDuration(
    const Selection& policy, const Request& request, const Offer& offer,
    const std::function<std::optional<Counts>(ShapeSet)>& search);

}  // namespace orslot
