// When a workload will have its room within its team's guarantee or limit, if nothing more of that
// team's starts.
#pragma once

#include "policies/assign/place/forecast.h"

namespace orslot {

// `team` is the workload's, or one above it. Borrowers count as gone, since it may evict them. With
// `on`, a lone pod looks only at that node. Empty if no wait will do.
Task<std::optional<Prospect>> ProspectInTeam(ClusterState& cluster, WorkloadRequest request,
                                             TeamPtr team, TeamReservation::Of of,
                                             std::optional<NodeId> on);

}  // namespace orslot
