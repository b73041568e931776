// Carries out the Allocator's plans that take room from others.

#pragma once

#include "policies/lifecycle/pending_preemptions.h"

namespace orslot {

class Preemptor : CorePart {
 public:
  Preemptor(Core& core, Tickets& tickets, PendingPreemptions& preemptions)
      : CorePart(core), tickets_(tickets), preemptions_(preemptions) {}

  // Whether kube-scheduler knows better where evicting would help the pod, and would find the plan.
  bool LeavesToKubeScheduler(const Lineup& lineup, const WorkloadPlan& plan, Right right) const;
  // Lets such a pod out in the plan's shape. Returns false if it is out already.
  bool Expose(const Lineup& lineup, const WorkloadPlan& plan);
  void Evict(const Lineup& lineup, WorkloadPlan plan, Right right);

 private:
  Tickets& tickets_;
  PendingPreemptions& preemptions_;
};

}  // namespace orslot
