// One team's use and, where it has an Allocation, its balance.
//
// Always: balance = initial + accrued + top-ups - used. Time only moves forward here; an earlier
// time is taken as the latest one seen, so a clock that steps back mints nothing.

#pragma once

#include <map>
#include <optional>

#include "policies/balances/allocation.h"

namespace orslot {

// One pod's cost. Owned by the pod's booking, and must not move while it is open.
struct Meter {
  Rate rate = 0;
  Duration estimate{0};
  std::optional<Time> started;
  std::multimap<Time, Meter*>::iterator renewal;  // Where its estimate runs out, once started.
};

class Account {
 public:
  // A pod that outlives its estimate reserves `renewal` at a time.
  Account(Duration renewal, Duration half_life) : renewal_(renewal), half_life_(half_life) {}
  Account(const Account&) = delete;
  Account& operator=(const Account&) = delete;

  // An object not seen before resumes from its status, or else begins at its creation. Of a known
  // one only the spec is read: the account is ahead of what was saved.
  void SetAllocation(const Allocation& allocation, Time now);
  void RemoveAllocation() { allocation_.reset(); }
  bool has_credits() const { return allocation_ && allocation_->spec.has_credits; }
  const Allocation* allocation() const { return allocation_ ? &*allocation_ : nullptr; }

  // What ran before this is in the status that it resumed from, or before its Allocation.
  Time charged_from() const { return charged_from_; }

  // Accrues, and meters running pods, up to `now`. Everything below is as of the last call.
  void Advance(Time now);

  // Reserves the estimate.
  void Open(Meter& meter);
  // The pod has run since `at`. If that is past, the time since is charged now, but none from
  // before the status that the account resumed from, nor what another account was `paid_until`.
  void Start(Meter& meter, Time at, Time paid_until = Time::min());
  // The pod ended at `at`. Gives back what was metered after that, and the rest of the estimate.
  void Close(Meter& meter, Time at);

  Credits reserved() const;
  // The part of it that is an open meter's.
  Credits ReservedBy(const Meter& meter) const {
    return CostOf(meter.rate, meter.started ? meter.renewal->first - now_ : meter.estimate);
  }
  Credits available() const { return status_.balance - reserved(); }
  Rate burn() const { return burn_; }
  // Credits used, halving with each half-life, and a moment's worth of what is open, so that a
  // grant counts at once.
  double recent_use() const;
  void SetRecentUse(double credits) { status_.recent_use = credits; }
  // (balance - reserved) / max; 1 with no max, or while the balance sits at it.
  double fullness() const;
  AllocationStatus status() const;

  // These require an Allocation.
  // When `cost` will be available if no pod starts or ends; kNever if accrual will not do it.
  Time WhenAvailable(Credits cost) const;
  // The most that the namespace can come to have; empty if there is no bound. A `max` counts in
  // full unless accrual has an end, so that pods may wait for a top-up.
  std::optional<Credits> Ceiling() const;
  // When running pods will have used up the balance; kNever if accrual keeps up.
  Time WhenEmpty() const;
  // No later than when the debt passes `maxDebt`, if no pod starts; kNever if it will not.
  Time WhenOverdrawn() const;

 private:
  void MeterUntil(Time now);
  Time WhenEmptyWithoutRefills() const;
  Time NextRefill() const;
  Time WhenAccrued(Credits cost) const;
  std::optional<Credits> CeilingByAccrual() const;
  Credits Accrual(Time from, Time to) const;
  void Spend(Credits credits);
  void Charge(Credits credits);
  void SetRenewal(Meter& meter, Time due);

  Duration renewal_;
  Duration half_life_;
  std::optional<Allocation> allocation_;
  AllocationStatus status_;
  Time now_ = Time::min();
  Time charged_from_ = Time::min();
  Rate burn_ = 0;
  Rate open_rate_ = 0;
  Credits unstarted_ = 0;
  Credits rate_times_renewal_ = 0;  // Summed over started meters, which makes reserved() O(1).
  std::multimap<Time, Meter*> renewals_;
};

}  // namespace orslot
