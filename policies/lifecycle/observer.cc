#include "policies/lifecycle/observer.h"

#include <algorithm>

namespace orslot {
namespace {

// The watch is the authority. kube-scheduler's copy is taken only where it is sure to be newer.
bool IsNews(const QueuedPod& known, const Pod& pod, bool from_watch) {
  if (pod.pending->gated && !known.pending().gated) return false;  // Gates are only ever removed.
  const bool watched = known.observed().expires == kNever;
  return from_watch || !watched || (known.pending().gated && !pod.pending->gated);
}

}  // namespace

bool Observer::IsManaged(const std::string& ns) const {
  const auto tenant = cluster_.tenants().find(ns);
  return tenant != cluster_.tenants().end() && tenant->second->managed();
}

bool Observer::IsOurs(const Pod& pod) const {
  return pod.pending && !pod.daemon &&
         (pod.pending->annotated || pod.pending->record || IsManaged(pod.ref.ns));
}

void Observer::SetWaiting(const Pod& pod) {
  if (Observe(pod, kNever) == nullptr && pod.pending && !bound_.Has(pod.ref.uid))
    claims_.NoteRival(pod);
}

QueuedPod* Observer::Attend(const Pod& pod) {
  QueuedPod* const queued = Observe(pod, clock_.now() + config_.ticket_timeout);
  if (queued == nullptr || !queued->is<state::Unclaimed>()) return queued;
  if (pod.pending->annotated) {
    outbox_.Emit(
        action::Notice{"Pod", pod.ref, true, "Advisory",
                       "orslot's webhook did not see this pod, so its shape is only booked: "
                       "the container does not get what it did not request"});
  }
  queue_.Move(*queued, state::Queued{});
  reconciler_.Reconcile(*queued);
  return queued;
}

void Observer::SetBound(const Pod& pod) {
  QueuedPod* const queued = queue_.FindPod(pod.ref.uid);
  // An earlier leader may have bound it, and gone before it could say so.
  const bool told_to_wait =
      queued != nullptr
          ? !queued->reported().message.empty()
          : pod.said_to_wait && pod.phase == Pod::Phase::kLive && !bound_.Has(pod.ref.uid);
  const Booking* const booking = bound_.BookingOf(pod.ref.uid);
  const bool is_loss =
      pod.lost && (booking != nullptr ? !booking->leaving()
                                      : queued != nullptr || pod.phase == Pod::Phase::kLive);
  // First, so that its group is never without it.
  if (pod.member && (is_loss || pod.phase != Pod::Phase::kFailed))
    queue_.SetStarted(pod.member->spec.key, Roster::Member::Of(pod));
  const bool as_ticketed = queued != nullptr && Redeem(*queued, pod);
  if (is_loss) lost_members_.OnLoss(pod, Preview(*pod.lost));
  if (!pod.member || pod.phase == Pod::Phase::kFailed) queue_.ForgetStarted(pod.ref.uid);
  if (told_to_wait) {
    outbox_.Emit(action::Report{
        pod.ref, std::nullopt,
        pod.grant ? "Shape " + pod.grant->shape + " on " + pod.node : "Bound to " + pod.node,
        clock_.now()});
  }
  const std::optional<NodeId> fuller = bound_.Set(pod);
  successions_.NoteNews(pod.ref.uid);
  if (pod.cleared) successions_.Recall(*pod.cleared);
  if (pod.disruption.marked && pod.phase != Pod::Phase::kLive && !pod.deleting)
    evictions_.Unmark(pod);
  if (listed_ && !pod.disruption.marked && pod.phase == Pod::Phase::kSucceeded)
    successions_.RecallSuccess(pod);
  volumes_.Forget(pod.ref.uid);
  if (pod.has_claims || claims_.IsRival(pod.ref.uid)) claims_.NotePod(pod.ref.uid);
  if (fuller && !as_ticketed) relocation_.RecheckNode(*fuller);
}

void Observer::Remove(const std::string& uid) {
  if (QueuedPod* queued = queue_.FindPod(uid)) {
    lost_members_.OnLoss(*queued);
    tickets_.Remove(*queued, "the pod has gone");
  }
  queue_.ForgetStarted(uid);
  bound_.Remove(uid);
  successions_.NoteNews(uid);
  claims_.NotePod(uid);
  volumes_.Forget(uid);
}

void Observer::LookAgain(QueuedPod& pod) {
  Observation observed = pod.observed();
  if (!observed.problem.empty()) return;
  Prepare(observed);
  const auto bearing = [](const Observation& it) {
    return std::tie(it.prepared, it.missing_claim, it.our_claim);
  };
  if (bearing(observed) != bearing(pod.observed())) reconciler_.Update(pod, std::move(observed));
}

void Observer::Settle() {
  for (const std::string& uid : volumes_.TakeChanged()) {
    if (QueuedPod* pod = queue_.FindPod(uid)) LookAgain(*pod);
  }
  for (QueuedPod* pod : successions_.TakeChanged()) reconciler_.Reconcile(*pod);
}

Observation Observer::Preview(const Pod& pod) const {
  Observation observed{.ref = pod.ref, .pending = pod.pending};
  std::optional<PodRequirements> confined;
  if (!pod.pending->volumes.empty()) {
    observed.missing_claim =
        volumes_.Confine(pod.ref, *pod.pending, confined.emplace(*pod.requirements));
  }
  if (claims_.HasAliases(*pod.requirements, cluster_.graph()))
    claims_.ResolveAliases(confined ? *confined : confined.emplace(*pod.requirements),
                           cluster_.graph());
  observed.prepared = requests_.For(confined ? *confined : *pod.requirements);
  return observed;
}

void Observer::BeginList() {
  bound_.BeginList();
  claims_.ForgetRivals();
  listed_.emplace();
}

void Observer::EndList() {
  if (!listed_) return;
  for (const std::string& uid : bound_.Unlisted()) Remove(uid);
  std::map<PodSerial, std::string> gone;
  for (const auto& [serial, pod] : queue_.pods()) {
    if (pod.exists() && !listed_->contains(serial)) gone.emplace(serial, pod.ref().uid);
  }
  for (const auto& [serial, uid] : gone) Remove(uid);
  listed_.reset();
}

QueuedPod* Observer::Observe(const Pod& pod, Time expires) {
  if (!pod.pending || bound_.Has(pod.ref.uid)) return nullptr;
  QueuedPod* known = queue_.FindPod(pod.ref.uid);
  if (known == nullptr) {
    // Without a request there is nothing to do but tell it so, and filter does that unless it is
    // gated.
    if (!IsOurs(pod) || (!pod.requirements && !pod.pending->gated)) return nullptr;
    known = &Adopt(pod, ObservationOf(pod, expires));
  } else if (IsNews(*known, pod, expires == kNever)) {
    const bool watched = known->observed().expires == kNever;
    reconciler_.Update(*known, ObservationOf(pod, watched ? kNever : expires));
  }
  if (listed_) listed_->insert(known->serial());
  return known;
}

Observation Observer::ObservationOf(const Pod& pod, Time expires) {
  Observation observed{.ref = pod.ref, .pending = pod.pending, .expires = expires};
  if (pod.requirements) {
    observed.written = pod.requirements;
    Prepare(observed);
    const std::optional<AdmissionRecord>& record = pod.pending->record;
    if (record && record->edited && pod.pending->gated &&
        observed.prepared->UsageIn(record->applied).requests != pod.requests) {
      observed.unresized = pod.requests;
    }
    return observed;
  }
  const std::string& gpu = config_.gpu_resource;
  observed.problem = pod.problem;
  observed.prepared = requests_.For({.request = std::make_shared<Request>(PlainRequest({gpu})),
                                     .gpu_resource = gpu,
                                     .ns = pod.ref.ns,
                                     .priority = pod.priority,
                                     .advisory = true});
  return observed;
}

// With what its claims add to it.
void Observer::Prepare(Observation& observed) {
  const auto& [ns, name, uid] = observed.ref;
  const Pending& pending = *observed.pending;
  const std::vector<std::string> names = pending.AllClaims();
  claims_.Await(uid, ns, names);
  const auto freed = std::ranges::find_if(names, [&](const std::string& it) {
    return claims_.IsBeingFreed({observed.ref.ns, it});
  });
  observed.missing_claim = freed != names.end()
                               ? "It waits for the ResourceClaim " + *freed + " to give up a device"
                               : "";
  const Claims::Entry* ours = claims_.Find({ns, pending.our_claim});
  observed.our_claim = ours != nullptr ? Claims::QuotaOf(ours->claim) : Resources();
  const PodRequirements& own =
      observed.written ? *observed.written : observed.prepared->requirements();
  if (pending.claims.empty() && pending.volumes.empty() &&
      !claims_.HasAliases(own, cluster_.graph())) {
    // The class has it already, and most waiting pods should cost no copy.
    observed.prepared = requests_.For(own, std::exchange(observed.written, nullptr));
    return;
  }
  if (!observed.written) observed.written = std::make_shared<PodRequirements>(own);
  Claims::Needs needs = claims_.NeedsOf(uid, ns, pending.claims, [&](const std::string& other) {
    const QueuedPod* pod = queue_.FindPod(other);
    return pod != nullptr && !pending.group.key.empty() &&
           pod->pending().group.key == pending.group.key;
  });
  PodRequirements requirements = *observed.written;
  needs.AddTo(requirements);
  claims_.ResolveAliases(requirements, cluster_.graph());
  if (!needs.node.empty()) {
    auto& terms = requirements.constraints.affinity;
    if (terms.empty()) terms.emplace_back();
    for (auto& term : terms) term.push_back({"metadata.name", "In", {needs.node}, true});
  }
  if (!pending.volumes.empty()) volumes_.Await(observed.ref, pending.volumes);
  std::string missing_volume = volumes_.Confine(observed.ref, pending, requirements);
  if (!missing_volume.empty()) observed.missing_claim = std::move(missing_volume);
  if (!needs.missing.empty()) observed.missing_claim = std::move(needs.missing);
  observed.prepared = requests_.For(requirements);
}

QueuedPod& Observer::Adopt(const Pod& pod, Observation observed) {
  if (QueuedPod* place = FindPlace(observed)) {
    // As a pod, so that a ticket that does not suit it is returned and the place is not.
    if (place->is_placeholder()) queue_.Move(*place, state::Admitted{kNever});
    reconciler_.Update(*place, std::move(observed));
    queue_.NoteArrival(*place);
    successions_.Welcome(*place);
    if (place->is_kept_back() || place->is<state::Blocked>()) reconciler_.Reconcile(*place);
    return *place;
  }

  const Time now = clock_.now();
  const Pending& pending = *pod.pending;
  const AdmittedCondition& condition = pending.condition;
  Attempts attempts{.lineage = pending.record ? pending.record->lineage : Lineage{pod.created},
                    .unblocked = condition.blocked ? now : condition.unblocked};
  Time& since = attempts.lineage.since;
  if (since == Time() || since > now) since = now;
  const bool claimed = pending.record || pending.gated || IsOurRefusal(pending.unschedulable);
  cluster_.NoteArrival(*observed.prepared);
  QueuedPod& added = queue_.Add(std::move(observed), std::move(attempts),
                                claimed ? PodState(state::Queued{}) : state::Unclaimed{});
  if (added.workload().is_group()) queue_.NoteArrival(added);
  queue_.Tell(added, [&](ReportedStatus& reported) {
    reported.message = condition.message;
    reported.since = condition.since;
  });
  if (pending.cleared) successions_.Recall(*pending.cleared);
  successions_.Welcome(added);
  reconciler_.Reconcile(added);
  return added;
}

// Its admission, or for a pod that was gated because we could not be asked, a vacancy.
QueuedPod* Observer::FindPlace(const Observation& observed) const {
  const Pending& pending = *observed.pending;
  if (!pending.record) return nullptr;
  QueuedPod* const admitted = queue_.FindAdmission(pending.record->id);
  if (admitted != nullptr && admitted->prepared().SharesShapesWith(*observed.prepared)) {
    return admitted;
  }
  const bool is_new = pending.gated && !pending.replacing && pending.condition.message.empty();
  return is_new ? replacement_.VacancyFor(observed) : nullptr;
}

bool Observer::Redeem(QueuedPod& queued, const Pod& pod) {
  const Ticket* ticket = queued.ticket();
  const bool as_ticketed = ticket != nullptr && pod.grant && pod.node == ticket->node_name() &&
                           pod.grant->footprint == ticket->booking().footprint &&
                           pod.grant->footprint.total.Covers(pod.requests);
  if (pod.grant) {
    const size_t rank = ticket != nullptr ? ticket->candidate()->mix.first_shape : 0;
    outbox_.Emit(action::Granted{pod.ref, pod.grant->shape, pod.node, rank, pod.grant->waited});
  }
  queue_.NoteStart(queued);
  if (const TicketPtr spent = queue_.Remove(queued); as_ticketed) spent->Redeem();
  if (pod.phase != Pod::Phase::kLive) {  // We never saw it run, so it has not been charged.
    Pod before = pod;
    before.phase = Pod::Phase::kLive;
    before.started.reset();
    bound_.Set(before);
  }
  return as_ticketed;
}

}  // namespace orslot
