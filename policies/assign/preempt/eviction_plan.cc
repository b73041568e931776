#include "policies/assign/preempt/eviction_plan.h"

#include <algorithm>
#include <array>
#include <deque>

#include "policies/assign/place/group_assigner.h"
#include "policies/assign/preempt/shortage.h"
#include "policies/assign/preempt/victim_picker.h"
#include "policies/state/devices/device_choices.h"

namespace orslot {
namespace {

using Basis = Guarantees::Basis;
using Nearness = HomeNodes::Nearness;

// Whether its shapes are the better ones, by its selection policy. The same shapes never are.
bool IsBetter(const WorkloadPlan& plan, const WorkloadPlan& other) {
  if (plan.assignments.empty() || other.assignments.empty()) return !plan.assignments.empty();
  const auto merit = [](const WorkloadPlan& it) {
    const Assignment& first = it.assignments[0];
    return std::tuple(it.assignments.size() == 1 ? first.candidate->slots : 0,
                      -(it.cost + first.cost));
  };
  const auto shapes = [](const WorkloadPlan& it) {
    return it.assignments.size() == 1 ? it.assignments[0].applied.counts
                                      : ShapesTaken(it.assignments);
  };
  return shapes(plan) != shapes(other) &&
         std::pair(merit(plan), shapes(plan)) > std::pair(merit(other), shapes(other));
}

// Whether no plan can be better.
bool IsIdeal(const WorkloadRequest& request, const WorkloadPlan& plan) {
  return !plan.assignments.empty() && !request.chooses_size() &&
         std::ranges::all_of(plan.assignments, [](const Assignment& assignment) {
           const PreparedRequest& prepared = *assignment.prepared;
           return prepared.complete() && assignment.candidate == prepared.candidates()[0] &&
                  (prepared.selection().by_listed_order() || prepared.candidates().size() == 1);
         });
}

// Those among which a better plan may be found.
ShapeSet ShapesToBeat(const WorkloadPlan& plan) {
  if (plan.assignments.size() != 1) return kAllShapes;
  const PreparedRequest& prepared = *plan.assignments[0].prepared;
  if (!prepared.selection().by_listed_order() || prepared.request().max_slots > 1 ||
      prepared.request().chooses_size) {
    return kAllShapes;
  }
  return ShapeBit(plan.assignments[0].candidate->mix.first_shape) - 1;
}

bool MayEvict(const ClusterState& cluster, const WorkloadRequest& request) {
  return std::ranges::all_of(request.roles, [&](const auto& role) {
    return role.query.mutability.may_evict &&
           !SelectsUnseen(role.query.prepared->requirements(), cluster.graph());
  });
}

bool HasRoomFor(const Team& guarantor, const PreparedRequest& prepared, Tier tier) {
  return std::ranges::any_of(prepared.candidates(), [&](const CandidatePtr& candidate) {
    return std::ranges::any_of(candidate->demand.total, [&](const Resources::Entry& need) {
      return need.amount > 0 && need.amount <= guarantor.Uncovered(need.name, tier);
    });
  });
}

// From the nodes that could serve some member. Under a limit or a reservation, others make room
// anywhere, and a rule about other pods may reach anywhere too. No pod goes that a member has an
// affinity to.
Evictable Gather(ClusterState& cluster, const WorkloadRequest& request, Grounds grounds,
                 RetryWhen& retry) {
  const Graph& graph = cluster.graph();
  SearchQuery query = request.roles[0].query;
  query.group = request.spec.key;
  Eligibility eligibility(cluster, query, grounds);
  Evictable evictable(graph.id_limit());
  const Team& team = request.tenant().team();
  bool limited =
      (query.scope && query.scope->reserved) || cluster.guarantees().pools().has_lending_limits();
  for (const Team* each = &team; each != nullptr; each = each->parent.get()) {
    limited |= !each->limits.empty();
  }
  const Transaction as_it_is(cluster);
  std::deque<Neighbours> around;
  for (const Role& role : request.roles) {
    if (Neighbours::MayMatter(cluster, *role.query.prepared))
      around.emplace_back(as_it_is, *role.query.prepared, role.query.labels);
  }
  const bool minds_any = std::ranges::any_of(around, &Neighbours::minds_other_nodes);
  const auto is_sought = [&](const Booking& booking) {
    return std::ranges::any_of(around, [&](const Neighbours& it) { return it.Seeks(booking); });
  };

  Shortage shortage(graph, request);
  const auto is_in_the_way = [&](const Booking& booking) {
    return shortage.IsEasedBy(booking) || booking.anti_affinity ||
           std::ranges::any_of(around, [&](const Neighbours& it) { return it.Minds(booking); });
  };
  for (const NodeId node : graph.ids()) {
    const auto could_serve = [&](const Role& role) {
      return std::ranges::any_of(role.query.prepared->candidates(), [&](const CandidatePtr& it) {
        return (it->mix.shapes & ~role.query.mutability.allowed) == 0 &&
               (*it->suitability)[node] == Suits::kNow &&
               eligibility.MayMakeRoom(node, it->demand.total);
      });
    };
    cluster.clock().CountSteps(kStepsToWeighNode);
    const bool serves = minds_any || std::ranges::any_of(request.roles, could_serve);
    if (!serves && !limited) continue;
    cluster.clock().CountSteps(std::ssize(graph.node(node).usages) * kStepsPerNode);
    for (const NodeUsage* usage : graph.node(node).usages) {
      const Booking& booking = ClusterState::BookingOf(usage);
      __builtin_prefetch(&booking.tenant);
      __builtin_prefetch(&booking.anti_affinity);
      booking.footprint.total.Prefetch();
    }
    shortage.LookAt(node);
    for (const NodeUsage* usage : graph.node(node).usages) {
      const Booking& booking = ClusterState::BookingOf(usage);
      if (((serves && (request.pod_rules || is_in_the_way(booking))) ||
           BearsOnTeamQuota(cluster, booking, team)) &&
          eligibility.Admits(booking) && !is_sought(booking))
        evictable[node].push_back(&booking);
    }
  }
  retry.at = std::min(retry.at, eligibility.next_change());
  return evictable;
}

// Returns whether there are any.
bool VacateAll(Transaction& what_if, const Evictable& evictable, const Team& team) {
  for (const std::vector<const Booking*>& bookings : evictable) {
    for (const Booking* booking : bookings) TakeAsEvicted(what_if, *booking, team);
  }
  return what_if.changes_nodes();
}

bool WouldStart(ClusterState& cluster, const WorkloadRequest& request, const WorkloadPlan& plan) {
  Transaction what_if(cluster);
  for (const Booking* victim : plan.victims) what_if.Vacate(*victim);
  if (!CanBeNeighbours(what_if, plan.assignments)) return false;
  Assume(what_if, request, plan.assignments);
  return !what_if.LacksCreditsUntil(request.tenant());
}

// First the shapes, as if all who may be evicted had gone. Then the nodes, by what would be lost.
Task<WorkloadPlan> PlanEviction(ClusterState& cluster, WorkloadRequest request, Grounds grounds,
                                const WorkloadPlan& to_beat, RetryWhen& retry) {
  request.roles[0].query.mutability.allowed &= ShapesToBeat(to_beat);
  for (ShapeSet hopeless = 0;;) {
    Evictable evictable = Gather(cluster, request, grounds, retry);
    Transaction what_if(cluster);
    if (!VacateAll(what_if, evictable, request.tenant().team())) co_return WorkloadPlan();
    const uint64_t as_of = cluster.version();
    const WorkloadPlan plan = co_await PlanWorkload(what_if, request);
    retry.at = std::min(retry.at, plan.retry.at);
    retry.tenant_loosens |= plan.retry.tenant_loosens;
    if (!IsBetter(plan, to_beat)) co_return WorkloadPlan();

    if (cluster.version() != as_of) {
      evictable = Gather(cluster, request, grounds, retry);
      what_if.RollBack({});
      VacateAll(what_if, evictable, request.tenant().team());
    }
    for (const bool anywhere : {request.near.empty(), false}) {
      auto picked = VictimPicker(what_if, request, evictable).Pick(plan, anywhere);
      if (picked && WouldStart(cluster, request, *picked)) co_return std::move(*picked);
    }
    // Disruption budgets are in the way, which they may not be of another shape.
    const ShapeSet before =
        std::exchange(hopeless, hopeless | plan.assignments[0].candidate->mix.shapes);
    if (hopeless == before) co_return WorkloadPlan();
    for (Role& role : request.roles) role.query.mutability.allowed &= ~hopeless;
    co_yield kPause;
  }
}

Task<WorkloadPlan> PlanOnFreeRoom(ClusterState& cluster, WorkloadRequest request,
                                  std::optional<GuaranteeScope> scope) {
  request.SetScope(scope);
  Transaction what_if(cluster);
  co_return co_await PlanWorkload(what_if, request);
}

// In the guarantor's home nodes, if the same shapes fit there.
Task<WorkloadPlan> PlanHomeward(ClusterState& cluster, const WorkloadRequest& request,
                                TeamPtr guarantor) {
  const GuaranteeScope anywhere{guarantor};
  WorkloadPlan plan = co_await PlanOnFreeRoom(cluster, request, anywhere);
  if (plan.assignments.empty()) co_return plan;
  const Nearness found = cluster.guarantees().NearnessOf(*guarantor, UsesOf(plan.assignments, {}));
  for (const Nearness nearness : {Nearness::kOwnHome, Nearness::kNewHome}) {
    if (found >= nearness) break;
    const GuaranteeScope nearby{guarantor, Basis::kCovered, nearness};
    WorkloadPlan nearer = co_await PlanOnFreeRoom(cluster, request, nearby);
    if (!IsBetter(plan, nearer)) co_return nearer;
  }
  co_return plan;
}

struct Resort {
  Grounds grounds;
  Basis basis;
  Nearness nearness;
  bool reserved = false;  // As in GuaranteeScope.
};
// In this order. A team takes from others only while all that it holds is within its guarantee, and
// from those within theirs only what is to be its own home node. A workload that has reserved may
// at last swap its team's borrowers for others'.
constexpr std::array<Resort, 6> kResorts = {
    {{Grounds::kBorrowed, Basis::kAllInUse, Nearness::kAway},
     {Grounds::kStrayed, Basis::kAllInUse, Nearness::kNewHome},
     {Grounds::kOwnBorrowing, Basis::kCovered, Nearness::kAway},
     {Grounds::kOwnBorrowing, Basis::kCovered, Nearness::kAway, /*reserved=*/true},
     {Grounds::kBorrowed, Basis::kNoGrowth, Nearness::kAway, /*reserved=*/true},
     {Grounds::kStrayed, Basis::kNoGrowth, Nearness::kNewHome, /*reserved=*/true}}};

// Whether the guarantee could cover each member on some kind of node, whatever is on it. Borrowers'
// ends give no cover back, so without that no search for them can succeed.
bool HasCoverFor(ClusterState& cluster, WorkloadRequest request, const TeamPtr& guarantor) {
  const Graph& graph = cluster.graph();
  std::map<const NodeKind*, NodeId> kinds;
  for (const NodeId node : graph.ids()) kinds.try_emplace(&graph.kind(node), node);
  request.SetScope(GuaranteeScope{.guarantor = guarantor, .takes_kept = true});
  const Transaction as_it_is(cluster);
  return std::ranges::all_of(request.roles, [&](const Role& role) {
    SearchQuery query = request.QueryOf(role);
    query.under_limit_alone = true;
    Checks checks(as_it_is, query);
    return !query.prepared->complete() ||
           std::ranges::any_of(query.prepared->candidates(), [&](const CandidatePtr& candidate) {
             return std::ranges::any_of(kinds, [&](const auto& kind) {
               const FitFailure failure = checks.OnKind(*candidate, kind.second);
               return failure != FitFailure::kUnguaranteed &&
                      failure != FitFailure::kReservedInTeam;
             });
           });
  });
}

Task<WorkloadPlan> PlanReclaim(ClusterState& cluster, WorkloadRequest request, TeamPtr guarantor,
                               const WorkloadPlan& to_beat, RetryWhen& retry) {
  const bool has_cover = HasCoverFor(cluster, request, guarantor);
  for (const auto& [grounds, basis, nearness, reserved] : kResorts) {
    if (!reserved && !has_cover) continue;
    const std::optional<TeamReservation>& reservation =
        guarantor->reservations[TeamReservation::kGuarantee];
    if (reserved && !(reservation && reservation->holder == request.roles[0].query.key)) break;
    // Where more is guaranteed than there is, no home nodes could suit everybody.
    if (grounds == Grounds::kStrayed &&
        !cluster.guarantees().pools().Overcommitment(*guarantor).empty())
      continue;
    request.SetScope(GuaranteeScope{guarantor, basis, nearness, reserved});
    WorkloadPlan evicting = co_await PlanEviction(cluster, request, grounds, to_beat, retry);
    if (!evicting.assignments.empty()) co_return evicting;
    co_yield kPause;
  }
  co_return WorkloadPlan();
}

}  // namespace

bool MayBeGuaranteed(const ClusterState& cluster, const PreparedRequest& prepared, Tier tier) {
  if (cluster.guarantees().pools().empty()) return false;
  for (const Team* team = &prepared.tenant().team(); team != nullptr; team = team->parent.get()) {
    if (HasRoomFor(*team, prepared, tier)) return true;
  }
  return false;
}

Task<WorkloadPlan> PlanWithinGuarantee(ClusterState& cluster, WorkloadRequest request) {
  request.SetYielding(false);
  const TeamPtr team = request.tenant().shared_team();
  RetryWhen retry;
  for (TeamPtr guarantor = team; guarantor; guarantor = guarantor->parent) {
    const auto has_room = [&](const Role& it) {
      return HasRoomFor(*guarantor, *it.query.prepared, it.query.tier());
    };
    if (std::ranges::none_of(request.roles, has_room)) continue;
    WorkloadPlan covered = co_await PlanHomeward(cluster, request, guarantor);
    if (IsIdeal(request, covered) || covered.retry.by_choice) co_return covered;
    retry.at = std::min(retry.at, covered.retry.at);

    WorkloadPlan borrowing = co_await PlanOnFreeRoom(cluster, request, std::nullopt);
    WorkloadPlan& free = IsBetter(borrowing, covered) ? borrowing : covered;
    if (MayEvict(cluster, request) && team->mistake.empty() && guarantor->mistake.empty() &&
        !IsIdeal(request, free)) {
      WorkloadPlan evicting = co_await PlanReclaim(cluster, request, guarantor, free, retry);
      if (!evicting.assignments.empty()) co_return evicting;
    }
    if (!covered.assignments.empty()) co_return free;
    if (!cluster.guarantees().pools().has_lending_limits()) continue;
    // Where borrowers cannot be moved, a guarantee comes before another team's idle room.
    const GuaranteeScope kept{
        .guarantor = guarantor, .basis = Basis::kAllInUse, .takes_kept = true};
    covered = co_await PlanOnFreeRoom(cluster, request, kept);
    if (!covered.assignments.empty() && guarantor == team) co_return covered;
  }
  co_return WorkloadPlan{.retry = retry};
}

bool MayOutrank(const ClusterState& cluster, const Tenant& tenant, int32_t priority) {
  return priority > cluster.lowest_priority().value_or(INT32_MAX) ||
         (tenant.allocation() != nullptr && !cluster.borrowers().empty());
}

Task<WorkloadPlan> PlanByPreemption(ClusterState& cluster, WorkloadRequest request) {
  request.SetYielding(false);
  RetryWhen retry;
  const WorkloadPlan none;
  const Mutability& mutability = request.roles[0].query.mutability;
  if (!MayEvict(cluster, request) || !mutability.may_outrank) co_return none;
  // First as a borrower, and then under each guarantee, whose own pods it may take for that.
  for (TeamPtr guarantor; true;) {
    if (!guarantor || !guarantor->guarantees.empty()) {
      request.SetScope(guarantor ? std::optional(GuaranteeScope{guarantor}) : std::nullopt);
      WorkloadPlan evicting =
          co_await PlanEviction(cluster, request, Grounds::kOutranked, none, retry);
      evicting.retry = retry;
      if (!evicting.assignments.empty()) co_return evicting;
    }
    guarantor = guarantor ? guarantor->parent : request.tenant().shared_team();
    if (!guarantor) co_return WorkloadPlan{.retry = retry};
  }
}

Task<WorkloadPlan> PlanOnClearedRoom(ClusterState& cluster, WorkloadRequest request) {
  RetryWhen retry;
  const WorkloadPlan none;
  static_cast<void>(cluster.guarantees());  // Brings the teams up to date.
  // Under each guarantee that it could have, and then as a borrower.
  for (TeamPtr guarantor = request.tenant().shared_team();; guarantor = guarantor->parent) {
    if (guarantor && guarantor->guarantees.empty()) continue;
    const auto scope = guarantor ? std::optional(GuaranteeScope{guarantor}) : std::nullopt;
    request.SetScope(scope);
    WorkloadPlan plan = co_await PlanEviction(cluster, request, Grounds::kLeaving, none, retry);
    if (plan.assignments.empty()) plan = co_await PlanOnFreeRoom(cluster, request, scope);
    if (!plan.assignments.empty() || !guarantor) co_return plan;
  }
}

}  // namespace orslot
