// When nodes are under maintenance.

#pragma once

#include <algorithm>
#include <optional>
#include <set>
#include <vector>

#include "model/graph/graph.h"

namespace orslot {

class Calendar {
 public:
  explicit Calendar(const Graph& graph) : graph_(graph) {}

  // Whether no maintenance is under way, or still to come.
  bool empty() const { return changes_.empty(); }
  // The first that has not ended by `time`. It starts at kNever if there is none.
  Period NextOn(NodeId node, Time time) const {
    if (node >= change_of_.size() || change_of_[node] == kNever) return {kNever};
    const std::vector<Period>& periods = graph_.node(node).spec.maintenance;
    const auto next = std::ranges::upper_bound(periods, time, {}, &Period::end);
    return next != periods.end() ? *next : Period{kNever};
  }
  // Whether maintenance could cut short a run that starts then.
  bool MayInterrupt(NodeId node, Time starts, std::optional<Duration> duration) const {
    const Time closes = NextOn(node, starts).start;
    return closes != kNever && (!duration || starts + *duration > closes);
  }
  const std::set<NodeId>& under_maintenance() const { return closed_; }
  // Grows when those change.
  uint64_t version() const { return version_; }

  // When some maintenance begins or ends, and on which node. Requires that it is not empty.
  std::pair<Time, NodeId> next_change() const { return *changes_.begin(); }
  // Call when the node has changed or gone, and at each next_change().
  void Follow(NodeId node, Time now) {
    const std::vector<Period>& periods = graph_.node(node).spec.maintenance;
    if (periods.empty() && node >= change_of_.size()) return;
    if (node >= change_of_.size()) change_of_.resize(node + 1, kNever);
    changes_.erase({change_of_[node], node});
    const auto next = std::ranges::upper_bound(periods, now, {}, &Period::end);
    const bool closed = next != periods.end() && next->Has(now);
    version_ += closed ? static_cast<size_t>(closed_.insert(node).second) : closed_.erase(node);
    change_of_[node] = kNever;
    if (next == periods.end()) return;
    change_of_[node] = closed ? next->end : next->start;
    changes_.emplace(change_of_[node], node);
  }

 private:
  const Graph& graph_;
  std::vector<Time> change_of_;  // By node.
  std::set<std::pair<Time, NodeId>> changes_;
  std::set<NodeId> closed_;
  uint64_t version_ = 0;
};

}  // namespace orslot
