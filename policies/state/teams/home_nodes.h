// The nodes that are each team's own. A count of GPUs is no use to a team if others' small pods are
// spread over every node, so a guarantee is also kept as lots: whole nodes, and one part of a node
// for what is left over. A team takes a lot where its pod lands, and has it until the last one
// there ends. So nothing is fixed or stored.

#pragma once

#include <map>
#include <unordered_map>

#include "model/graph/graph.h"
#include "policies/state/teams/team.h"

namespace orslot {

class Lots {
 public:
  // From the farthest to the nearest.
  enum class Nearness { kAway, kNewLot, kOwnLot };

  explicit Lots(const Graph& graph) : graph_(graph) {}

  // Where the farthest of these amounts of the line's resource would lie.
  Nearness Judge(const Line& line, const std::map<NodeId, Amount>& amounts) const;
  // Requires that it would not lie away.
  void Enter(Line& line, NodeId node, Amount amount);
  // Returns whether the lot has ended.
  bool Leave(Line& line, NodeId node, Amount amount);
  void Clear() { by_node_.clear(); }

 private:
  struct Lot {
    const Line* line = nullptr;
    Amount size = 0;
    Amount used = 0;
  };

  Amount Capacity(const Line& line, NodeId node) const {
    const NodeKind& kind = graph_.kind(node);
    return std::min(kind.empty.free[line.resource],
                    kind.Selected(line.resource, line.node_selector));
  }
  Amount Vacant(const Line& line, NodeId node) const;

  const Graph& graph_;
  std::unordered_multimap<NodeId, Lot> by_node_;
};

}  // namespace orslot
