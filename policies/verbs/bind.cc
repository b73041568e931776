// Bind checks once more, since another scheduler may have used the room since filter.

#include <algorithm>

#include "policies/verbs/verbs.h"

namespace orslot::verb {
namespace {

// Whether it has passed a reservation by a duration to which no limit holds it.
bool HasBackfilled(const QueuedPod& pod, const ClusterState& cluster) {
  const Ticket& ticket = *pod.ticket();
  const Candidate& shape = *ticket.candidate();
  const std::optional<Duration> limit = Least(shape.limit, pod.requirements().deadline);
  if (!shape.mix.duration || (limit && limit <= shape.mix.duration)) return false;
  const Time ends = ticket.booking().until;
  const Reservation* reservation = cluster.reservations().On(ticket.node());
  if (reservation != nullptr && reservation->holder < pod.key() && reservation->ready != kNever &&
      !reservation->Bars(ends))
    return true;
  return std::ranges::any_of(cluster.GuarantorsReserving(ticket.node()), [&](const TeamPtr& team) {
    const TeamReservation& own = *team->reservations[TeamReservation::kGuarantee];
    return pod.prepared().tenant().team().IsWithin(*team) && own.holder.IsAheadInTeam(pod.key()) &&
           !own.Bars(ends);
  });
}

// A group ends together, so each member that has a limit has the longest.
std::optional<Duration> LimitOf(const QueuedPod& pod, const RunLimits& limits) {
  std::optional<Duration> limit = pod.ticket()->candidate()->limit;
  if (!limit || !pod.workload().is_group()) return limit;
  for (const QueuedPod* member : pod.workload().members()) {
    if (member->ticket() != nullptr && member->exists())
      limit = std::max(limit, member->ticket()->candidate()->limit);
  }
  return std::max(*limit, limits.LongestOf(pod.ticket()->booking()));
}

Grant GrantOf(const QueuedPod& pod, const VerbContext& context) {
  const Ticket& ticket = *pod.ticket();
  const Candidate& shape = *ticket.candidate();
  const Workload& workload = pod.workload();
  return {.shape = ticket.label(),
          .footprint = ticket.booking().footprint,
          .at = context.cluster.now(),
          .duration = shape.mix.duration,
          .workers = workload.is_group() ? workload.size() : 0,
          .waited_since = pod.attempts().lineage.since,
          .overtook = ticket.booking().disruption.overtook,
          .limit = LimitOf(pod, context.bound.limits()),
          .limit_from = shape.limit && workload.runs()
                            ? context.bound.limits().StartToJoin(ticket.booking())
                            : std::nullopt,
          .speed = shape.mix.speed,
          .backfilled = HasBackfilled(pod, context.cluster),
          .waited = std::max(context.cluster.now() - pod.attempts().idle_since(), Duration(0))};
}

// Whether all that keeps the rest of its group from passing is their affinity to members, and some
// of it is to this one.
bool IsAwaitedBound(const QueuedPod& pod) {
  const QueuedPods& members = pod.workload().members();
  const LabelSelector* last = nullptr;
  bool awaited = false;
  for (const QueuedPod* other : members) {
    if (other->membership().tally.doubtful == 0) continue;
    const Pending& pending = other->pending();
    if (!other->is<state::Offered>() || !other->has_affinity() || !IsRefusedForAffinity(pending))
      return false;
    const LabelSelector& selector = other->requirements().rules->affinity[0].selector;
    if (last != nullptr && *last == selector) continue;
    last = &selector;
    const auto is_selected = [&](const QueuedPod* member) {
      return selector.Matches(member->pending().labels);
    };
    if (std::ranges::none_of(members, is_selected)) return false;
    awaited |= is_selected(&pod);
  }
  return awaited;
}

// A group binds once all its members have passed filter, but for two cases that could not come to
// that. kube-scheduler waits only seconds for a bind, and a large group takes longer. And it looks
// again at a pod that it has refused for an affinity only when the other pod is bound.
bool MayBind(const QueuedPod& pod, Time now) {
  const Workload& group = pod.workload();
  if (!group.has_peers() || group.may_bind()) return true;
  const Tally& tally = group.tally();
  const auto* permitted = pod.as<state::Permitted>();
  if (permitted == nullptr || !group.ready()) return false;
  // The last member to be created gets its time to fail filter, however long the first have waited.
  const bool has_waited = std::max(permitted->at, group.last_arrival()) + kBindPatience <= now;
  if (tally.doubtful > 0) return has_waited && IsAwaitedBound(pod);
  return group.started() + tally.passed >= kLargeGroup &&
         (has_waited || group.started() + tally.binding > 0);
}

}  // namespace

BindDecision Bind(const VerbContext& context, const std::string& uid, const std::string& node) {
  using Kind = BindDecision::Kind;
  const Graph& graph = context.cluster.graph();
  context.cycle.SettleUnlessPaused();
  if (const Booking* booking = context.bound.BookingOf(uid)) {
    const std::string& bound_to = graph.node(booking->node).spec.name;
    if (bound_to == node) return {Kind::kAlready};
    return {Kind::kRefuse, "the pod is already bound to " + bound_to};
  }
  QueuedPod* const pod = context.queue.FindPod(uid);
  if (pod == nullptr || pod->is<state::Unclaimed>()) return {Kind::kUnknown};
  // A group that has given its room back starts again from filter.
  if (pod->ticket() == nullptr && !pod->workload().has_peers()) {
    context.SeekTicket(*pod);
    context.outbox.CancelWake(uid);
  }
  if (!IsOnItsWay(*pod)) return {Kind::kRefuse, context.cycle.reporter().WhyItWaits(*pod)};
  // With two writes under way, the failure of one would free room that the other then takes.
  if (pod->is<state::Binding>()) return {Kind::kWait, "an earlier bind is still under way"};

  Relocation& relocation = context.lifecycle.relocation;
  const std::optional<NodeId> id = graph.Find(node);
  if (!id || !(relocation.MoveTo(*pod, *id) || relocation.MoveAmong(*pod, {&*id, 1}, true))) {
    return {Kind::kRefuse, "no room for shape " + pod->ticket()->label() + " on " + node};
  }
  if (auto objection = context.lifecycle.conflicts.ObjectionToBinding(*pod)) return *objection;
  if (!MayBind(*pod, context.cluster.now())) {
    const bool gathers = pod->workload().gathering() && !pod->is_doubtful();
    return {.kind = Kind::kWait,
            .why = "not every member of its group has passed filter",
            .patience = gathers ? kLongestGathering : kLongestParking};
  }
  const Workload& workload = pod->workload();
  if (!workload.may_bind() && workload.tally().passed > 1 &&
      workload.started() + workload.tally().binding == 0) {
    context.ResumeBinds(workload);
  }
  const auto grant = std::make_shared<const Grant>(GrantOf(*pod, context));
  context.queue.Move(*pod, state::Binding{grant});
  return {Kind::kBind, "", *grant};
}

void Bound(const VerbContext& context, const std::string& uid, Outcome outcome) {
  QueuedPod* const pod = context.queue.FindPod(uid);
  if (pod == nullptr || !pod->is<state::Binding>()) return;
  if (outcome != Outcome::kDone) {
    context.lifecycle.reconciler.OnBindFailed(*pod, outcome);
    return;
  }
  // The watch will say the same, but the next decision cannot wait for it.
  const Ticket& ticket = *pod->ticket();
  const Pending& pending = pod->pending();
  const Grant grant = *pod->as<state::Binding>()->grant;
  std::shared_ptr<const GroupMember> member;
  if (!pending.group.key.empty()) {
    member = std::make_shared<GroupMember>(
        GroupMember{pending.group, pod->requirements().role(), pending.replaceable});
  }
  context.lifecycle.observer.SetBound(
      {.ref = pod->ref(),
       .node = ticket.node_name(),
       .endless = pod->pending().owner.kind == Owner::Kind::kReplicated,
       .has_claims = !pending.AllClaims().empty() || !context.claims.ReservedFor(uid).empty(),
       .priority = ticket.booking().priority,
       .requests = ticket.prepared()->UsageIn(ticket.applied()).requests,
       .deadline = pod->requirements().deadline,
       .grant = grant,
       .member = std::move(member),
       .disruption = pending.AsBound(pod->requirements(), grant),
       .workload_name =
           std::make_shared<TopOwner>(NameOfWorkload(pending.top_owner, *pending.group_name)),
       .run_time_key = pending.run_time_key,
       .anti_affinity = ticket.booking().anti_affinity});
}

}  // namespace orslot::verb
