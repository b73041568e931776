// The evictions that make room for nobody: of pods that do not start or have lost a device
// conflict, of teams that are too deep in debt, on nodes under maintenance, and those that an
// earlier leader began.

#pragma once

#include "policies/cycle/chore.h"
#include "policies/lifecycle/device_conflicts.h"
#include "policies/lifecycle/evictions.h"
#include "policies/lifecycle/relocation.h"

namespace orslot {

class Enforcer : CorePart {
 public:
  Enforcer(Core& core, Evictions& evictions, Relocation& relocation,
           const DeviceConflicts& conflicts)
      : CorePart(core), evictions_(evictions), relocation_(relocation), conflicts_(conflicts) {}

  void Run();
  Time next_run() const;

 private:
  // Returns when a team may next be too deep in debt.
  Task<Time> CollectDebts();
  // Returns when to try again for those that must stay for now.
  Task<Time> EmptyNodes();
  Time Empty(NodeId node, bool reports);
  // With all that are tied to it. Returns when to try again, if it must stay for now.
  Time Evict(const Booking& booking, const Evictions::Cause& cause);

  Evictions& evictions_;
  Relocation& relocation_;
  const DeviceConflicts& conflicts_;
  Time retry_at_ = kNever;
  Chore debts_{clock_, kBetweenSweeps, [this] { return cluster_.debts_version(); },
               [this] { return CollectDebts(); }};
  std::set<std::string> emptied_;  // The nodes whose remaining pods have been reported.
  Chore maintenance_{clock_, Duration(0), [this] { return cluster_.calendar().version(); },
                     [this] { return EmptyNodes(); }};
};

}  // namespace orslot
