#include "policies/balances/account.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace orslot {

void Account::SetAllocation(const Allocation& allocation, Time now) {
  const AllocationSpec& spec = allocation.spec;
  if (allocation_ && allocation_->uid == allocation.uid) {
    Advance(now);
    allocation_ = allocation;
  } else {
    allocation_ = allocation;
    const Time created = std::min(allocation.created.value_or(now), now);
    status_ = allocation.status.value_or(AllocationStatus{.balance = spec.initial});
    charged_from_ = status_.as_of.value_or(allocation.status ? now : created);
    if (!allocation.status && spec.start) {
      const Rate burn = std::exchange(burn_, 0);
      status_.accrued = Accrual(*spec.start, charged_from_);
      status_.balance += status_.accrued;
      burn_ = burn;
    }
    // Pods that were already running owe only for the time since then.
    for (const auto& [due, meter] : renewals_) {
      const Time from = std::max(*meter->started, charged_from_);
      Charge(CostOf(meter->rate, charged_from_ - from));
    }
    now_ = charged_from_;
  }
  // An empty balance that all accrual and use explain has had no start: the refill came later.
  Credits unexplained = status_.used - status_.accrued;
  for (const auto& [id, credits] : status_.applied) unexplained -= credits;
  if (spec.refill && status_.balance == 0 && unexplained == 0) status_.balance = spec.initial;
  for (const auto& [id, credits] : spec.top_ups) {
    if (status_.applied.emplace(id, credits).second) status_.balance += credits;
  }
}

void Account::Advance(Time now) {
  if (now <= now_) return;
  for (Time boundary = NextRefill(); boundary <= now; boundary = NextRefill()) {
    MeterUntil(boundary);
    const Credits added = std::max<Credits>(allocation_->spec.refill->credits - status_.balance, 0);
    status_.accrued += added;
    status_.balance += added;
  }
  MeterUntil(now);
}

void Account::MeterUntil(Time now) {
  if (now_ != Time::min()) {
    const Credits accrued = allocation_ ? Accrual(now_, now) : 0;
    status_.accrued += accrued;
    status_.balance += accrued;
    Spend(CostOf(burn_, now - now_));

    status_.recent_use = DecayedUse(status_.recent_use, burn_, now - now_, half_life_);
  }
  now_ = now;
  while (!renewals_.empty() && renewals_.begin()->first <= now) {
    const auto [due, meter] = *renewals_.begin();
    renewals_.erase(renewals_.begin());
    rate_times_renewal_ -= CostOf(meter->rate, due.time_since_epoch());
    SetRenewal(*meter, due);
  }
}

void Account::Open(Meter& meter) {
  meter.started.reset();
  open_rate_ += meter.rate;
  unstarted_ += CostOf(meter.rate, meter.estimate);
}

void Account::Start(Meter& meter, Time at, Time paid_until) {
  Advance(at);
  meter.started = at;
  unstarted_ -= CostOf(meter.rate, meter.estimate);
  burn_ += meter.rate;
  Charge(CostOf(meter.rate, now_ - std::max({at, charged_from_, paid_until})));
  SetRenewal(meter, at + meter.estimate);
}

void Account::Close(Meter& meter, Time at) {
  open_rate_ -= meter.rate;
  if (!meter.started) {
    unstarted_ -= CostOf(meter.rate, meter.estimate);
    return;
  }
  Advance(at);
  Charge(-CostOf(meter.rate, now_ - std::max({at, *meter.started, charged_from_})));
  burn_ -= meter.rate;
  rate_times_renewal_ -= CostOf(meter.rate, meter.renewal->first.time_since_epoch());
  renewals_.erase(meter.renewal);
}

Credits Account::reserved() const {
  return unstarted_ + rate_times_renewal_ - CostOf(burn_, now_.time_since_epoch());
}

double Account::recent_use() const {
  return status_.recent_use + CreditsToDouble(CostOf(open_rate_, std::chrono::seconds(1)));
}

double Account::fullness() const {
  const std::optional<Credits> max = allocation_ ? allocation_->spec.max : std::nullopt;
  // Without this margin, namespaces at their caps would be ordered by what they have reserved, and
  // would get equal shares whatever their rates.
  if (!max || *max <= 0 || status_.balance >= *max - *max / 20) return 1;
  return CreditsToDouble(available()) / CreditsToDouble(*max);
}

AllocationStatus Account::status() const {
  AllocationStatus status = status_;
  status.reserved = reserved();
  status.as_of = now_;
  return status;
}

Time Account::WhenAvailable(Credits cost) const {
  const std::optional<Refill>& refill = allocation_->spec.refill;
  return std::min(WhenAccrued(cost), refill && refill->credits >= cost ? NextRefill() : kNever);
}

Time Account::WhenAccrued(Credits cost) const {
  const AllocationSpec& spec = allocation_->spec;
  if (available() >= cost) return now_;
  if (spec.rate == 0 || (spec.max && cost + unstarted_ > *spec.max)) return kNever;
  Time when =
      std::max(now_, spec.start.value_or(now_)) + TimeToReach(cost - available(), spec.rate);
  if (when > spec.end) return kNever;
  if (spec.max && burn_ > 0) {
    // At the cap, only running pods using up their estimates make more available.
    when = std::max(when, now_ + TimeToReach(cost + reserved() - *spec.max, burn_));
  }
  return when;
}

std::optional<Credits> Account::Ceiling() const {
  const std::optional<Credits> accrued = CeilingByAccrual();
  if (!accrued || NextRefill() == kNever) return accrued;
  return std::max(*accrued, allocation_->spec.refill->credits);
}

std::optional<Credits> Account::CeilingByAccrual() const {
  const AllocationSpec& spec = allocation_->spec;
  if (spec.end == kNever && spec.max) return std::max(status_.balance, *spec.max);
  if (spec.end == kNever && spec.rate > 0) return std::nullopt;
  if (spec.end == kNever) return status_.balance;
  const Duration left = std::max(spec.end - std::max(now_, spec.start.value_or(now_)), Duration(0));
  const Credits reached = status_.balance + CostOf(spec.rate, left);
  return std::max(status_.balance, std::min(reached, spec.max.value_or(reached)));
}

Time Account::WhenEmpty() const {
  const AllocationSpec& spec = allocation_->spec;
  const Time unfilled = WhenEmptyWithoutRefills();
  if (unfilled <= NextRefill() || unfilled == kNever) return unfilled;
  // What counts is the last refill before it runs out, or before the refills end.
  const Refill& refill = *spec.refill;
  const Duration lasts = TimeToReach(refill.credits, burn_ > spec.rate ? burn_ - spec.rate : burn_);
  const std::chrono::days longest(
      refill.every == Refill::Every::kMonth ? 31 : (refill.every == Refill::Every::kWeek ? 7 : 1));
  const Time horizon = lasts >= longest ? spec.end : std::min(unfilled, spec.end);
  if (horizon == kNever) return kNever;
  Time last = refill.NextAfter(horizon - longest - Duration(1));
  while (refill.NextAfter(last) < horizon) last = refill.NextAfter(last);
  return std::max(unfilled, last + lasts);
}

Time Account::WhenEmptyWithoutRefills() const {
  const AllocationSpec& spec = allocation_->spec;
  if (burn_ == 0 || !spec.has_credits) return kNever;
  // The rate of loss is constant before accrual, during it, and after it.
  const Time opens = std::max(now_, spec.start.value_or(now_));
  const Time unaided = now_ + TimeToReach(status_.balance, burn_);
  if (unaided <= opens || spec.end <= opens) return unaided;
  if (burn_ > spec.rate) {
    const Credits at_opening = status_.balance - CostOf(burn_, opens - now_);
    const Credits over_cap = std::max<Credits>(at_opening - spec.max.value_or(at_opening), 0);
    const Time empty = opens + TimeToReach(over_cap, burn_) +
                       TimeToReach(at_opening - over_cap, burn_ - spec.rate);
    if (empty <= spec.end) return empty;
  }
  if (spec.end == kNever) return kNever;
  return now_ + TimeToReach(status_.balance + Accrual(now_, spec.end), burn_);
}

Time Account::WhenOverdrawn() const {
  const std::optional<Credits> max_debt = allocation_->spec.max_debt;
  if (!max_debt || !has_credits() || burn_ == 0) return kNever;
  const Credits left = status_.balance + *max_debt;
  return left < 0 ? now_ : now_ + TimeToReach(left + 1, burn_);
}

Time Account::NextRefill() const {
  if (!allocation_ || !allocation_->spec.refill || now_ == Time::min()) return kNever;
  const AllocationSpec& spec = allocation_->spec;
  const Time next = spec.refill->NextAfter(std::max(now_, spec.start.value_or(now_) - Duration(1)));
  return next < spec.end ? next : kNever;
}

Credits Account::Accrual(Time from, Time to) const {
  const AllocationSpec& spec = allocation_->spec;
  const Time first = std::max(from, spec.start.value_or(from));
  const Time last = std::min(to, spec.end);
  if (first >= last) return 0;
  if (!spec.max) return CostOf(spec.rate, last - first);

  const Credits below_cap = *spec.max - (status_.balance - CostOf(burn_, last - from));
  if (below_cap <= 0) return 0;
  // A top-up can lift the balance over the cap; nothing accrues until use has brought it back.
  const Credits full = CostOf(spec.rate, last - first);
  if (below_cap >= CostOf(burn_, last - first)) return std::min(below_cap, full);
  const Credits milliseconds_under = below_cap / burn_;
  return std::min(below_cap,
                  spec.rate * milliseconds_under + std::min(spec.rate, below_cap % burn_));
}

// Without a budget, what is used is given, so that a budget that comes later begins with no debt.
void Account::Spend(Credits credits) {
  status_.used += credits;
  if (allocation_ && !has_credits()) {
    status_.accrued += credits;
  } else {
    status_.balance -= credits;
  }
}

void Account::Charge(Credits credits) {
  Spend(credits);
  status_.recent_use = std::max(0.0, status_.recent_use + CreditsToDouble(credits));
}

void Account::SetRenewal(Meter& meter, Time due) {
  if (due <= now_) due += renewal_ * ((now_ - due) / renewal_ + 1);
  meter.renewal = renewals_.emplace(due, &meter);
  rate_times_renewal_ += CostOf(meter.rate, due.time_since_epoch());
}

}  // namespace orslot
