// The nodes that are each team's own. A count of GPUs is no use to a team if others' small pods are
// spread over every node, so a guarantee is also kept as home nodes: whole nodes, and one part of a
// node for what is left over. A team takes a home node where its pod lands, and has it until the
// last one there ends. So nothing is fixed or stored.

#pragma once

#include <map>
#include <unordered_map>

#include "model/graph/graph.h"
#include "policies/state/teams/team.h"

namespace orslot {

class HomeNodes {
 public:
  // From the farthest to the nearest.
  enum class Nearness { kAway, kNewHome, kOwnHome };

  explicit HomeNodes(const Graph& graph) : graph_(graph) {}

  // Where the farthest of these amounts of the rule's resource would lie, once other home nodes of
  // the size `given_up` had ended.
  Nearness Judge(const QuotaRule& rule, const std::map<NodeId, Amount>& amounts,
                 Amount given_up = 0) const;
  // Requires that it would not lie away. A new home node is as large as it can be, up to `most`.
  void Enter(QuotaRule& rule, NodeId node, Amount amount, Amount most);
  int PodsOn(const QuotaRule& rule, NodeId node) const;
  // Requires that it is one.
  Amount SizeOf(const QuotaRule& rule, NodeId node) const;
  // The size that it has, or would get; 0 if the node cannot be one.
  Amount SizeFor(const QuotaRule& rule, NodeId node) const;
  // Returns whether the home node has ended.
  bool Leave(QuotaRule& rule, NodeId node, Amount amount);
  void Clear() { by_node_.clear(); }

 private:
  struct HomeNode {
    const QuotaRule* rule = nullptr;
    Amount size = 0;
    Amount used = 0;
    int pods = 0;
  };

  Amount Capacity(const QuotaRule& rule, NodeId node) const {
    const NodeKind& kind = graph_.kind(node);
    return std::min(kind.empty.free[rule.resource],
                    kind.Selected(rule.resource, rule.node_selector));
  }
  Amount Vacant(const QuotaRule& rule, NodeId node) const;

  const Graph& graph_;
  std::unordered_multimap<NodeId, HomeNode> by_node_;
};

}  // namespace orslot
