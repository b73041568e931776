// Which resources a workload could lack on a node. Evicting a pod that holds none of them gains it
// no room, and on a large cluster that is true of most.

#pragma once

#include <unordered_map>

#include "policies/assign/query.h"

namespace orslot {

// Keeps both arguments, and must not outlive a change to the cluster.
class Shortage {
 public:
  Shortage(const Graph& graph, const WorkloadRequest& request);

  void LookAt(NodeId node);
  // For a booking on that node.
  bool IsEasedBy(const Booking& booking) const;

 private:
  // Of each resource, if it had the node to itself.
  Resources MostNeededOn(const NodeKind& kind) const;

  const Graph& graph_;
  const WorkloadRequest& request_;
  bool goes_by_amounts_ = true;  // Otherwise any pod may be in the way, as of a whole socket.
  std::unordered_map<const NodeKind*, Resources> most_needed_;
  std::vector<std::string_view> lacking_;
};

}  // namespace orslot
