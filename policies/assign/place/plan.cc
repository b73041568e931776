#include "policies/assign/place/plan.h"

#include <algorithm>

#include "policies/assign/place/forecast.h"
#include "policies/assign/place/group_planner.h"
#include "policies/assign/place/search.h"

namespace orslot {
namespace {

// Asks the selection policy whether to pass over `best`. Adds the shapes that it has weighed.
std::optional<Time> WorthWaitingUntil(ClusterState& cluster, const Search& search,
                                      const Assignment& best, ShapeSet& awaited) {
  Alternatives alternatives{cluster.now(), cluster.now() - search.query().key.since,
                            cluster.config().default_duration};
  std::vector<const Candidate*> others;
  for (const CandidatePtr& other : search.candidates()) {
    if (other == best.candidate || other->slots < best.candidate->slots) continue;
    others.push_back(other.get());
    alternatives.mixes.push_back(&other->mix);
  }
  alternatives.opening = [&](size_t mix) -> std::optional<Alternatives::Opening> {
    const std::optional<Forecast> soonest = SoonestFor(cluster, search.query(), *others[mix]);
    if (!soonest || !soonest->declared || soonest->ready <= cluster.now()) return std::nullopt;
    awaited |= others[mix]->mix.shapes;
    return Alternatives::Opening{soonest->ready, search.CostOn(*others[mix], soonest->node)};
  };
  const PreparedRequest& prepared = search.prepared();
  return prepared.selection().WorthWaitingUntil(prepared.request(), best.cost, alternatives);
}

// The same for a group whose members are alike and have not begun.
std::optional<Time> WorthWaitingUntil(Transaction& what_if, const WorkloadRequest& request,
                                      const WorkloadPlan& plan) {
  const SearchQuery& query = request.roles[0].query;
  const auto is_alike = [&](const Role& role) { return role.query.prepared == query.prepared; };
  if (plan.assignments.empty() || query.key.rejoins ||
      !std::ranges::all_of(request.roles, is_alike)) {
    return std::nullopt;
  }
  const Selection& selection = query.prepared->selection();
  const ClusterState& cluster = what_if.cluster();
  Alternatives alternatives{cluster.now(), cluster.now() - query.key.since,
                            cluster.config().default_duration};
  for (const CandidatePtr& other : query.prepared->candidates()) {
    if (other->mix.duration) alternatives.mixes.push_back(&other->mix);
  }
  alternatives.opening = [&](size_t index) -> std::optional<Alternatives::Opening> {
    const Mix& mix = *alternatives.mixes[index];
    WorkloadRequest in_mix = request;
    for (Role& role : in_mix.roles) role.query.mutability.allowed &= mix.shapes;
    const std::optional<Prospect> prospect =
        ProspectOf(what_if.cluster(), std::move(in_mix)).Finish();
    if (!prospect || !prospect->declared || prospect->ready <= cluster.now()) return std::nullopt;
    return Alternatives::Opening{prospect->ready,
                                 selection.GroupCost({.duration = *mix.duration}).value_or(0)};
  };
  return selection.WorthWaitingUntil(query.prepared->request(), plan.cost, alternatives);
}

WorkloadPlan HoldingOutUntil(Time until) {
  return {.retry = {.tenant_loosens = true, .at = until + Duration(1), .by_choice = true}};
}

WorkloadPlan PlanPod(Transaction& what_if, const SearchQuery& query, Shortcut shortcut) {
  const std::vector<NodeId>& nodes = what_if.cluster().graph().ids();
  std::optional<Assignment> best;
  if (query.mutability.replaceable && !query.mutability.gated) {
    // kube-scheduler can take it as it is, which no better shape is worth a replacement for.
    SearchQuery as_it_is = query;
    as_it_is.mutability.replaceable = false;
    best = Search(what_if, as_it_is).Best(nodes, shortcut.gains, shortcut.exhausted);
  }
  Search search(what_if, query);
  if (!best) best = search.Best(nodes, shortcut.gains, shortcut.exhausted);

  WorkloadPlan plan;
  ShapeSet awaited = 0;
  if (!best) {
    plan.retry = search.checks().retry();
    plan.lacked_balance = search.checks().lacked_balance();
  } else if (const std::optional<Time> until =
                 WorthWaitingUntil(what_if.cluster(), search, *best, awaited)) {
    plan = HoldingOutUntil(*until);
    plan.retry.awaited = awaited;
  } else {
    plan.assignments.push_back(std::move(*best));
  }
  return plan;
}

// A group that did not fit still does not, unless some member can use what has been gained.
bool GainsHelp(const Transaction& what_if, const WorkloadRequest& request,
               std::span<const NodeId> gains) {
  return std::ranges::any_of(request.roles, [&](const Role& role) {
    const SearchQuery any_shape{
        .prepared = role.query.prepared, .key = role.query.key, .yielding = true, .in_group = true};
    return Search(what_if, any_shape).Best(gains).has_value();
  });
}

}  // namespace

Task<WorkloadPlan> PlanWorkload(Transaction& what_if, const WorkloadRequest& request,
                                Shortcut shortcut) {
  what_if.cluster().clock().CountSteps(kStepsPerPod);
  if (request.spec.key.empty()) co_return PlanPod(what_if, request.roles[0].query, shortcut);
  if (shortcut.exhausted == kAllShapes && !GainsHelp(what_if, request, shortcut.gains)) {
    co_return WorkloadPlan{.retry = {kAllShapes}};
  }
  WorkloadPlan plan = co_await PlanGroup(what_if, request);
  if (const auto until = WorthWaitingUntil(what_if, request, plan)) {
    co_return HoldingOutUntil(*until);
  }
  co_return plan;
}

Task<WorkloadPlan> PlanOrYield(Transaction& what_if, WorkloadRequest request) {
  for (bool yielding = false;; yielding = true) {
    request.SetYielding(yielding);
    WorkloadPlan plan = co_await PlanWorkload(what_if, request);
    if (yielding || !plan.assignments.empty() || !plan.lacked_balance ||
        !request.tenant().yields()) {
      co_return plan;
    }
  }
}

void Assume(Transaction& what_if, const WorkloadRequest& request,
            std::vector<Assignment> assignments) {
  ContainerResources counted;
  if (!request.tenant().constraints().quotas.empty()) counted = request.Counted();
  for (Assignment& assignment : assignments)
    what_if.Assume(std::move(assignment), std::exchange(counted, {}));
}

}  // namespace orslot
