// Sorts the news of pods: which are ours, which are bound, and which news is out of date. It comes
// by watch and with the verbs, in either order, so nothing here takes a pod back to an earlier
// stage of its life.

#pragma once

#include <optional>
#include <string>
#include <unordered_set>

#include "policies/lifecycle/reconciler.h"

namespace orslot {

class Observer : CorePart {
 public:
  Observer(Core& core, Tickets& tickets, Successions& successions, Evictions& evictions,
           LostMembers& lost_members, Replacement& replacement, Relocation& relocation,
           Reconciler& reconciler)
      : CorePart(core),
        tickets_(tickets),
        successions_(successions),
        evictions_(evictions),
        lost_members_(lost_members),
        replacement_(replacement),
        relocation_(relocation),
        reconciler_(reconciler) {}

  bool IsManaged(const std::string& ns) const;
  bool IsOurs(const Pod& pod) const;

  // From the watch, for a live pod with no node.
  void SetWaiting(const Pod& pod);
  // From kube-scheduler, which is working on such a pod. Null if it is not ours.
  QueuedPod* Attend(const Pod& pod);
  void SetBound(const Pod& pod);
  void Remove(const std::string& uid);
  // Its claims, or the cluster's types of device, have changed.
  void LookAgain(QueuedPod& pod);
  // Looks again at the pods whose volumes have changed, and lets go those whose forerunners have
  // stopped. Must come between any such news and the next decision.
  void Settle();
  Time next_run() const { return volumes_.has_changes() ? clock_.now() : successions_.next_run(); }
  // Of a pod that is not in the queue: with what its volumes add to it.
  Observation Preview(const Pod& pod) const;
  // Whether a new pod must wait until its claims have been seen.
  bool AwaitsClaims(const Pending& pending) const {
    return !pending.claims.empty() && claims_.inventory().in_use();
  }

  void BeginList();
  // Removes the pods of which there has been no news since BeginList.
  void EndList();

 private:
  QueuedPod* Observe(const Pod& pod, Time expires);
  Observation ObservationOf(const Pod& pod, Time expires);
  void Prepare(Observation& observed);
  QueuedPod& Adopt(const Pod& pod, Observation observed);
  QueuedPod* FindPlace(const Observation& observed) const;
  // Returns whether it holds just what its ticket did.
  bool Redeem(QueuedPod& queued, const Pod& pod);

  Tickets& tickets_;
  Successions& successions_;
  Evictions& evictions_;
  LostMembers& lost_members_;
  Replacement& replacement_;
  Relocation& relocation_;
  Reconciler& reconciler_;
  std::optional<std::unordered_set<PodSerial>> listed_;  // During a list.
};

}  // namespace orslot
