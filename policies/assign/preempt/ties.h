// Which pods go together when one is evicted.

#pragma once

#include <functional>
#include <vector>

#include "policies/state/cluster_state.h"

namespace orslot {

// Whether its end takes along the pods that it owns, or frees its devices only with other pods'.
bool HasDependents(const Booking& booking);

// The booking, its group and the dependents of any of those. Empty if one of them has no booking.
std::vector<const Booking*> TiedTo(const ClusterState& cluster, const Booking& booking);

// How many more members its group runs than it needs, of those that are not `gone`.
int SurplusOf(const Booking& booking, const std::function<bool(const Booking&)>& gone = nullptr);

// The cluster depends on these, so orslot never evicts them.
bool IsVital(const ClusterState& cluster, const Booking& booking);

}  // namespace orslot
