// When there will be room, if nothing more starts.

#pragma once

#include <functional>
#include <map>
#include <optional>

#include "policies/assign/place/search.h"
#include "policies/task.h"

namespace orslot {

// By its declared duration. A pod that declares none, or overruns, is expected to last as long
// again as it has so far. kNever for servers and daemons.
Time ExpectedEnd(const NodeUsage& usage, Time now);

// When the caller knows a pod to end, in place of ExpectedEnd. With one, room that is there now is
// a prospect too.
using Outlook = std::function<std::optional<Time>(const NodeUsage&)>;

struct ExpectedEnding {
  Time at = kNever;
  bool declared = true;  // It is no guess.
};
ExpectedEnding EndingIn(const Outlook& outlook, const NodeUsage& usage, Time now);

struct Forecast {
  NodeId node = 0;
  Time ready;
  bool declared = true;  // `ready` follows from declared durations alone.
  int endings = 0;       // How many pods must end first.
  int64_t at_once = 1;   // From SoonestFor: how many like it the nodes could hold if emptied.
};

// The node that will serve `candidate` first, of those where only room is lacking. In a large
// cluster it looks at the nodes that are nearest to having room.
std::optional<Forecast> SoonestFor(ClusterState& cluster, const SearchQuery& query,
                                   const Candidate& candidate, const Outlook& outlook = {});

// The nodes that a workload is expected to start on, and when.
struct Prospect {
  std::vector<NodeId> nodes;
  Time ready;
  bool declared = true;
  std::vector<NodeId> by_readiness;   // A group's nodes again, the first to be free first.
  bool has_free_node = false;         // Among those.
  std::map<NodeId, Resources> parts;  // What it would hold on each.
  Duration handicap{0};               // Selection::WorthAsWait of its shape.
};

// When a lone pod could start on `node`, in the shape that is most worth waiting for. Empty too if
// that has room now, since a reservation is then not what it lacks.
std::optional<Prospect> ProspectOn(ClusterState& cluster, const SearchQuery& query, NodeId node,
                                   const Outlook& outlook = {});
// Where a workload could start soonest. A group is planned on the cluster as it is expected to be
// at a few later times, earliest first.
Task<std::optional<Prospect>> ProspectOf(ClusterState& cluster, WorkloadRequest request,
                                         Outlook outlook = {});

}  // namespace orslot
