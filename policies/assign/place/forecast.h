// When there will be room, if nothing more starts.

#pragma once

#include <optional>

#include "policies/assign/place/search.h"
#include "policies/task.h"

namespace orslot {

// By its declared duration. A pod that declares none, or overruns, is expected to last as long
// again as it has so far. kNever for servers and daemons.
Time ExpectedEnd(const NodeUsage& usage, Time now);

struct Forecast {
  NodeId node = 0;
  Time ready;
  bool declared = true;  // `ready` follows from declared durations alone.
  int endings = 0;       // How many pods must end first.
};

// Empty if `demand` will not fit however long it waits.
std::optional<Forecast> ForecastOn(const Graph& graph, const Demand& demand, NodeId node, Time now);

// The node that will serve `candidate` first, of those where only room is lacking. In a large
// cluster it looks at the nodes that are nearest to having room.
std::optional<Forecast> SoonestFor(Search& search, const Candidate& candidate);

// The nodes that a workload is expected to start on, and when.
struct Prospect {
  std::vector<NodeId> nodes;
  Time ready;
  bool declared = true;
  std::vector<NodeId> by_readiness;  // A group's nodes again, the first to be free first.
};

// The soonest over a pod's shapes, on `only` or anywhere. Empty too if one has room now, since it
// then waits by its own choice.
std::optional<Prospect> ProspectOfPod(ClusterState& cluster, const SearchQuery& query,
                                      std::optional<NodeId> only);
// Plans a group on the cluster as it is expected to be at a few later times, earliest first.
Task<std::optional<Prospect>> ProspectOfGroup(ClusterState& cluster, WorkloadRequest request);

}  // namespace orslot
