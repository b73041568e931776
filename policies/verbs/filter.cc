// Filter is the authority on where a pod may go.

#include "model/match/fit.h"
#include "policies/verbs/verbs.h"

namespace orslot::verb {
namespace {

// kube-scheduler offers every feasible node unless it has found at least this many.
constexpr size_t kSmallestSample = 100;

Filtered RefuseAll(size_t nodes, const std::string& why) {
  return {std::vector(nodes, 0), {std::string(kReasonPrefix) + why}};
}

// Passes the nodes where the ticket's shape fits without taking what others hold.
Filtered JudgeEach(ClusterState& cluster, const QueuedPod& pod,
                   std::span<const std::string_view> nodes) {
  enum Reason { kUnknown, kUnsuited, kReserved, kDear, kFull, kAway };
  const Ticket& ticket = *pod.ticket();
  const std::string prefix(kReasonPrefix);
  Filtered filtered{{},
                    {prefix + "the node is not known yet",
                     prefix + "the node does not suit shape " + ticket.label(),
                     prefix + "the node is reserved for a pod that has waited longer",
                     prefix + "the balance does not cover the node's price",
                     prefix + "no room for shape " + ticket.label(),
                     prefix + "the pod has room on one of its team's home nodes"}};
  SearchQuery query = AsTicketed(pod, cluster);
  query.avoids_maintenance =
      !cluster.calendar().MayInterrupt(ticket.node(), cluster.now(), ticket.candidate()->duration);
  Transaction what_if(cluster);
  what_if.Evict(ticket.booking());
  Checks checks(what_if, query);
  const Graph& graph = cluster.graph();
  // kube-scheduler's scores would spread a team over nodes that others could then clear of it.
  const Standing standing = cluster.guarantees().StandingOf(ticket.booking());
  const auto would_stray = [&](NodeId node) {
    const Use use{node, &ticket.candidate()->demand.total};
    return standing.at_home && !pod.pending().has_preferences &&
           cluster.guarantees().NearnessOf(*standing.guarantor, {&use, 1}) ==
               HomeNodes::Nearness::kAway;
  };
  const auto judge = [&](std::optional<NodeId> node) -> int {
    if (!node) return kUnknown;
    if (node == ticket.node()) return Filtered::kPasses;
    if (!Fits(ticket.candidate()->demand, graph.room(*node))) return kFull;
    const FitFailure failure = checks.On(*ticket.candidate(), *node);
    if (failure == FitFailure::kNone) return would_stray(*node) ? kAway : Filtered::kPasses;
    if (failure == FitFailure::kReserved || failure == FitFailure::kReservedInTeam)
      return kReserved;
    return failure == FitFailure::kBalance ? kDear : kUnsuited;
  };
  filtered.verdicts.reserve(nodes.size());
  for (const std::string_view name : nodes) filtered.verdicts.push_back(judge(graph.Find(name)));
  return filtered;
}

// In a full cluster, a large group's own tickets are all the room that the offered nodes have. And
// pods that are spread may come to kube-scheduler in another order than they were planned in.
bool MoveIntoSample(Relocation& relocation, QueuedPod& pod, std::span<const NodeId> known,
                    size_t offered) {
  const bool is_sample = offered >= kSmallestSample;
  return relocation.MoveAmong(pod, known, /*any_shape=*/!is_sample) ||
         ((is_sample || !pod.requirements().rules->spread.empty()) &&
          relocation.SwapAmong(pod, known));
}

// None of the offered nodes serves, though the ticket's node would.
void NoteMiss(const VerbContext& context, QueuedPod& pod, bool was_nominated, size_t offered) {
  state::Offered::Progress progress{.deadline = DeadlineOf(pod.state())};
  if (const auto* before = pod.as<state::Offered>()) progress = before->progress;
  progress.woken = {};
  const bool sampled = offered >= kSmallestSample;
  if (sampled && !was_nominated) {
    progress.refused_at = kNever;
    progress.nominate_at = context.cluster.now() + kNominationDelay;
    context.queue.Move(pod, state::Offered{progress});
    return;
  }
  context.queue.Move(pod, state::Offered{progress});
  if (sampled && pod.attempts().refused_nodes.size() < kMostNominations) {
    context.lifecycle.rejections.RefuseNode(pod);
  } else {
    context.lifecycle.rejections.Suspect(pod);
  }
}

void Permit(const VerbContext& context, QueuedPod& pod) {
  const Time now = context.cluster.now();
  // kube-scheduler asks again after each bind that fails. Volumes that never come, or a group that
  // has lost a member, must not hold the room for good that way.
  const bool renews = !pod.is<state::Permitted>() ||
                      (!BindsSlowly(pod, context.cluster.graph()) && pod.workload().ready());
  const Time deadline = renews ? now + BindTimeout(pod, context.cluster) : DeadlineOf(pod.state());
  context.queue.Move(pod, state::Permitted{deadline, now});
  const Workload& workload = pod.workload();
  const int waiting_in_bind = workload.tally().passed - workload.tally().binding - 1;
  if (waiting_in_bind > 0 && workload.may_bind()) context.ResumeBinds(workload);
}

}  // namespace

Filtered Filter(const VerbContext& context, const Pod& pod,
                std::span<const std::string_view> nodes) {
  Lifecycle& lifecycle = context.lifecycle;
  if (context.bound.Has(pod.ref.uid) || !pod.node.empty() || pod.deleting) {
    return RefuseAll(nodes.size(), "the pod is already bound, or is being deleted");
  }
  if (!pod.problem.empty() && lifecycle.observer.IsOurs(pod)) {
    return RefuseAll(nodes.size(), pod.problem);
  }
  QueuedPod* const queued = context.Attend(pod);
  if (queued == nullptr) return {std::vector(nodes.size(), Filtered::kPasses)};

  if (queued->has_refusals()) {
    lifecycle.rejections.NoteOffered(*queued, context.Known(nodes));
  }
  context.SeekTicket(*queued);
  if (!IsOnItsWay(*queued)) {
    return RefuseAll(nodes.size(), context.cycle.reporter().WhyItWaits(*queued));
  }
  if (queued->is<state::Offered>() && queued->as<state::Offered>()->progress.woken != Time()) {
    context.outbox.CancelWake(pod.ref.uid);
  }

  const bool binding = queued->is<state::Binding>();
  const auto position = [&] { return std::ranges::find(nodes, queued->ticket()->node_name()); };
  if (position() == nodes.end() &&
      (binding ||
       !MoveIntoSample(lifecycle.relocation, *queued, context.Known(nodes), nodes.size()))) {
    Filtered filtered = JudgeEach(context.cluster, *queued, nodes);
    const bool was_nominated = pod.pending->nominated == queued->ticket()->node_name();
    if (!binding) NoteMiss(context, *queued, was_nominated, nodes.size());
    return filtered;
  }

  Filtered filtered;
  if (binding || (context.cluster.config().narrow_filter && !queued->pending().has_preferences)) {
    filtered.verdicts.assign(nodes.size(), Filtered::kUnmentioned);
    filtered.verdicts[position() - nodes.begin()] = Filtered::kPasses;
  } else {
    filtered = JudgeEach(context.cluster, *queued, nodes);
  }
  if (!binding) Permit(context, *queued);
  queued->prepared().tenant().team().users.LearnName(pod.label_text);
  return filtered;
}

}  // namespace orslot::verb
