// The evictions that make room for nobody: of pods that do not start or have lost a device
// conflict, of teams that are too deep in debt, and those that an earlier leader began.

#pragma once

#include "policies/cycle/chore.h"
#include "policies/lifecycle/device_conflicts.h"
#include "policies/lifecycle/evictions.h"

namespace orslot {

class Enforcer : CorePart {
 public:
  Enforcer(Core& core, Evictions& evictions, const DeviceConflicts& conflicts)
      : CorePart(core), evictions_(evictions), conflicts_(conflicts) {}

  void Run();
  Time next_run() const;

 private:
  // Returns when a team may next be too deep in debt.
  Task<Time> CollectDebts();
  // With all that are tied to it. Returns when to try again, if it must stay for now.
  Time Evict(const Booking& booking, const Evictions::Cause& cause);

  Evictions& evictions_;
  const DeviceConflicts& conflicts_;
  Time retry_at_ = kNever;
  Chore debts_{clock_, kBetweenSweeps, [this] { return cluster_.debts_version(); },
               [this] { return CollectDebts(); }};
};

}  // namespace orslot
