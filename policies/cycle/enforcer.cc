#include "policies/cycle/enforcer.h"

#include <fmt/format.h>

#include <algorithm>

#include "policies/assign/preempt/eligibility.h"

namespace orslot {

void Enforcer::Start() {
  for (const std::string_view uid : bound_.marked()) {
    const Booking& victim = *bound_.BookingOf(std::string(uid));
    if (victim.leaving()) evictions_.KeepHistory(victim);
  }
  Run();
}

void Enforcer::Run() {
  const Time now = clock_.now();
  bound_.Run();
  retry_at_ = kNever;
  const auto evict_each = [&](const std::set<std::string_view>& uids,
                              const Evictions::Cause& cause) {
    for (const std::string_view uid : uids) {
      retry_at_ = std::min(retry_at_, Evict(*bound_.BookingOf(std::string(uid)), cause));
    }
  };
  evict_each(bound_.marked(), {"Evicted", "an earlier leader of orslot began that, to make room"});
  if (!bound_.overdue().empty()) {
    // With its age, it would be the first to take the room again.
    evict_each(bound_.overdue(), {"StartTimeout",
                                  "it, or a member of its group, has not started within " +
                                      FormatDuration(*config_.start_timeout),
                                  /*keeps_age=*/false});
  }

  if (std::exchange(debts_version_, cluster_.debts_version()) != cluster_.debts_version()) {
    next_debt_check_ = std::min(next_debt_check_, last_debt_check_ + kBetweenSweeps);
  }
  if (next_debt_check_ <= now) CollectDebts();
}

Time Enforcer::next_run() const {
  return std::min({bound_.next_run(), retry_at_, next_debt_check_});
}

void Enforcer::CollectDebts() {
  const Time now = last_debt_check_ = clock_.now();
  next_debt_check_ = kNever;
  for (const auto& [name, team] : cluster_.guarantees().teams().by_name()) {
    if (!team->spec().max_debt || !team->mistake.empty()) continue;
    const Time overdrawn = cluster_.AccountOf(*team).WhenOverdrawn();
    if (overdrawn > now) {
      next_debt_check_ = std::min(next_debt_check_, overdrawn);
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
      next_debt_check_ = std::min(next_debt_check_, Evict(*bound_.BookingOf(uid), cause));
    }
    if (!uids.empty()) next_debt_check_ = std::min(next_debt_check_, now + kBetweenEvictionTries);
  }
  next_debt_check_ = std::max(next_debt_check_, now + kBetweenSweeps);
}

Time Enforcer::Evict(const Booking& booking, const Evictions::Cause& cause) {
  if (booking.leaving()) return kNever;
  if (booking.spared_until > clock_.now()) return booking.spared_until;
  const std::vector<const Booking*> members = booking.workload();
  // A mark must be finished or taken off, and the evictor does either.
  const bool allowed = booking.disruption.marked || Allowances().Allow(members);
  if (!allowed || !evictions_.CanTakeWhole(booking)) return clock_.now() + kBetweenEvictionTries;
  evictions_.Begin(members, cause);
  return kNever;
}

}  // namespace orslot
