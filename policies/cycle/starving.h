// The workloads that have waited `starvationAfter`, and may reserve.
#pragma once

#include "model/text/text.h"
#include "policies/assign/place/forecast.h"
#include "policies/queue/classes.h"
#include "policies/tuning.h"

namespace orslot {

using ClassesInOrder = std::map<QueueKey, const EquivalenceClass*>;

// The first class from `from` on whose first workload starves, and has all its members. Brings
// `next` forward to when one that it passes over will starve.
inline ClassesInOrder::const_iterator FirstStarving(const ClusterState& cluster,
                                                    const ClassesInOrder& classes,
                                                    ClassesInOrder::const_iterator from,
                                                    Time& next) {
  while (from != classes.end()) {
    QueueKey key = from->first;
    const Time starves =
        key.since + (key.bumped != Time() ? Duration(0) : cluster.config().starvation_after);
    if (starves > cluster.now()) {
      next = std::min(next, starves);
      key.since = kNever;  // Those of its rank behind it are younger.
      from = classes.upper_bound(key);
    } else if (from->second->head().complete()) {
      break;
    } else {
      ++from;
    }
  }
  return from;
}

// Null if the workload has left that place, or has lost a member.
inline const Workload* HeadAt(const Classes& classes, const QueueKey& key) {
  const auto queued = classes.in_order().find(key);
  return queued != classes.in_order().end() && queued->second->head().complete()
             ? &queued->second->head()
             : nullptr;
}

// For action::SaveReservation. Empty if they are too many for an annotation.
inline std::string NamesOf(std::span<const NodeId> nodes, const Graph& graph) {
  std::string names;
  for (const NodeId node : nodes.first(nodes.size() <= kMostNamedInRecord ? nodes.size() : 0))
    names.append(names.empty() ? "" : ",").append(graph.node(node).spec.name);
  return names;
}

// The request, kept to the nodes that an earlier leader had reserved for it.
inline WorkloadRequest ConfinedTo(const std::string& names, WorkloadRequest request,
                                  const Graph& graph) {
  std::vector<NodeId> others(graph.ids().begin(), graph.ids().end());
  for (const std::string_view name : Split(names, ',')) {
    if (const std::optional<NodeId> node = graph.Find(name)) std::erase(others, *node);
  }
  request.SetSpokenFor(others);
  return request;
}

// How long a workload keeps to its nodes. That doubles with each move, so that at last a node has
// the time to drain.
inline Duration StayAfter(int moves, const SchedulerConfig& config) {
  return std::max(config.starvation_after / 4, kShortestStay) *
         (1 << std::min(moves, kMostStayDoublings));
}

// A move wastes what has been drained, so it must halve the wait.
inline bool IsWorthAMove(const Prospect& from, const Prospect& to, Time now) {
  const Duration both = std::min(from.handicap, to.handicap);
  return (to.ready + to.handicap - both - now) * 2 <= from.ready + from.handicap - both - now;
}

}  // namespace orslot
