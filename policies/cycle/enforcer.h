// The evictions that make room for nobody: of pods that do not start, of teams that are too deep in
// debt, and those that an earlier leader began.

#pragma once

#include "policies/lifecycle/evictions.h"

namespace orslot {

class Enforcer : CorePart {
 public:
  Enforcer(Core& core, Evictions& evictions) : CorePart(core), evictions_(evictions) {}

  // Call once the pods have been listed, and before any plan.
  void Start();
  void Run();
  Time next_run() const;

 private:
  void CollectDebts();
  // With all of its group. Returns when to try again, if it must stay for now.
  Time Evict(const Booking& booking, const Evictions::Cause& cause);

  Evictions& evictions_;
  Time retry_at_ = kNever;
  Time last_debt_check_;
  Time next_debt_check_ = kNever;
  uint64_t debts_version_ = 0;
};

}  // namespace orslot
