#include "policies/assign/place/forecast.h"

#include <algorithm>
#include <functional>
#include <queue>
#include <tuple>

#include "model/match/fit.h"
#include "model/match/knapsack.h"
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

// By when each further part of the pods that will end has done so.
Task<std::vector<Time>> Horizons(const ClusterState& cluster, const Outlook& outlook, Time now) {
  std::vector<Time> ends;
  const std::vector<NodeId> nodes = cluster.graph().ids();  // They may change in a pause.
  for (const NodeId node : nodes) {
    const std::vector<const NodeUsage*>& usages = cluster.graph().node(node).usages;
    for (const NodeUsage* usage : usages) ends.push_back(EndingIn(outlook, *usage, now).at);
    cluster.clock().CountSteps(std::ssize(usages) * kStepsPerCheck);
    co_yield kPause;
  }
  std::erase(ends, kNever);
  std::vector<Time> horizons;
  for (size_t step = 1; step <= kHorizons && !ends.empty(); ++step) {
    const auto nth = ends.begin() + static_cast<ptrdiff_t>((ends.size() * step - 1) / kHorizons);
    std::nth_element(ends.begin(), nth, ends.end());
    horizons.push_back(*nth);
  }
  co_return horizons;
}

Task<> CompleteUntil(Transaction& what_if, const Outlook& outlook, Time horizon, Time now) {
  const Graph& graph = what_if.cluster().graph();
  const std::vector<NodeId> nodes = graph.ids();  // They may change in a pause.
  for (const NodeId node : nodes) {
    for (const NodeUsage* usage : graph.node(node).usages) {
      if (EndingIn(outlook, *usage, now).at <= horizon)
        what_if.Complete(ClusterState::BookingOf(usage));
    }
    what_if.cluster().clock().CountSteps(std::ssize(graph.node(node).usages) * kStepsPerCheck);
    co_yield kPause;
  }
  co_return Done();
}

// Empties the node, and fills it again from the last pod to end. The first beside which `fits` is
// false is the one to wait for. Empty if no wait will do. Leaves `what_if` with nothing evicted.
template <typename Condition>
std::optional<Forecast> ForecastOn(Transaction& what_if, const Outlook& outlook, NodeId node,
                                   Condition fits) {
  const Time now = what_if.cluster().now();
  std::vector<std::pair<Time, const NodeUsage*>> ends;
  ends.reserve(what_if.cluster().graph().node(node).usages.size());
  for (const NodeUsage* usage : what_if.cluster().graph().node(node).usages) {
    ends.emplace_back(EndingIn(outlook, *usage, now).at, usage);
    what_if.Vacate(ClusterState::BookingOf(usage));
  }
  what_if.cluster().clock().CountSteps(2 * std::ssize(ends) * kStepsPerCheck);
  std::ranges::stable_sort(ends, std::greater(), [](const auto& end) { return end.first; });
  const bool ever = fits();
  const auto awaited = std::ranges::find_if(ends, [&](const auto& end) {
    what_if.Restore(ClusterState::BookingOf(end.second));
    return !fits();
  });
  what_if.RollBack({});
  if (!ever || (awaited != ends.end() && awaited->first == kNever)) return std::nullopt;
  if (awaited == ends.end()) return Forecast{node, now};
  return Forecast{node, awaited->first, EndingIn(outlook, *awaited->second, now).declared,
                  static_cast<int>(ends.end() - awaited)};
}

Task<Prospect> ProspectOfAssignments(ClusterState& cluster, const Outlook& outlook,
                                     const std::vector<Assignment>& assignments, Time horizon) {
  Transaction what_if(cluster);
  std::map<NodeId, Demand> demands;
  for (const Assignment& assignment : assignments)
    demands[assignment.node].total += assignment.footprint.total;
  Prospect prospect{{}, cluster.now()};
  std::multimap<Time, NodeId> by_readiness;
  for (const auto& entry : demands) {
    const NodeId node = entry.first;
    const auto fits = [&] { return Fits(entry.second, what_if.room(node)); };
    const Forecast forecast =
        ForecastOn(what_if, outlook, node, fits).value_or(Forecast{node, horizon, false});
    prospect.nodes.push_back(node);
    prospect.parts[node] = entry.second.total;
    prospect.ready = std::max(prospect.ready, forecast.ready);
    prospect.declared &= forecast.declared;
    prospect.has_free_node |= forecast.ready <= cluster.now();
    by_readiness.emplace(forecast.ready, node);
    co_yield kPause;
  }
  for (const auto& [ready, node] : by_readiness) prospect.by_readiness.push_back(node);
  co_return prospect;
}

template <typename Forecaster>
std::optional<Prospect> SoonestOfShapes(const Transaction& what_if, const SearchQuery& query,
                                        const Outlook& outlook, Forecaster forecast_of) {
  const Search search(what_if, query);
  const Time now = what_if.cluster().now();
  std::optional<Prospect> soonest;
  for (const CandidatePtr& candidate : search.candidates()) {
    const std::optional<Forecast> forecast = forecast_of(*candidate);
    if (!forecast) continue;
    const Duration handicap =
        query.prepared->selection().WorthAsWait(search.CostOn(*candidate, forecast->node));
    if (soonest && forecast->ready + handicap >= soonest->ready + soonest->handicap) continue;
    soonest = {.nodes = {forecast->node},
               .ready = forecast->ready,
               .declared = forecast->declared,
               .parts = {{forecast->node, candidate->demand.total}},
               .handicap = handicap};
    if (soonest->ready + handicap <= now && !outlook) break;
  }
  if (soonest && soonest->ready <= now && !outlook) return std::nullopt;
  return soonest;
}

std::optional<Prospect> ProspectOfPod(ClusterState& cluster, const SearchQuery& query,
                                      const Outlook& outlook) {
  return SoonestOfShapes(Transaction(cluster), query, outlook, [&](const Candidate& candidate) {
    return SoonestFor(cluster, query, candidate, outlook);
  });
}

}  // namespace

Time ExpectedEnd(const NodeUsage& usage, Time now) {
  if (IsDeclared(usage, now)) return usage.until;
  return usage.endless || usage.daemon ? kNever : now + std::max(now - usage.since, Duration(1));
}

ExpectedEnding EndingIn(const Outlook& outlook, const NodeUsage& usage, Time now) {
  if (const std::optional<Time> known = outlook ? outlook(usage) : std::nullopt) return {*known};
  return {ExpectedEnd(usage, now), IsDeclared(usage, now)};
}

std::optional<Forecast> SoonestFor(ClusterState& cluster, const SearchQuery& query,
                                   const Candidate& candidate, const Outlook& outlook) {
  Transaction what_if(cluster);
  Checks checks(what_if, query);
  if (checks.Anywhere(candidate) != FitFailure::kNone) return std::nullopt;
  const Graph& graph = cluster.graph();
  cluster.clock().CountSteps(std::ssize(graph.ids()) * kStepsPerNode);
  // Few nodes are forecast, so each is put in order and judged only when its turn comes.
  std::vector<std::pair<double, NodeId>> nodes;
  nodes.reserve(graph.ids().size());
  std::map<const NodeKind*, int64_t> holds;
  int64_t at_once = 0;
  for (std::span<const NodeId> left = graph.ids(); !left.empty(); left = left.subspan(1)) {
    const NodeId node = left.front();
    graph.Prefetch(left);
    if ((*candidate.suitability)[node] == Suits::kNever) continue;
    const auto [kind, is_new] = holds.try_emplace(&graph.kind(node));
    if (is_new) {
      kind->second = TimesCovered(candidate.demand.total, graph.kind(node).empty.free, INT32_MAX);
      if (kind->second > 0 && checks.OnKind(candidate, node) != FitFailure::kNone) kind->second = 0;
    }
    at_once += kind->second;
    if (kind->second > 0) nodes.emplace_back(Missing(candidate.demand, graph.room(node)), node);
  }
  // In an outlook most nodes may never serve. Its caller looks at the likely ones by themselves.
  const bool gives_up = outlook && query.spoken_for.empty();
  std::priority_queue nearest(std::greater<>(), std::move(nodes));

  std::optional<Forecast> soonest;
  for (size_t looked_at = 0;
       !nearest.empty() && (looked_at < kNodesForecast || (!soonest && !gives_up)); nearest.pop()) {
    const NodeId node = nearest.top().second;
    const FitFailure failure = checks.OnPlace(candidate, node);
    if (failure != FitFailure::kNone && !TraitsOf(failure).ends_with_pods) continue;
    ++looked_at;
    const auto forecast =
        ForecastOn(what_if, outlook, node, [&] { return checks.FitsBeside(candidate, node); });
    if (forecast && checks.SuitsCalendar(candidate, node, forecast->ready) &&
        (!soonest || std::tie(forecast->ready, forecast->endings) <
                         std::tie(soonest->ready, soonest->endings))) {
      soonest = forecast;
    }
  }
  if (soonest) soonest->at_once = at_once;
  return soonest;
}

std::optional<Prospect> ProspectOn(ClusterState& cluster, const SearchQuery& query, NodeId node,
                                   const Outlook& outlook) {
  Transaction what_if(cluster);
  Checks checks(what_if, query);
  return SoonestOfShapes(
      what_if, query, outlook, [&](const Candidate& candidate) -> std::optional<Forecast> {
        if (std::min(checks.Anywhere(candidate), checks.OnKind(candidate, node)) !=
            FitFailure::kNone)
          return std::nullopt;
        const auto forecast =
            ForecastOn(what_if, outlook, node, [&] { return checks.FitsBeside(candidate, node); });
        return forecast && checks.SuitsCalendar(candidate, node, forecast->ready) ? forecast
                                                                                  : std::nullopt;
      });
}

Task<std::optional<Prospect>> ProspectOf(ClusterState& cluster, WorkloadRequest request,
                                         Outlook outlook) {
  if (!request.is_group()) co_return ProspectOfPod(cluster, request.roles[0].query, outlook);
  const Time now = cluster.now();
  const std::vector<Time> horizons = co_await Horizons(cluster, outlook, now);
  for (const Time horizon : horizons) {
    for (Role& role : request.roles) role.query.starts = horizon;
    Transaction what_if(cluster);
    co_await CompleteUntil(what_if, outlook, horizon, now);
    WorkloadPlan plan = co_await PlanGroup(what_if, request);
    if (plan.assignments.empty()) continue;
    co_return co_await ProspectOfAssignments(cluster, outlook, plan.assignments, horizon);
  }
  co_return std::nullopt;
}

}  // namespace orslot
