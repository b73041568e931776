// From a ticket to a pod in that shape before kube-scheduler, and back to the queue.

#pragma once

#include <string_view>

#include "policies/lifecycle/replacement.h"

namespace orslot {

// Whether kube-scheduler's message on a pod is one that filter gave it.
inline bool IsOurRefusal(std::string_view message) {
  return message.find(kReasonPrefix) != std::string_view::npos;
}
inline bool IsRefusedByKubeScheduler(const Pending& pending) {
  return !pending.unschedulable.empty() && !IsOurRefusal(pending.unschedulable);
}

// As VainRound::refusal. kube-scheduler's message goes on with what its own preemption has found.
inline std::string RefusalOf(const Pending& pending) {
  const std::string& said = pending.unschedulable;
  return said.empty() ? "it gave no reason" : said.substr(0, said.find(". "));
}
// Whether another pod's coming may be all that it needs. That of one which excludes it would not
// do.
inline bool IsRefusedForAffinity(const Pending& pending) {
  const auto says = [&](const char* words) {
    return pending.unschedulable.find(words) != std::string::npos;
  };
  return says("pod affinity rules") && !says("anti-affinity") && !says("free ports");
}
inline bool IsRefusedForDevices(const Pending& pending) {
  return pending.unschedulable.find("cannot allocate all claims") != std::string::npos;
}

class Tickets : CorePart {
 public:
  Tickets(Core& core, Replacement& replacement) : CorePart(core), replacement_(replacement) {}

  // Gives a pod that exists `ticket`, or with none, goes on with the one that it has. It is
  // replaced if its shape takes that, and otherwise let out by the Coscheduler.
  void Assign(QueuedPod& pod, TicketPtr ticket = nullptr);
  // Removes a queued pod's gate without a ticket, replacing the pod if `applied` takes that.
  void Expose(QueuedPod& pod, const AppliedShape& applied);
  // Lets an assigned pod out to kube-scheduler.
  void Offer(QueuedPod& pod);

  // Takes its ticket, if it has one, and queues it. A placeholder is worth nothing without its
  // ticket, and is removed.
  void Return(QueuedPod& pod, std::string_view why);
  // As Return for a pod that exists, and the queue passes over it for a while.
  void BackOff(QueuedPod& pod, std::string_view why);
  void Remove(QueuedPod& pod, std::string_view why);

 private:
  ActionId Ungate(const QueuedPod& pod, const AppliedShape& applied, bool ticket);
  void NoteReturn(const QueuedPod& pod, std::string_view why);
  void ClearNomination(QueuedPod& pod);

  Replacement& replacement_;
};

}  // namespace orslot
