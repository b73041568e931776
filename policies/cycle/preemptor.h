// The Allocator's plans that take room from others: by a guarantee, before any other workload has
// its turn, and by priority or funding, for a workload that fits nowhere.
//
// Choosing victims looks at every pod, so the tries that come to nothing share a small part of the
// Scheduler's time.

#pragma once

#include <map>

#include "policies/lifecycle/pending_preemptions.h"

namespace orslot {

class Preemptor : CorePart {
 public:
  enum class Right { kGuarantee, kRank };

  Preemptor(Core& core, Tickets& tickets, PendingPreemptions& preemptions)
      : CorePart(core), tickets_(tickets), preemptions_(preemptions) {}

  // Whether the class's first workload is worth a Plan now.
  bool MayTry(const EquivalenceClass& queued, Right right);
  Task<WorkloadPlan> Plan(ClassId id, const WorkloadRequest& request, Right right);
  // For a plan with victims. Returns false if it is left to kube-scheduler.
  bool Carry(ClassId id, const Lineup& lineup, WorkloadPlan plan, Right right);
  // Adds what could undo the class's failures, to a refusal.
  void Amend(ClassId id, RetryWhen& retry) const;
  // It need not try again.
  void Forget(ClassId id, Right right) { failures_.erase({id, right}); }
  // Of the classes that have gone.
  void Forget();

 private:
  struct Failure {
    Time try_after;
    RetryWhen retry;
  };

  Tickets& tickets_;
  PendingPreemptions& preemptions_;
  std::map<std::pair<ClassId, Right>, Failure> failures_;
  size_t forget_at_ = 0;  // So many of those.
  Time rested_at_;        // When the failures so far will have been made up for.
};

}  // namespace orslot
