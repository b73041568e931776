// What each team holds, for its Allocation's status and the metrics.

#pragma once

#include <string>
#include <vector>

#include "policies/state/cluster_state.h"

namespace orslot {

// Each with that of the teams below it.
struct TeamUsage {
  const Team* team = nullptr;
  Resources in_use;
  Resources borrowed;  // Beyond its own guarantee, of the resources that anybody is guaranteed.
  std::string overcommitment;  // As Pools::Overcommitment.
  std::string ignored;         // The first field of its Allocation that does nothing, and why.
  RoomInWords words;
};

// Of those that have an Allocation, by name.
std::vector<TeamUsage> UsageOfTeams(const ClusterState& cluster, const std::string& after = "",
                                    size_t most = SIZE_MAX);
TeamUsage UsageOfTeam(const ClusterState& cluster, const Team& team);

}  // namespace orslot
