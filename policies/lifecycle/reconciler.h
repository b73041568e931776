// Brings a pod's state into line with what has been observed of it, and with how our writes went.

#pragma once

#include "policies/lifecycle/coscheduler.h"
#include "policies/lifecycle/relocation.h"
#include "policies/lifecycle/scheduler_rejections.h"

namespace orslot {

// How long a ticket outlasts filter. kube-scheduler itself gives volumes and devices ten minutes.
Duration BindTimeout(const QueuedPod& pod, const ClusterState& cluster);
// Whether kube-scheduler has volumes or devices to prepare for its ticket before it binds.
bool BindsSlowly(const QueuedPod& pod, const Graph& graph);

class Reconciler : CorePart {
 public:
  Reconciler(Core& core, Tickets& tickets, Coscheduler& coscheduler, Replacement& replacement,
             Relocation& relocation, SchedulerRejections& rejections)
      : CorePart(core),
        tickets_(tickets),
        coscheduler_(coscheduler),
        replacement_(replacement),
        relocation_(relocation),
        rejections_(rejections) {}

  // Replaces what was observed of the pod. What was decided or learnt for another request or group
  // is dropped, and its state then follows from what is observed now.
  void Update(QueuedPod& pod, Observation observed);
  // For a pod that has just been added.
  void Reconcile(QueuedPod& pod);
  void OnChanged(QueuedPod& pod, ActionId action, Outcome outcome);
  // Requires state::Binding, and an outcome other than kDone.
  void OnBindFailed(QueuedPod& pod, Outcome outcome);
  // Tickets are not stored. After a restart, gives them back to the pods that were on their way to
  // a bind, which can no longer change shape in place and so go first.
  void Restore();

 private:
  void CheckTicket(QueuedPod& pod);
  void Advance(QueuedPod& pod);
  void OnUngated(QueuedPod& pod, AppliedShape applied, Outcome outcome);
  void OnSpared(QueuedPod& pod, PodSerial successor, Outcome outcome);

  Tickets& tickets_;
  Coscheduler& coscheduler_;
  Replacement& replacement_;
  Relocation& relocation_;
  SchedulerRejections& rejections_;
};

}  // namespace orslot
