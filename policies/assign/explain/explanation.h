// Why a workload does not start: not now, or not ever.

#pragma once

#include <optional>
#include <string>

#include "policies/assign/explain/obstacle.h"

namespace orslot {

// Why it could not run even on today's nodes emptied.
struct Impossibility {
  std::string message;
  bool certain = true;            // False if a bounded search gave up, for one.
  bool for_want_of_nodes = true;  // More or other nodes could cure it.
};
Task<std::optional<Impossibility>> FindImpossibility(ClusterState& cluster,
                                                     WorkloadRequest request);

// For a workload that has all its members.
Task<Explanation> Explain(ClusterState& cluster, WorkloadRequest request);

}  // namespace orslot
