#include "policies/cycle/enforcer.h"

#include <fmt/format.h>

#include <algorithm>

#include "policies/assign/preempt/eligibility.h"
#include "policies/assign/preempt/ties.h"

namespace orslot {

void Enforcer::Run() {
  bound_.Run();
  retry_at_ = kNever;
  const auto evict_each = [&](const auto& uids, const Evictions::Cause& cause) {
    for (const std::string_view uid : uids) {
      if (const Booking* booking = bound_.BookingOf(std::string(uid)))
        retry_at_ = std::min(retry_at_, Evict(*booking, cause));
    }
  };
  evict_each(conflicts_.losers(),
             {"DeviceConflict", "another scheduler has given its device to another pod"});
  evict_each(bound_.marked(), {"Evicted", "an earlier leader of orslot began that, to make room"});
  if (!bound_.overdue().empty()) {
    // With its age, it would be the first to take the room again.
    evict_each(bound_.overdue(), {"StartTimeout",
                                  "it, or a member of its group, has not started within " +
                                      FormatDuration(*config_.start_timeout),
                                  /*keeps_age=*/false});
  }

  debts_.Run();
}

Time Enforcer::next_run() const {
  return std::min({bound_.next_run(), retry_at_, debts_.next_run()});
}

Task<Time> Enforcer::CollectDebts() {
  const Time now = clock_.now();
  Time next = kNever;
  for (const auto& [name, team] : cluster_.guarantees().teams().by_name()) {
    if (!team->spec().max_debt || !team->mistake.empty()) continue;
    const Time overdrawn = cluster_.AccountOf(*team).WhenOverdrawn();
    if (overdrawn > now) {
      next = std::min(next, overdrawn);
      continue;
    }
    const Evictions::Cause cause{
        "MaxDebt", fmt::format("the debt of Allocation {} has passed its maxDebt of {} credits",
                               name, FormatCredits(*team->spec().max_debt))};
    std::vector<std::string> uids;  // Evicting a group also takes its tickets out of the list.
    for (const Tenant* tenant : cluster_.TenantsOf(*team)) {
      for (const Booking* booking : tenant->bookings()) {
        if (booking->disruption.ours && booking->meter.rate > 0) uids.emplace_back(booking->uid);
      }
    }
    for (const std::string& uid : uids) {
      next = std::min(next, Evict(*bound_.BookingOf(uid), cause));
    }
    if (!uids.empty()) next = std::min(next, now + kBetweenEvictionTries);
  }
  co_return next;
}

Time Enforcer::Evict(const Booking& booking, const Evictions::Cause& cause) {
  if (booking.leaving()) return kNever;
  if (booking.spared_until > clock_.now()) return booking.spared_until;
  if (IsVital(cluster_, booking) && !booking.disruption.marked) return kNever;
  std::vector<const Booking*> members = TiedTo(cluster_, booking);
  if (members.empty()) members = booking.workload();
  const auto is_marked = [&](const Booking& it) { return &it != &booking && it.disruption.marked; };
  if (booking.disruption.marked && !HasDependents(booking) && SurplusOf(booking, is_marked) > 0)
    members = {&booking};
  // A mark must be finished or taken off, and the evictor does either.
  const bool allowed = booking.disruption.marked || Allowances().Allow(members);
  if (!allowed || !evictions_.CanTakeWhole(booking)) return clock_.now() + kBetweenEvictionTries;
  evictions_.Begin(members, cause);
  return kNever;
}

}  // namespace orslot
