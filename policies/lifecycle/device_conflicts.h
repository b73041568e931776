// Two kube-schedulers can allocate one device at once, and nothing in the API server stops them.
// orslot's pod then gives way.
//
// Its claim cannot simply let go: kube-scheduler takes a whole device for free as soon as any claim
// releases it, even if another still has it. So the losing claim is kept allocated, as a guard. If
// a claim does release such a device, a new guard is made, which has kube-scheduler count it again.

#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>

#include "policies/answers.h"
#include "policies/lifecycle/tickets.h"

namespace orslot {

class DeviceConflicts : CorePart {
 public:
  DeviceConflicts(Core& core, Tickets& tickets, Replacement& replacement)
      : CorePart(core), tickets_(tickets), replacement_(replacement) {}

  // For each claim that has changed. Returns whether it is a guard, or about to be one.
  bool Follow(const Claims::Key& key);
  void Hear(const Claims::Turnover& turnover);
  void Run();
  Time next_run() const { return next_run_; }

  // Empty if the pod's claims let it be bound.
  std::optional<BindDecision> ObjectionToBinding(const QueuedPod& pod) const;
  // The UIDs of the bound pods that must go, as of the last Run.
  const std::set<std::string>& losers() const { return losers_; }

 private:
  using Entry = Claims::Entry;
  // Of two claims on one device, the earlier here keeps it.
  enum class Right { kAnothers, kBound, kBoundAndKept, kWaiting, kWaitingAndKept };
  struct Case {
    Time opened;
    Time stirred;  // When a device of its pools was last allocated or released.
    bool told = false;
    std::string asked;  // The version for which a change is under way, until `asked_until`.
    Time asked_until;
  };

  Right RightOf(const ResourceClaim& claim) const;
  // The claims that the device cannot serve beside those with a better right.
  std::vector<Claims::Key> LosersOn(const std::string& device) const;
  // Null if it loses none.
  const ResourceClaim::Result* LostBy(const ResourceClaim& claim) const;
  bool MayGiveWay(const ResourceClaim& claim) const;
  bool AwaitsExtendedClaim(const QueuedPod& pod) const;

  // Returns whether the case stays open.
  bool Tend(const Entry& entry, Case& open);
  void Tell(const ResourceClaim& claim, const std::string& device);
  void TendGuard(const Entry& entry, Case& open);
  void Release(const ResourceClaim& claim, bool awaited, Case& open);
  void Ask(action::ChangeClaim::How how, const ResourceClaim& claim, Case& open);

  Tickets& tickets_;
  Replacement& replacement_;
  std::map<Claims::Key, Case> cases_;
  std::set<std::string> losers_;
  Time next_run_ = kNever;
};

}  // namespace orslot
