// Carries the news of ResourceSlices and ResourceClaims to the nodes, the bound pods and the queue.
//
// orslot says how many devices of which type a pod gets, and kube-scheduler says which. So a ticket
// counts its devices by the shape, and a bound pod by what its claims have been allocated.

#pragma once

#include <map>
#include <string>

#include "policies/lifecycle/device_conflicts.h"
#include "policies/lifecycle/observer.h"

namespace orslot {

class Devices : CorePart {
 public:
  Devices(Core& core, Relocation& relocation, Observer& observer, DeviceConflicts& conflicts)
      : CorePart(core), relocation_(relocation), observer_(observer), conflicts_(conflicts) {}

  // Must come between any such news and the next decision.
  void Settle();

 private:
  void Follow(const Claims::Key& key);
  std::string PayerOf(const ResourceClaim& claim) const;
  void Recount(const std::string& uid);
  void HoldByItself(const Claims::Key& key, const ResourceClaim& claim);

  Relocation& relocation_;
  Observer& observer_;
  DeviceConflicts& conflicts_;
  std::map<Claims::Key, std::string> without_payer_;  // With the UIDs under which they are booked.
  uint64_t device_types_version_ = 0;
};

}  // namespace orslot
