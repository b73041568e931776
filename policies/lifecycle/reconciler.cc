#include "policies/lifecycle/reconciler.h"

#include "policies/assign/place/search.h"
#include "policies/assign/place/team_quota.h"

namespace orslot {

bool BindsSlowly(const QueuedPod& pod, const Graph& graph) {
  const Ticket& ticket = *pod.ticket();
  return pod.pending().binds_slowly ||
         std::ranges::any_of(graph.kind(ticket.node()).supply.claims, [&](const auto& claim) {
           return claim.second.binds_slowly && ticket.booking().footprint.total[claim.first] > 0;
         });
}

Duration BindTimeout(const QueuedPod& pod, const ClusterState& cluster) {
  const SchedulerConfig& config = cluster.config();
  if (BindsSlowly(pod, cluster.graph())) return kSlowBind;
  if (pod.workload().has_peers()) return config.ticket_timeout;
  return std::min(kBindFollowsFilter, config.ticket_timeout);
}

void Reconciler::Update(QueuedPod& pod, Observation observed) {
  const Observation before = queue_.Observe(pod, std::move(observed));
  const Pending& was = *before.pending;
  const Pending& is = pod.pending();
  const bool other_shapes = !pod.prepared().SharesShapesWith(*before.prepared);
  if (other_shapes) {
    queue_.Learn(pod, [](Attempts& attempts) { attempts.ForgetShapes(); });
    if (pod.is<state::Exposing>()) queue_.Move(pod, state::Queued{});
  }
  if (other_shapes || is.owner.uid != was.owner.uid) {
    queue_.Learn(pod, [](Attempts& attempts) { attempts.replacement_refused = false; });
  }
  if (pod.attempts().vain.is_set() && !before.ref.uid.empty() &&
      pod.observed().prepared != before.prepared) {
    queue_.Learn(pod, [](Attempts& attempts) { attempts.vain = {}; });
  }
  if (pod.is<state::Clearing>() &&
      (pod.observed().prepared != before.prepared || is.group != was.group)) {
    queue_.Move(pod, state::Queued{});
  }
  if (is.group.key != was.group.key) {
    queue_.Learn(pod, [](Attempts& attempts) { attempts.rejoins = false; });
    if (pod.ticket() != nullptr && !pod.is<state::Binding>()) {
      tickets_.Return(pod, "the pod has changed its group");
    }
  }

  const bool newly_refused = is.unschedulable != was.unschedulable && IsRefusedByKubeScheduler(is);
  Reconcile(pod);
  const auto* permitted = pod.as<state::Permitted>();
  if (newly_refused && permitted != nullptr && permitted->at + kSoonestRetry <= clock_.now()) {
    queue_.Move(pod, state::Offered{{.deadline = permitted->deadline}});
  }
  if (newly_refused && pod.is<state::Offered>()) rejections_.Suspect(pod);
}

void Reconciler::Reconcile(QueuedPod& pod) {
  if (pod.is<state::Binding, state::Unclaimed>() || pod.leaving()) return;  // An answer will come.
  if (pod.ticket() != nullptr) CheckTicket(pod);
  if (!pod.exists()) return;
  if (pod.pending().replacing) {
    replacement_.Resume(pod);
  } else if (pod.is_kept_back()) {
    if (pod.ticket() != nullptr) tickets_.Return(pod, "something keeps the pod back");
    queue_.Move(pod, state::Blocked{});
  } else {
    Advance(pod);
  }
}

void Reconciler::OnChanged(QueuedPod& pod, ActionId action, Outcome outcome) {
  const auto awaits = [&](const auto* state) {
    return state != nullptr && state->action == action;
  };
  if (awaits(pod.as<state::Ungating>())) {
    OnUngated(pod, pod.ticket()->applied(), outcome);
  } else if (awaits(pod.as<state::Exposing>())) {
    OnUngated(pod, pod.as<state::Exposing>()->applied, outcome);
  } else if (outcome == Outcome::kDone) {
    return;  // The watch will show it go.
  } else if (awaits(pod.as<state::Replacing>())) {
    OnSpared(pod, pod.as<state::Replacing>()->successor, outcome);
  } else if (awaits(pod.as<state::Failing>())) {
    OnSpared(pod, 0, Outcome::kFailed);
  }
}

void Reconciler::OnBindFailed(QueuedPod& pod, Outcome outcome) {
  const Duration patience = std::min(kBindFollowsFilter, config_.ticket_timeout);
  queue_.Move(pod, state::Permitted{clock_.now() + patience, clock_.now()});
  // An API server that has just started refuses for a while, and others have gone for this room.
  const bool is_cleared = clock_.now() < pod.attempts().cleared_at + config_.ticket_timeout;
  if (outcome == Outcome::kRefused && !is_cleared) tickets_.BackOff(pod, "the Binding was refused");
  Reconcile(pod);
  // Its node may have changed while the ticket could not move.
  if (pod.ticket() != nullptr) relocation_.Recheck(pod);
}

void Reconciler::Restore() {
  std::map<QueueKey, QueuedPod*> ungated;
  for (const auto& [id, workload] : queue_.workloads()) {
    if (workload.is_group() || workload.queued().empty()) continue;
    QueuedPod& pod = workload.first();
    if (pod.applied() != nullptr && !pod.pending().gated) ungated.emplace(pod.key(), &pod);
  }
  for (const auto& [key, pod] : ungated) {
    if (!pod->pending().unschedulable.empty()) continue;
    SearchQuery query = pod->workload().QueryFor(*pod, cluster_);
    query.mutability.replaceable = false;
    const Transaction what_if(cluster_);
    std::optional<Assignment> assignment = Search(what_if, query).Best();
    if (!assignment) continue;
    assignment->overtakes = WouldOvertake(what_if, query, {&*assignment, 1});
    tickets_.Assign(*pod, Commit(cluster_, std::move(*assignment)));
    coscheduler_.Settle();
    // It may be between filter and bind.
    state::Offered::Progress progress = pod->as<state::Offered>()->progress;
    progress.deadline = std::max(progress.deadline, clock_.now() + BindTimeout(*pod, cluster_));
    queue_.Move(*pod, state::Offered{progress});
  }
}

void Reconciler::CheckTicket(QueuedPod& pod) {
  const Ticket& ticket = *pod.ticket();
  const bool shape_is_fixed = pod.exists() && !pod.pending().gated && pod.applied() != nullptr;
  if (!ticket.prepared()->SharesShapesWith(pod.prepared())) {
    tickets_.Return(pod, "the pod now asks for something else");
  } else if (shape_is_fixed && *pod.applied() != ticket.applied()) {
    tickets_.Return(pod, "the pod has been let out in another shape");
  } else if (ticket.prepared().get() != &pod.prepared()) {  // A sidecar has been added, say.
    relocation_.Recheck(pod);
  }
}

// For a pod that exists, and that nothing holds back.
void Reconciler::Advance(QueuedPod& pod) {
  const Time now = clock_.now();
  const bool gated = pod.pending().gated;
  if (pod.is<state::Blocked>()) {
    if (pod.reported().written_reason == WaitReason::kHeld) {
      outbox_.Emit(
          action::Notice{"Pod", pod.ref(), false, "Released", "Its Hold has been deleted"});
    }
    queue_.Learn(pod, [&](Attempts& attempts) { attempts.unblocked = now; });
    queue_.Move(pod, state::Queued{});
  } else if (pod.is<state::Admitted>() && pod.ticket() != nullptr && !gated) {
    queue_.Move(pod, state::Offered{{.deadline = now + config_.ticket_timeout}});
  } else if (pod.is<state::Expected, state::Admitted>()) {
    pod.ticket() != nullptr ? tickets_.Assign(pod) : void(queue_.Move(pod, state::Queued{}));
  } else if (pod.is<state::Assigned>() && pod.NeedsReplacementFor(pod.ticket()->applied())) {
    tickets_.Assign(pod);
  } else if (pod.is<state::Ungating>() && !gated) {
    queue_.Move(pod, state::Offered{{.deadline = pod.as<state::Ungating>()->deadline}});
  } else if (pod.is<state::Exposing>() && !gated) {
    queue_.Move(pod, state::Queued{});
  }
}

void Reconciler::OnUngated(QueuedPod& pod, AppliedShape applied, Outcome outcome) {
  if (outcome == Outcome::kDone) {  // The watch will say the same, but filter may come first.
    Update(pod, Amended(pod.observed(), [&](Pending& pending) {
             pending.gated = false;
             if (pending.record) pending.record->applied = std::move(applied);
           }));
  } else if (outcome == Outcome::kRefused && pod.applied() != nullptr &&
             applied != *pod.applied()) {
    queue_.Learn(pod, [](Attempts& attempts) { attempts.resize_refused = true; });
    tickets_.Return(pod, "the API server refused to change the pod in place");
  } else {
    tickets_.BackOff(pod, "the gate could not be removed");
  }
}

// A Replace or Fail has left the pod as it was, and unmarked.
void Reconciler::OnSpared(QueuedPod& pod, PodSerial successor, Outcome outcome) {
  QueuedPod* const expected = queue_.Find(successor);
  if (expected != nullptr && expected->is<state::Expected>()) {
    tickets_.Remove(*expected, "the pod could not be replaced");
  }
  queue_.Learn(pod, [&](Attempts& attempts) {
    attempts.replacement_refused |= outcome == Outcome::kRefused;
  });
  tickets_.BackOff(pod, "");
  Update(pod, Amended(pod.observed(), [](Pending& pending) { pending.replacing.reset(); }));
}

}  // namespace orslot
