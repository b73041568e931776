// A workload goes as a whole. This holds room for members that are still to be created, has an
// owner resized, lets a workload out once all have tickets, and takes them back if one is lost.

#pragma once

#include <string_view>
#include <vector>

#include "policies/lifecycle/lost_members.h"
#include "policies/lifecycle/recovery.h"

namespace orslot {

class Coscheduler : CorePart {
 public:
  Coscheduler(Core& core, Tickets& tickets, Replacement& replacement, Recovery& recovery,
              LostMembers& lost_members)
      : CorePart(core),
        tickets_(tickets),
        replacement_(replacement),
        recovery_(recovery),
        lost_members_(lost_members) {}

  // Acts on the workloads that have changed.
  void Settle();

  // Gives each ticket to a placeholder for a pod like `member`.
  void HoldPlaces(const Observation& member, const Lineage& lineage, std::span<TicketPtr> tickets);
  // For a group that chooses its size: one worker for each ticket. Placeholders hold them until
  // its owner has made or deleted pods to suit, since only the owner knows which will stay.
  void Choose(const Workload& group, std::vector<TicketPtr> tickets);
  // Only has the owner resized. Requires that some member is queued.
  ActionId Resize(const Workload& group, int workers);
  // What that would ask for.
  static action::Resize ResizeOf(const Workload& group, int workers);
  void OnResized(const std::string& key, ActionId action, Outcome outcome);
  // Takes its tickets back, and the queue passes over it for a while.
  void BackOff(const Workload& group, std::string_view why);

 private:
  void LetOut(const Workload& workload);
  void HandOver(const Workload& group);
  void Renew(const Workload& group);
  void Disband(const Workload& workload, std::string_view why);

  Tickets& tickets_;
  Replacement& replacement_;
  Recovery& recovery_;
  LostMembers& lost_members_;
};

}  // namespace orslot
