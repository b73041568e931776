#include "policies/assign/preempt/eligibility.h"

#include <algorithm>

#include "policies/assign/preempt/ties.h"

namespace orslot {
namespace {

// The budget from which evicting the pod takes one; null if there is none.
const DisruptionBudget* ChargedFor(const Booking& booking) {
  if (booking.disruption.gone_by != kNever) return nullptr;
  const DisruptionBudget* const budget = booking.budgets().first;
  return budget != nullptr && budget->Charges(booking.disruption) ? budget : nullptr;
}

// Whether a pod of `team` with a higher priority may take the booking's room.
bool PriorityReaches(const Guarantees& guarantees, const Team& team, const Booking& booking) {
  const Team* const guarantor = guarantees.StandingOf(booking).guarantor;
  if (&team == &booking.team()) return true;
  // Room that a parent has lent is no more one child's than another's.
  return booking.team().mistake.empty() &&
         (guarantor == nullptr || (guarantor != &booking.team() && team.IsWithin(*guarantor)));
}

}  // namespace

bool Allowances::Allow(std::span<const Booking* const> victims) {
  Take(victims);
  const bool allowed = std::ranges::all_of(victims, [&](const Booking* victim) {
    if (victim->leaving()) return true;
    const auto [budget, has_more] = victim->budgets();  // The API server evicts no pod with two.
    return budget == nullptr || (!has_more && (!budget->Charges(victim->disruption) ||
                                               LeftOf(*victim->tenant, *budget) >= 0));
  });
  Take(victims, -1);
  return allowed;
}

void Allowances::Take(std::span<const Booking* const> victims, int times) {
  for (const Booking* victim : victims) {
    if (const DisruptionBudget* budget = victim->doomed ? nullptr : ChargedFor(*victim))
      LeftOf(*victim->tenant, *budget) -= times;
  }
}

// Less the evictions that are under way, which its status does not show yet.
int& Allowances::LeftOf(const Tenant& tenant, const DisruptionBudget& budget) {
  const auto left_of = [&](const DisruptionBudget* it) -> int& {
    return left_.try_emplace(it, it->allowed).first->second;
  };
  if (budget.allowed > 0 && counted_.insert(&tenant).second) {
    for (const Booking* booking : tenant.bookings()) {
      if (const DisruptionBudget* its = booking->doomed ? ChargedFor(*booking) : nullptr)
        --left_of(its);
    }
  }
  return left_of(&budget);
}

Eligibility::Eligibility(const ClusterState& cluster, const SearchQuery& query, Grounds grounds)
    : cluster_(cluster),
      guarantees_(cluster.guarantees()),
      query_(query),
      team_(query.prepared->tenant().team()),
      grounds_(grounds) {}

bool Eligibility::Admits(const Booking& booking) {
  if (booking.leaving()) {
    const Time gone_by = booking.disruption.gone_by;
    return gone_by == kNever || gone_by + kOverstay > cluster_.now();
  }
  const auto admits_all = [&] {
    const std::vector<const Booking*> tied = TiedTo(cluster_, booking);
    const auto admits = [&](const Booking* one) { return one->leaving() || AdmitsPod(*one); };
    // The budgets may allow a group's surplus and not the whole, which the VictimPicker sees to.
    return !tied.empty() && std::ranges::all_of(tied, admits) &&
           (SurplusOf(booking) > 0 || allowances_.Allow(tied));
  };
  if (booking.gang == nullptr) {
    return AdmitsPod(booking) &&
           ((booking.tenant->pdbs().empty() && !HasDependents(booking)) || admits_all());
  }
  const auto [known, is_new] = gangs_.try_emplace(booking.gang);
  if (is_new) known->second = booking.gang->key != query_.group && admits_all();
  return known->second;
}

bool Eligibility::MayMakeRoom(NodeId node, const Resources& need) const {
  const Graph& graph = cluster_.graph();
  if (grounds_ == Grounds::kOutranked && cluster_.borrowers().empty()) {
    return graph.MayHaveRoomAtPriority(node, need, query_.key.priority);
  }
  return graph.kind(node).empty.free.Covers(need);
}

bool Eligibility::AdmitsPod(const Booking& booking) {
  if (booking.ticket || booking.daemon || !HasGrounds(booking) || IsVital(cluster_, booking))
    return false;
  const Time from = std::max(booking.spared_until, booking.since + cluster_.config().min_run_time);
  if (from <= cluster_.now()) return true;
  next_change_ = std::min(next_change_, from);
  return false;
}

bool Eligibility::HasGrounds(const Booking& booking) {
  if (grounds_ == Grounds::kLeaving) return false;
  if (grounds_ == Grounds::kOutranked) return IsOutranked(booking);
  const Team& team = booking.team();
  const Team* const guarantor = guarantees_.StandingOf(booking).guarantor;
  if (!booking.disruption.preemptible || !team.mistake.empty()) return false;
  const Team& claimed = *query_.scope->guarantor;
  const bool reserved = query_.scope->reserved;
  // What a parent covers is only lent, as far as a child's guarantee is concerned.
  const bool borrows =
      guarantor == nullptr || (guarantor != &claimed && claimed.IsWithin(*guarantor));
  if (team.IsWithin(claimed)) {
    if (booking.priority > query_.key.priority) return false;
    const bool has_overtaken = reserved && booking.disruption.overtook == query_.key.since &&
                               (borrows || guarantor == &claimed);
    return has_overtaken ||
           (&team == &team_ && borrows && (reserved || grounds_ == Grounds::kOwnBorrowing));
  }
  if (grounds_ == Grounds::kOwnBorrowing) return false;
  return borrows || (grounds_ == Grounds::kStrayed && !guarantees_.StandingOf(booking).at_home);
}

bool Eligibility::IsOutranked(const Booking& booking) {
  if (!PriorityReaches(guarantees_, team_, booking)) return false;
  // A borrower could lose the room to a third, from whom its victim would take it back, and so on.
  const Team* const guarantor = guarantees_.StandingOf(booking).guarantor;
  if (guarantor != nullptr && !(query_.scope && query_.scope->guarantor->IsWithin(*guarantor))) {
    return false;
  }
  if (booking.priority < query_.key.priority && query_.prepared->requirements().may_preempt) {
    return true;
  }
  return team_.allocation() != nullptr && team_.mistake.empty() && &booking.team() != &team_ &&
         booking.disruption.preemptible && IsUnfunded(booking);
}

// The balance pays for the oldest pods first.
bool Eligibility::IsUnfunded(const Booking& booking) {
  const Team& team = booking.team();
  if (!team.account.has_credits() || team.spec().when_empty != WhenEmpty::kBorrow) return false;
  const auto [from, is_new] = unfunded_from_.try_emplace(&team, kNever);
  if (is_new) {
    const Account& account = cluster_.AccountOf(team);
    std::multimap<Time, Credits> reserved;
    for (const Tenant* tenant : cluster_.TenantsOf(team)) {
      for (const Booking* each : tenant->bookings()) {
        reserved.emplace(each->since, account.ReservedBy(each->meter));
      }
    }
    Credits left = account.available() + account.reserved();
    for (auto next = reserved.begin(); next != reserved.end() && left >= 0; ++next) {
      if ((left -= next->second) < 0) from->second = next->first;
    }
    if (account.available() + account.reserved() < 0) from->second = Time::min();
    const Time empty = account.WhenEmpty();
    if (empty > cluster_.now()) next_change_ = std::min(next_change_, empty);
  }
  return booking.since >= from->second;
}

bool MayKubeSchedulerEvict(const ClusterState& cluster, const Team& team,
                           std::span<const Booking* const> victims) {
  const auto goes = [&](const Booking* booking) {
    return booking->leaving() || std::ranges::count(victims, booking) > 0;
  };
  return Allowances().Allow(victims) && std::ranges::all_of(victims, [&](const Booking* victim) {
           return victim->leaving() ||
                  (!IsVital(cluster, *victim) &&
                   PriorityReaches(cluster.guarantees(), team, *victim) &&
                   std::ranges::all_of(victim->workload(), goes) &&
                   victim->since + cluster.config().min_run_time <= cluster.now());
         });
}

}  // namespace orslot
