// What becomes of a pod when its timer passes.

#pragma once

#include "policies/lifecycle/coscheduler.h"
#include "policies/lifecycle/scheduler_rejections.h"

namespace orslot {

class Timeouts : CorePart {
 public:
  Timeouts(Core& core, Tickets& tickets, Coscheduler& coscheduler, Replacement& replacement,
           SchedulerRejections& rejections)
      : CorePart(core),
        tickets_(tickets),
        coscheduler_(coscheduler),
        replacement_(replacement),
        rejections_(rejections) {}

  // For Queue::NextDue. Removes the pod, or deals with one cause of its timer.
  void Handle(QueuedPod& pod);

 private:
  void OfExpected(QueuedPod& pod, Vacancy vacancy);
  void OfAdmitted(QueuedPod& pod, std::optional<Vacancy> filled);
  void OfQueued(QueuedPod& pod);
  void OfAssigned(QueuedPod& pod);
  bool AwaitsOthers(QueuedPod& pod, state::Offered::Progress progress);
  bool AsksAgainForDevices(QueuedPod& pod, state::Offered::Progress progress);
  void OfOffered(QueuedPod& pod, state::Offered::Progress progress);

  Tickets& tickets_;
  Coscheduler& coscheduler_;
  Replacement& replacement_;
  SchedulerRejections& rejections_;
  Time asked_for_devices_;
};

}  // namespace orslot
