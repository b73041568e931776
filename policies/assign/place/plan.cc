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
                            search.query().guess.value_or(cluster.config().default_duration)};
  std::vector<const Candidate*> others;
  for (const CandidatePtr& other : search.candidates()) {
    if (other == best.candidate || other->slots < best.candidate->slots) continue;
    others.push_back(other.get());
    alternatives.mixes.push_back(&other->mix);
  }
  alternatives.opening = [&](size_t mix) -> std::optional<Alternatives::Opening> {
    const std::optional<Forecast> soonest = SoonestFor(cluster, search.query(), *others[mix]);
    // One that goes by a guess of its own length goes by guesses of others' too.
    if (!soonest || (!soonest->declared && !search.query().guess) ||
        soonest->ready <= cluster.now())
      return std::nullopt;
    awaited |= others[mix]->mix.shapes;
    return Alternatives::Opening{soonest->ready, search.CostOn(*others[mix], soonest->node),
                                 search.query().others_like_it / soonest->at_once};
  };
  const PreparedRequest& prepared = search.prepared();
  return prepared.selection().WorthWaitingUntil(prepared.request(), best.cost, alternatives);
}

Task<std::optional<Alternatives::Opening>> OpeningIn(const Mix& mix, ClusterState& cluster,
                                                     WorkloadRequest group) {
  const Selection& selection = group.roles[0].query.prepared->selection();
  for (Role& role : group.roles) role.query.mutability.allowed &= mix.shapes;
  const std::optional<Prospect> prospect = co_await ProspectOf(cluster, std::move(group));
  if (!prospect || !prospect->declared || prospect->ready <= cluster.now()) co_return std::nullopt;
  co_return Alternatives::Opening{prospect->ready,
                                  selection.GroupCost({.duration = *mix.duration}).value_or(0)};
}

// As WorthWaitingUntil, for a group whose members are alike and have not begun.
Task<std::optional<Time>> GroupWaitsUntil(ClusterState& cluster, const WorkloadRequest& request,
                                          const WorkloadPlan& plan, ShapeSet& awaited) {
  const SearchQuery& query = request.roles[0].query;
  const auto is_alike = [&](const Role& role) { return role.query.prepared == query.prepared; };
  if (plan.assignments.empty() || query.key.rejoins ||
      !std::ranges::all_of(request.roles, is_alike)) {
    co_return std::nullopt;
  }
  Alternatives alternatives{cluster.now(), cluster.now() - query.key.since,
                            cluster.config().default_duration};
  for (const CandidatePtr& other : query.prepared->candidates()) {
    if (other->mix.duration) alternatives.mixes.push_back(&other->mix);
  }
  // The policy cannot pause, so it is asked again after each opening that it has wanted to know.
  std::map<size_t, std::optional<Alternatives::Opening>> known;
  std::optional<size_t> wanted;
  alternatives.opening = [&](size_t index) {
    if (!wanted && !known.contains(index)) wanted = index;
    return known.contains(index) ? known[index] : std::nullopt;
  };
  for (;; wanted.reset()) {
    const std::optional<Time> until = query.prepared->selection().WorthWaitingUntil(
        query.prepared->request(), plan.cost, alternatives);
    if (!wanted) co_return until;
    const Mix& mix = *alternatives.mixes[*wanted];
    const std::optional<Alternatives::Opening> opening = co_await OpeningIn(mix, cluster, request);
    known[*wanted] = opening;
    if (opening) awaited |= mix.shapes;
  }
}

WorkloadPlan HoldingOutUntil(Time until, ShapeSet awaited) {
  return {.retry = {.tenant_loosens = true,
                    .at = until + Duration(1),
                    .by_choice = true,
                    .awaited = awaited}};
}

WorkloadPlan PlanPod(Transaction& what_if, const SearchQuery& query,
                     std::span<const NodeId> nodes) {
  std::optional<Assignment> best;
  if (query.mutability.replaceable && !query.mutability.gated) {
    // kube-scheduler can take it as it is, which no better shape is worth a replacement for.
    SearchQuery as_it_is = query;
    as_it_is.mutability.replaceable = false;
    best = Search(what_if, as_it_is).Best(nodes);
  }
  Search search(what_if, query);
  if (!best) best = search.Best(nodes);

  WorkloadPlan plan{.scope = query.scope};
  ShapeSet awaited = 0;
  if (!best) {
    plan.retry = search.checks().retry();
    plan.lacked_balance = search.checks().lacked_balance();
  } else if (const std::optional<Time> until =
                 WorthWaitingUntil(what_if.cluster(), search, *best, awaited)) {
    plan = HoldingOutUntil(*until, awaited);
  } else {
    plan.assignments.push_back(std::move(*best));
  }
  return plan;
}

Task<WorkloadPlan> PlanAmong(Transaction& what_if, const WorkloadRequest& request,
                             std::span<const NodeId> among) {
  what_if.cluster().clock().CountSteps(kStepsPerPod);
  if (among.empty()) among = what_if.cluster().graph().ids();
  if (!request.is_group()) co_return PlanPod(what_if, request.roles[0].query, among);
  WorkloadPlan plan = co_await PlanGroup(what_if, request);
  plan.scope = request.roles[0].query.scope;
  ShapeSet awaited = 0;
  const std::optional<Time> until =
      co_await GroupWaitsUntil(what_if.cluster(), request, plan, awaited);
  if (until) co_return HoldingOutUntil(*until, awaited);
  co_return plan;
}

// Whether maintenance would cut the run of any short, as far as is known.
bool MeetsMaintenance(const ClusterState& cluster, const std::vector<Assignment>& assignments) {
  return std::ranges::any_of(assignments, [&](const Assignment& it) {
    return cluster.calendar().MayInterrupt(it.node, cluster.now(), it.candidate->duration);
  });
}

}  // namespace

Task<WorkloadPlan> PlanWorkload(Transaction& what_if, const WorkloadRequest& request,
                                std::span<const NodeId> among) {
  WorkloadPlan plan = co_await PlanAmong(what_if, request, among);
  if (what_if.cluster().calendar().empty() ||
      !MeetsMaintenance(what_if.cluster(), plan.assignments))
    co_return plan;
  WorkloadRequest wary = request;
  for (Role& role : wary.roles) role.query.avoids_maintenance = true;
  WorkloadPlan elsewhere = co_await PlanAmong(what_if, wary, among);
  co_return std::move(elsewhere.assignments.empty() ? plan : elsewhere);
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

bool IsStillAllowed(ClusterState& cluster, WorkloadRequest request, const WorkloadPlan& plan) {
  request.SetScope(plan.scope);
  Transaction what_if(cluster);
  for (const Booking* victim : plan.victims)
    TakeAsEvicted(what_if, *victim, request.tenant().team());
  std::span<const Assignment> left = plan.assignments;
  for (auto role = request.roles.begin(); !left.empty(); ++role) {
    SearchQuery query = request.QueryOf(*role);
    query.minds_neighbours = false;
    Checks checks(what_if, query);
    const size_t count = request.chooses_size() ? left.size() : role->count;
    for (const Assignment& each : left.first(count)) {
      if (!checks.Pass(*each.candidate, each.node)) return false;
    }
    left = left.subspan(count);
  }
  return CanBeNeighbours(what_if, plan.assignments) &&
         (!request.is_group() || !FindExcess(what_if, request, plan.assignments));
}

std::optional<Excess> FindExcess(Transaction& what_if, const WorkloadRequest& request,
                                 const std::vector<Assignment>& assignments) {
  const Tenant& tenant = request.tenant();
  const SearchQuery& query = request.roles[0].query;
  Excess excess{JudgeTeamQuota(what_if, query, assignments)};
  if (excess.team_quota.failure != FitFailure::kNone) return excess;
  if (!tenant.has_credits() && tenant.constraints().quotas.empty()) return std::nullopt;

  const Transaction::Checkpoint start = what_if.checkpoint();
  Assume(what_if, request, assignments);
  excess.over_quota = what_if.OverQuota(*query.prepared).has_value();
  if (!excess.over_quota) excess.poor_until = what_if.LacksCreditsUntil(tenant, 0, query.yielding);
  what_if.RollBack(start);
  return excess.over_quota || excess.poor_until ? std::optional(excess) : std::nullopt;
}

void TakeAsEvicted(Transaction& what_if, const Booking& victim, const Team& team) {
  what_if.Vacate(victim);
  if (BearsOnTeamQuota(what_if.cluster(), victim, team)) what_if.Refund(victim);
}

void Assume(Transaction& what_if, const WorkloadRequest& request,
            std::vector<Assignment> assignments) {
  ContainerResources counted;
  if (!request.tenant().constraints().quotas.empty()) counted = request.Counted();
  const Time overtakes = WouldOvertake(what_if, request.roles[0].query, assignments);
  for (Assignment& assignment : assignments) {
    assignment.overtakes = overtakes;
    what_if.Assume(std::move(assignment), std::exchange(counted, {}));
  }
}

}  // namespace orslot
