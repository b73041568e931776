// The different node selectors of all teams' rules. Each is filed under one of its labels, so that
// a node or a rule finds those that bear on it among thousands.

#pragma once

#include <map>
#include <string>
#include <unordered_map>
#include <vector>

#include "model/graph/graph.h"
#include "policies/state/teams/teams.h"

namespace orslot {

class RuleSelectors {
 public:
  using Ids = std::vector<size_t>;  // Sorted, as their selectors are.

  explicit RuleSelectors(const Graph& graph) : graph_(graph) {}

  void Reset(const Teams& teams);

  size_t size() const { return ids_.size(); }
  // Requires that some rule has it.
  size_t IdOf(const Labels& selector) const { return ids_.at(selector); }
  // Those that select whatever has these labels.
  Ids MetBy(const Labels& labels) const;
  // Those that select the node, or some of its devices. Good until a node changes.
  const Ids& Of(const NodeKind& kind) const;
  // What the nodes have that it selects. Requires that some rule has it.
  __int128 Capacity(const Labels& selector, const std::string& resource) const;

 private:
  using Label = std::pair<std::string_view, std::string_view>;

  void FollowKinds() const;

  const Graph& graph_;
  std::map<Labels, size_t> ids_;
  std::vector<const Labels*> by_id_;
  std::map<Label, Ids> by_label_;  // The empty selector is under the empty label.

  mutable uint64_t kinds_version_ = 0;
  mutable std::unordered_map<const NodeKind*, Ids> by_kind_;
  mutable std::vector<std::map<std::string, __int128>> capacities_;  // By id, once asked for.
};

}  // namespace orslot
