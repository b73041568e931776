// Carries the news of ResourceSlices and ResourceClaims to the nodes, the bound pods and the queue.
//
// orslot says how many devices of which type a pod gets, and kube-scheduler says which. So a ticket
// counts its devices by the shape, and a bound pod by what its claims have been allocated.

#pragma once

#include <map>
#include <optional>
#include <string>

#include "policies/answers.h"
#include "policies/lifecycle/observer.h"

namespace orslot {

class Devices : CorePart {
 public:
  Devices(Core& core, Tickets& tickets, Replacement& replacement, Relocation& relocation,
          Observer& observer)
      : CorePart(core),
        tickets_(tickets),
        replacement_(replacement),
        relocation_(relocation),
        observer_(observer) {}

  // Must come between any such news and the next decision.
  void Settle();
  // Empty if the pod's claims let it be bound. Two kube-schedulers can allocate one device at once,
  // and nothing in the API server stops them, so ours gives way.
  std::optional<BindDecision> ObjectionToBinding(const QueuedPod& pod) const;

 private:
  void Follow(const Claims::Key& key);
  void GiveUp(const ResourceClaim& claim, const std::vector<std::string>& awaiting);
  std::string PayerOf(const ResourceClaim& claim) const;
  void Recount(const std::string& uid);
  void HoldByItself(const Claims::Key& key, const ResourceClaim& claim);

  Tickets& tickets_;
  Replacement& replacement_;
  Relocation& relocation_;
  Observer& observer_;
  std::map<Claims::Key, std::string> without_payer_;  // With the UIDs under which they are booked.
  uint64_t device_types_version_ = 0;
};

}  // namespace orslot
