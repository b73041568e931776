#include "policies/assign/place/forecast.h"

#include <algorithm>
#include <queue>
#include <tuple>

#include "model/match/fit.h"
#include "policies/assign/place/group_planner.h"

namespace orslot {
namespace {

bool IsDeclared(const NodeUsage& usage, Time now) {
  return usage.until != kNever && usage.until >= now;
}

// The largest share of any one resource that is missing.
double Missing(const Demand& demand, const Room& room) {
  double missing = 0;
  for (const auto& [name, amount] : demand.total) {
    if (amount == 0) continue;
    missing =
        std::max(missing, 1 - static_cast<double>(room.free[name]) / static_cast<double>(amount));
  }
  return missing;
}

// Sorted.
std::vector<Time> ExpectedEnds(const Graph& graph, Time now) {
  std::vector<Time> ends;
  for (const NodeId node : graph.ids()) {
    for (const NodeUsage* usage : graph.node(node).usages) ends.push_back(ExpectedEnd(*usage, now));
  }
  std::erase(ends, kNever);
  std::sort(ends.begin(), ends.end());
  return ends;
}

Task<> CompleteUntil(Transaction& what_if, Time horizon, Time now) {
  const Graph& graph = what_if.cluster().graph();
  const std::vector<NodeId> nodes = graph.ids();  // They may change in a pause.
  for (const NodeId node : nodes) {
    for (const NodeUsage* usage : graph.node(node).usages) {
      if (ExpectedEnd(*usage, now) <= horizon) what_if.Complete(ClusterState::BookingOf(usage));
    }
    what_if.cluster().clock().CountSteps(std::ssize(graph.node(node).usages) * kStepsPerCheck);
    co_yield kPause;
  }
  co_return Done();
}

Prospect ProspectOfAssignments(const ClusterState& cluster,
                               const std::vector<Assignment>& assignments, Time horizon) {
  std::map<NodeId, Demand> demands;
  for (const Assignment& assignment : assignments)
    demands[assignment.node].total += assignment.footprint.total;
  Prospect prospect{{}, cluster.now()};
  std::multimap<Time, NodeId> by_readiness;
  for (const auto& [node, demand] : demands) {
    const Forecast forecast = ForecastOn(cluster.graph(), demand, node, cluster.now())
                                  .value_or(Forecast{node, horizon, false});
    prospect.nodes.push_back(node);
    prospect.ready = std::max(prospect.ready, forecast.ready);
    prospect.declared &= forecast.declared;
    by_readiness.emplace(forecast.ready, node);
  }
  for (const auto& [ready, node] : by_readiness) prospect.by_readiness.push_back(node);
  return prospect;
}

}  // namespace

Time ExpectedEnd(const NodeUsage& usage, Time now) {
  if (IsDeclared(usage, now)) return usage.until;
  return usage.endless || usage.daemon ? kNever : now + std::max(now - usage.since, Duration(1));
}

std::optional<Forecast> ForecastOn(const Graph& graph, const Demand& demand, NodeId node,
                                   Time now) {
  Room room = graph.kind(node).empty;
  if (!Fits(demand, room)) return std::nullopt;
  std::vector<const NodeUsage*> usages = graph.node(node).usages;
  std::stable_sort(usages.begin(), usages.end(), [&](const NodeUsage* a, const NodeUsage* b) {
    return ExpectedEnd(*a, now) > ExpectedEnd(*b, now);
  });

  // Fill the node from the last pod to end. The first that leaves no room is the one to wait for.
  const auto awaited = std::find_if(usages.begin(), usages.end(), [&](const NodeUsage* usage) {
    Graph::Apply(*usage, room);
    return !Fits(demand, room);
  });
  if (awaited == usages.end()) return Forecast{node, now};
  const Time ready = ExpectedEnd(**awaited, now);
  if (ready == kNever) return std::nullopt;
  return Forecast{node, ready, IsDeclared(**awaited, now),
                  static_cast<int>(usages.end() - awaited)};
}

std::optional<Forecast> SoonestFor(Search& search, const Candidate& candidate) {
  if (search.checks().Anywhere(candidate) != FitFailure::kNone) return std::nullopt;
  const ClusterState& cluster = search.what_if().cluster();
  const Graph& graph = cluster.graph();
  cluster.clock().CountSteps(std::ssize(graph.ids()) * kStepsPerNode);
  // Few nodes are forecast, so each is put in order and judged only when its turn comes.
  std::vector<std::pair<double, NodeId>> nodes;
  nodes.reserve(graph.ids().size());
  std::map<const NodeKind*, bool> serves;
  for (std::span<const NodeId> left = graph.ids(); !left.empty(); left = left.subspan(1)) {
    const NodeId node = left.front();
    graph.Prefetch(left);
    if ((*candidate.suitability)[node] == Suits::kNever) continue;
    const auto [kind, is_new] = serves.try_emplace(&graph.kind(node));
    if (is_new) {
      kind->second = graph.kind(node).empty.free.Covers(candidate.demand.total) &&
                     search.checks().OnKind(candidate, node) == FitFailure::kNone;
    }
    if (kind->second) nodes.emplace_back(Missing(candidate.demand, graph.room(node)), node);
  }
  std::priority_queue nearest(std::greater<>(), std::move(nodes));

  std::optional<Forecast> soonest;
  for (size_t looked_at = 0; !nearest.empty() && (looked_at < kNodesForecast || !soonest);
       nearest.pop()) {
    const NodeId node = nearest.top().second;
    if (search.checks().OnPlace(candidate, node) != FitFailure::kNone) continue;
    ++looked_at;
    const auto forecast = ForecastOn(graph, candidate.demand, node, cluster.now());
    if (forecast && (!soonest || std::tie(forecast->ready, forecast->endings) <
                                     std::tie(soonest->ready, soonest->endings))) {
      soonest = forecast;
    }
  }
  return soonest;
}

std::optional<Prospect> ProspectOfPod(ClusterState& cluster, const SearchQuery& query,
                                      std::optional<NodeId> only) {
  const Transaction what_if(cluster);
  Search search(what_if, query);
  std::optional<Forecast> soonest;
  for (const CandidatePtr& candidate : search.candidates()) {
    std::optional<Forecast> forecast;
    if (!only) {
      forecast = SoonestFor(search, *candidate);
    } else if (search.checks().Pass(*candidate, *only)) {
      forecast = ForecastOn(cluster.graph(), candidate->demand, *only, cluster.now());
    }
    if (forecast && forecast->ready <= cluster.now()) return std::nullopt;
    if (forecast && (!soonest || forecast->ready < soonest->ready)) soonest = forecast;
  }
  if (!soonest) return std::nullopt;
  return Prospect{{soonest->node}, soonest->ready, soonest->declared};
}

Task<std::optional<Prospect>> ProspectOfGroup(ClusterState& cluster, WorkloadRequest request) {
  const Time now = cluster.now();
  const std::vector<Time> ends = ExpectedEnds(cluster.graph(), now);
  cluster.clock().CountSteps(std::ssize(ends) * kStepsPerCheck);
  for (size_t step = 1; step <= kHorizons && !ends.empty(); ++step) {
    const Time horizon = ends[(ends.size() * step - 1) / kHorizons];
    Transaction what_if(cluster);
    co_await CompleteUntil(what_if, horizon, now);
    WorkloadPlan plan = co_await PlanGroup(what_if, request);
    if (plan.assignments.empty()) continue;
    co_return ProspectOfAssignments(cluster, plan.assignments, horizon);
  }
  co_return std::nullopt;
}

}  // namespace orslot
