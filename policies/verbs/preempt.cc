// kube-scheduler has found no node for a pod, and proposes victims. orslot chooses those of its own
// pods itself. For any other pod, no group is taken in part, and no other team's guarantee is
// touched.

#include "policies/assign/preempt/eligibility.h"
#include "policies/verbs/verbs.h"

namespace orslot::verb {

std::vector<bool> Preempt(const VerbContext& context, const Pod& pod,
                          std::span<const Victims> candidates) {
  std::vector<bool> allowed(candidates.size());
  // From 1.38, a node that only our filter has refused comes with no victims.
  const auto has_none = [](const Victims& it) { return it.uids.empty(); };
  if (!candidates.empty() && std::ranges::all_of(candidates, has_none)) return allowed;

  QueuedPod* const queued = context.Attend(pod);
  if (queued != nullptr) context.SeekTicket(*queued);
  if (queued != nullptr && queued->is<state::Permitted>()) {  // Its bind has come to nothing.
    context.queue.Move(*queued, state::Offered{{.deadline = DeadlineOf(queued->state())}});
    context.lifecycle.rejections.Suspect(*queued);
  }
  if (context.lifecycle.observer.IsOurs(pod)) return allowed;

  const Team& team = context.cluster.TenantNamed(pod.ref.ns)->team();
  for (size_t i = 0; i < candidates.size(); ++i) {
    std::vector<const Booking*> victims;
    for (const std::string& uid : candidates[i].uids) {
      if (const Booking* victim = context.bound.BookingOf(uid)) victims.push_back(victim);
    }
    allowed[i] = !has_none(candidates[i]) && MayKubeSchedulerEvict(context.cluster, team, victims);
  }
  return allowed;
}

}  // namespace orslot::verb
