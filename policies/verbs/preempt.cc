// kube-scheduler has found no node for a pod, and proposes victims. Nobody is to be evicted for a
// pod that fits elsewhere, that cannot pay, or that filter would then refuse. Whoever the pod is,
// no group is taken in part, and no other team's guarantee is touched.

#include "policies/assign/preempt/victims.h"
#include "policies/verbs/verbs.h"

namespace orslot::verb {
namespace {

// The pod has a ticket, and still kube-scheduler has found no node. Either something that orslot
// does not model keeps it from the nodes with room, or kube-scheduler has not had a fair look.
bool HasHadAFairLook(const VerbContext& context, const QueuedPod& queued, const Pod& pod) {
  const state::Offered::Progress& progress = queued.as<state::Offered>()->progress;
  // kube-scheduler may be counting a roaming pod on this one's node, until that pod binds.
  return !progress.sampled && progress.woken <= pod.pending->woken &&
         context.queue.tally().roaming == 0;
}

// A pass that is under way may yet give it room, or give that room to another.
bool MayStillFit(const VerbContext& context, const QueuedPod& queued) {
  if (context.cycle.settled()) return false;
  const Transaction what_if(context.cluster);
  const SearchQuery query = queued.workload().QueryFor(queued, context.cluster);
  return Search(what_if, query).Best().has_value();
}

bool MayPreempt(const VerbContext& context, QueuedPod& queued, const Pod& pod) {
  if (queued.workload().is_group()) return false;
  if (const auto* preempting = queued.as<state::Preempting>()) return !preempting->turned_away;
  if (queued.is<state::Queued>()) {
    if (!queued.preempts_by_kube_scheduler()) return false;  // We choose its victims.
    if (!MayStillFit(context, queued)) return true;
    context.outbox.Emit(action::Wake{pod.ref});
    return false;
  }
  if (queued.is<state::Permitted>()) {  // Its bind has come to nothing.
    context.queue.Move(queued, state::Offered{{.deadline = DeadlineOf(queued.state())}});
    context.lifecycle.rejections.Suspect(queued);
  }
  if (!queued.is<state::Offered>()) return false;

  if (!HasHadAFairLook(context, queued, pod)) {
    state::Offered::Progress progress = queued.as<state::Offered>()->progress;
    progress.would_preempt = true;
    context.queue.Move(queued, state::Offered{progress});
    return false;
  }
  if (!context.lifecycle.rejections.HasAnotherWay(queued)) return true;
  context.lifecycle.rejections.Conclude(queued);
  return false;
}

std::vector<const Booking*> BookingsOf(const VerbContext& context, const Victims& candidate) {
  std::vector<const Booking*> victims;
  for (const std::string& uid : candidate.uids) {
    if (const Booking* victim = context.bound.BookingOf(uid)) victims.push_back(victim);
  }
  return victims;
}

std::vector<bool> WeighForAnother(const VerbContext& context, const Pod& pod,
                                  std::span<const Victims> candidates) {
  const Team& team = context.cluster.TenantNamed(pod.ref.ns)->team();
  std::vector<bool> allowed;
  for (const Victims& candidate : candidates) {
    allowed.push_back(MayKubeSchedulerEvict(context.cluster, team, BookingsOf(context, candidate)));
  }
  return allowed;
}

std::vector<bool> Weigh(const VerbContext& context, const QueuedPod& queued,
                        std::span<const Victims> candidates) {
  SearchQuery query = queued.workload().QueryFor(queued, context.cluster);
  query.mutability.replaceable = false;
  query.mutability.refused.clear();
  Transaction what_if(context.cluster);
  if (queued.ticket() != nullptr) what_if.Evict(queued.ticket()->booking());
  Search search(what_if, query);

  std::vector<bool> worthwhile(candidates.size());
  for (size_t i = 0; i < candidates.size(); ++i) {
    const std::optional<NodeId> node = context.cluster.graph().Find(candidates[i].node);
    const std::vector<const Booking*> victims = BookingsOf(context, candidates[i]);
    if (!node ||
        !MayKubeSchedulerEvict(context.cluster, queued.prepared().tenant().team(), victims))
      continue;
    worthwhile[i] = std::ranges::any_of(search.candidates(), [&](const CandidatePtr& candidate) {
      return AssignWithout(what_if, search, candidate, *node, victims).has_value();
    });
  }
  return worthwhile;
}

}  // namespace

std::vector<bool> Preempt(const VerbContext& context, const Pod& pod,
                          std::span<const Victims> candidates) {
  QueuedPod* const queued = context.Attend(pod);
  if (queued != nullptr) context.SeekTicket(*queued);
  if (!context.lifecycle.observer.IsOurs(pod)) return WeighForAnother(context, pod, candidates);
  if (queued == nullptr || !MayPreempt(context, *queued, pod)) {
    return std::vector(candidates.size(), false);
  }
  std::vector<bool> worthwhile = Weigh(context, *queued, candidates);
  if (queued->is<state::Offered>() && std::ranges::count(worthwhile, true) > 0) {
    // It keeps its ticket until the nomination tells where the victims are.
    const ClusterState& cluster = context.cluster;
    context.queue.Move(*queued, state::Preempting{cluster.now() + cluster.config().ticket_timeout});
  }
  return worthwhile;
}

}  // namespace orslot::verb
