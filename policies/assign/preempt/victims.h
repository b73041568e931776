// What kube-scheduler's own preemption would do. It is left the pods that may be kept from a node
// by what orslot does not model, since orslot could evict for them in vain.

#pragma once

#include <optional>
#include <span>

#include "policies/assign/place/plan.h"
#include "policies/assign/place/search.h"

namespace orslot {

// `search` must be over `what_if`, which both leave as they found it. The checks come before the
// evictions: until the victims have gone, the API server counts them in the quota.

// `candidate` on `node` without the `victims`.
std::optional<Assignment> AssignWithout(Transaction& what_if, Search& search,
                                        const CandidatePtr& candidate, NodeId node,
                                        std::span<const Booking* const> victims);

// The same without the pods of lower priority. Empty if there are none.
std::optional<Assignment> AssignByPreemption(Transaction& what_if, Search& search,
                                             const CandidatePtr& candidate, NodeId node);

// Whether it may evict these for a pod of `team`.
bool MayKubeSchedulerEvict(const ClusterState& cluster, const Team& team,
                           std::span<const Booking* const> victims);

// Whether it would find a lone pod's plan by itself. It sees only real requests and priorities.
bool WouldKubeSchedulerPreempt(ClusterState& cluster, const WorkloadPlan& plan);

}  // namespace orslot
