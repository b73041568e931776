// From what a shape says of its device to the types that serve, and from a type to a claim.

#pragma once

#include <vector>

#include "model/graph/graph.h"
#include "model/pod/requirements.h"
#include "policies/balances/prices.h"

namespace orslot {

// Never empty. The smallest come first, and then the cheapest. One that no node has stands for a
// wish that none can meet.
std::vector<DeviceChoice> ChoicesFor(const Request& request, const Mix& mix, const Graph& graph,
                                     const Prices& prices);

// What orslot's claim for a pod in this shape must ask for.
std::vector<DeviceRequest> ClaimFor(const Request& request, const AppliedShape& applied,
                                    const Graph& graph);

// Whether only kube-scheduler can tell which devices would serve, so that an eviction for the pod
// could be in vain.
bool SelectsUnseen(const PodRequirements& requirements, const Graph& graph);

}  // namespace orslot
