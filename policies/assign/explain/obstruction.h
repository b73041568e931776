// What keeps a workload from room that its team's guarantee has for it.
#pragma once

#include <string>

#include "policies/assign/query.h"
#include "policies/task.h"

namespace orslot {

// "a PodDisruptionBudget protects the borrowers on n1". Empty if its guarantee has no room for it,
// or if nothing but time is in the way. It names no other team's objects.
Task<std::string> FindObstruction(ClusterState& cluster, WorkloadRequest request);

}  // namespace orslot
