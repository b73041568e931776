#include "policies/state/bound_pods.h"

#include <fmt/format.h>

#include <algorithm>

#include "policies/history/ended_pod.h"

namespace orslot {
namespace {

Footprint FootprintOf(const Pod& pod) {
  if (!pod.grant) return {pod.requests};
  Footprint footprint = pod.grant->footprint;
  footprint.total.RaiseTo(pod.requests);
  return footprint;
}

// Of the pod's own requests, only one that kube-scheduler has made a claim of can be for these.
void PutDevices(const Footprint& devices, Footprint& footprint) {
  if (devices.total.empty() || footprint.whole_node) return;
  footprint.total = footprint.total.WithoutTypeCounters();
  for (const auto& [name, amount] : devices.total) footprint.total.Set(name, amount);
  if (!devices.cards.empty()) footprint.cards = devices.cards;
}

Time BoundAt(const Pod& pod) { return pod.grant ? pod.grant->at : pod.created; }

std::optional<Duration> DeclaredBy(const Pod& pod) {
  return pod.grant ? pod.grant->duration : pod.duration;
}

// NodeUsage::until. The deadline by which orslot ends a pod says nothing of when that was due.
Time UntilOf(const Pod& pod, Time since) {
  const bool is_ours = pod.deadline == action::EndRun::kDeadline && pod.grant && pod.grant->limit;
  Time until = pod.deadline && !is_ours ? since + *pod.deadline : kNever;
  if (const std::optional<Duration> declared = DeclaredBy(pod))
    until = std::min(until, since + *declared + pod.extension);
  if (pod.grant && pod.grant->limit)
    until =
        std::min(until, pod.grant->limit_from.value_or(since) + *pod.grant->limit + pod.extension);
  return until;
}

// What a booking tells people of its pod.
void Describe(const Pod& pod, Booking& booking) {
  booking.name = pod.ref.name;
  booking.workload_name = pod.workload_name;
  booking.run_time_key = pod.run_time_key;
  booking.disruption = pod.disruption;
  if (!pod.grant) return;
  booking.shape = pod.grant->shape;
  booking.speed = pod.grant->speed;
  booking.waited = pod.grant->waited;
}

}  // namespace

std::optional<NodeId> BoundPods::Set(const Pod& pod) {
  Entry& entry = Enrol(pod.ref.uid);
  BoundPod& bound = entry.second;
  ++version_;
  bound.ending = pod.ending;
  bound.bound_at = BoundAt(pod);
  if (pod.phase != Pod::Phase::kLive) {
    End(bound, pod);
    if (!pod.member || pod.phase != Pod::Phase::kSucceeded) Erase(entry);
    return std::nullopt;
  }

  if (!bound.charged_from) bound.usage_labels = pod.usage_labels;
  Footprint footprint = FootprintOf(pod);
  const Resources* requests = &pod.requests;
  Resources with_devices;
  if (pod.has_claims) {
    if (!bound.claimant) bound.claimant = std::make_unique<Claimant>();
    bound.claimant->pod = pod;
    PutDevices(bound.claimant->devices.footprint, footprint);
    with_devices = pod.requests;
    with_devices.RaiseTo(bound.claimant->devices.quota);
    requests = &with_devices;
  }
  const Time gone_by = pod.disruption.gone_by;
  const bool written_off = gone_by != kNever && gone_by + kWrittenOffAfter <= cluster_.now();
  if (written_off && bound.booking) WriteOff(bound);
  const bool changed = !bound.booking || footprint != bound.booking->footprint ||
                       (pod.has_claims && !written_off && *requests != bound.booking->requests());
  if (changed) {
    const bool doomed = bound.booking && bound.booking->doomed;
    const bool is_new = !bound.booking;
    if (bound.booking) Release(bound, cluster_.now());
    const Time since = bound.started.value_or(std::min(BoundAt(pod), cluster_.now()));
    Booking booking{{.node = cluster_.Mention(pod.node),
                     .priority = pod.priority,
                     .footprint = std::move(footprint),
                     .since = since,
                     .until = UntilOf(pod, since),
                     .daemon = pod.daemon,
                     .endless = pod.endless && !pod.deleting},
                    cluster_.TenantNamed(pod.ref.ns),
                    {.estimate = cluster_.EstimateFor(DeclaredBy(pod))}};
    booking.uid = entry.first;
    Describe(pod, booking);
    if (booking.footprint.total != *requests) booking.differing_requests = *requests;
    booking.anti_affinity = pod.anti_affinity;
    booking.doomed = doomed;
    booking.written_off = written_off;
    Book(bound, std::move(booking), pod.member ? pod.member->spec.key : "");
    Users& users = bound.booking->team().users;
    if (is_new) users.NoteStart(users.Of(pod.disruption.labels));
    if (pod.grant && pod.grant->unreadable) {
      outbox_.Emit(action::Notice{"Pod", pod.ref, true, "UnreadableAnnotation",
                                  pod.problem + ". Until it ends, it is taken to hold its node"});
    }
  }
  cluster_.SetGroup(*bound.booking, pod.member ? pod.member->spec.key : "");
  if (const bool endless = pod.endless && !pod.deleting; endless != bound.booking->endless) {
    cluster_.Amend(*bound.booking, [&](Booking& booking) { booking.endless = endless; });
  }
  bound.booking->run_time_key = pod.run_time_key;
  bound.booking->workload_name = pod.workload_name;
  if (bound.claimant && *bound.booking->sharers != bound.claimant->devices.sharers) {
    bound.booking->sharers = bound.claimant->devices.sharers;
    cluster_.NoteNewVictims();
  }
  Follow(*bound.booking, pod.disruption);
  if (!pod.movable) {
    movable_.erase(entry.first);
  } else if (movable_.insert_or_assign(entry.first, pod.movable).second) {
    cluster_.NoteNewVictims();
  }
  if (pod.started && !bound.started) {
    NoteStart(bound, std::max(metering_ ? Observed(pod.started) : *pod.started, BoundAt(pod)));
  }
  if (const Time until = UntilOf(pod, bound.booking->since); until != bound.booking->until)
    cluster_.SetDeclaredEnd(*bound.booking, until);
  limits_.Set(*bound.booking, pod);
  return changed ? std::optional(bound.booking->node) : std::nullopt;
}

std::optional<NodeId> BoundPods::SetDevices(const std::string& uid, PaidDevices devices) {
  BoundPod& bound = pods_.at(uid);
  if (!bound.claimant || bound.claimant->devices == devices) return std::nullopt;
  bound.claimant->devices = std::move(devices);
  const uint32_t listing = roll_[bound.place].listing;  // This is no news of the pod.
  const std::optional<NodeId> changed = Set(Pod(bound.claimant->pod));
  roll_[bound.place].listing = listing;
  return changed;
}

void BoundPods::Remove(const std::string& uid) {
  const auto entry = pods_.find(uid);
  if (entry == pods_.end()) return;
  if (entry->second.booking) Finish(entry->second, cluster_.now());
  Erase(*entry);
}

void BoundPods::Reprice(NodeId node) {
  if (!metering_) return;
  for (const NodeUsage* usage : std::vector(cluster_.graph().node(node).usages)) {
    const Rate rate = cluster_.RateOf(ClusterState::BookingOf(usage).held(), node);
    if (usage->ticket) continue;
    BoundPod& bound = pods_.at(std::string(ClusterState::BookingOf(usage).uid));
    const bool same_model =
        bound.usage.line == nullptr ||
        bound.usage.line->first.model ==
            GpuModelOf(usage->footprint.total, cluster_.graph().kind(node), cluster_.config());
    if (bound.booking->meter.rate == rate && same_model) continue;
    Rebook(bound, *bound.booking);
  }
}

std::vector<std::string> BoundPods::Unlisted() const {
  std::vector<std::string> uids;
  for (const Enrolled& enrolled : roll_) {
    if (enrolled.listing == listing_) continue;
    const std::optional<Booking>& booking = enrolled.entry->second.booking;
    if (!booking || !booking->disruption.is_claim) uids.push_back(enrolled.entry->first);
  }
  return uids;
}

void BoundPods::StartMeters() {
  std::vector<ClusterState::Run> runs;
  for (const Enrolled& enrolled : roll_) {
    BoundPod& bound = enrolled.entry->second;
    if (bound.booking && !bound.booking->written_off)
      runs.push_back({&*bound.booking, bound.charged_from});
  }
  const NodeKind unknown;
  for (auto& [uid, run] : past_runs_) {
    Booking& booking = run.booking;
    const std::optional<NodeId> node = cluster_.graph().Find(run.node);
    const NodeKind& kind = node ? cluster_.graph().kind(*node) : unknown;
    booking.uid = uid;
    booking.meter = {cluster_.config().prices.RateOn(kind, booking.footprint.total),
                     cluster_.EstimateFor({})};
    run.record.usage = usage_.StopMeter(
        booking, usage_.StartMeter(booking, kind, run.usage_labels.get(), run.from), run.to);
    if (cluster_.config().save_balances && IsWorthKeeping(run.record))
      outbox_.Emit(
          action::Ended{std::make_shared<RunRecord>(std::move(run.record)), /*found=*/true});

    const Tenant& tenant = *booking.tenant;
    if (tenant.allocation() == nullptr || run.to <= std::max(run.from, tenant.charged_from()))
      continue;
    runs.push_back({&booking, run.from, run.to});
    LogCharge(booking, run.node, kind, run.from, run.to);
  }
  cluster_.ReplayMeters(runs);
  past_runs_.clear();
  limits_.Restore();
  metering_ = true;
  for (const Enrolled& enrolled : roll_) {
    BoundPod& bound = enrolled.entry->second;
    if (bound.booking && bound.booking->meter.started) CountUsage(bound, *bound.charged_from);
  }
}

void BoundPods::Run() {
  const SchedulerConfig& config = cluster_.config();
  while (!terminating_.empty() && terminating_.begin()->first <= cluster_.now()) {
    WriteOff(pods_.at(std::string(terminating_.begin()->second)));
  }
  limits_.Run();
  while (!unstarted_.empty() && unstarted_.begin()->first <= cluster_.now()) {
    BoundPod& bound = pods_.at(std::string(unstarted_.begin()->second));
    const Booking& booking = *bound.booking;
    const Time grace_ends = booking.since + config.start_grace;
    const Time timeout = config.start_timeout ? booking.since + *config.start_timeout : kNever;
    if (grace_ends <= cluster_.now() && !bound.charged_from) {
      StartCharging(bound, grace_ends);
      outbox_.Emit(action::Notice{
          "Pod", booking.pod(), true, "NotStarted",
          fmt::format("The pod has held its room for {} without starting, and is charged from now",
                      FormatDuration(config.start_grace))});
    }
    if (timeout <= cluster_.now()) overdue_.insert(booking.uid);
    SetDue(bound, std::min(bound.charged_from ? kNever : grace_ends,
                           timeout > cluster_.now() ? timeout : kNever));
  }
}

void BoundPods::Doom(const std::string& uid) {
  cluster_.Amend(*pods_.at(uid).booking, [](Booking& booking) { booking.doomed = true; });
}

void BoundPods::Spare(const std::string& uid, Time until) {
  cluster_.Amend(*pods_.at(uid).booking, [&](Booking& booking) {
    booking.doomed = false;
    booking.spared_until = until;
  });
}

void BoundPods::Recall(const std::string& uid, const Memory& memory) {
  Booking& booking = *pods_.at(uid).booking;
  booking.sharers = memory.sharers;
  booking.spared_until = memory.spared_until;
}

std::optional<Duration> BoundPods::GuessFor(const PodRequirements& requirements,
                                            const RunTimeKey& key) const {
  const Request& request = *requirements.request;
  const auto is_timed = [](const Shape& shape) { return shape.duration.has_value(); };
  if (!request.has_speeds || std::ranges::all_of(request.shapes, is_timed)) return std::nullopt;
  if (const std::optional<Duration> stated = Least(requirements.time_limit, requirements.deadline))
    return stated;
  const std::optional<Duration> learned = run_times_.Guess(key, "");
  return learned ? learned : run_times_.Guess(RunTimes::OfNamespace(requirements.ns), "");
}

const Booking* BoundPods::BookingOf(const std::string& uid) const {
  const auto entry = pods_.find(uid);
  return entry != pods_.end() && entry->second.booking ? &*entry->second.booking : nullptr;
}

BoundPods::Entry& BoundPods::Enrol(const std::string& uid) {
  const auto [entry, is_new] = pods_.try_emplace(uid);
  if (is_new) {
    entry->second.place = static_cast<uint32_t>(roll_.size());
    roll_.push_back({&*entry});
  }
  roll_[entry->second.place].listing = listing_;
  return *entry;
}

void BoundPods::Erase(Entry& entry) {
  const uint32_t place = entry.second.place;
  movable_.erase(entry.first);
  roll_[place] = roll_.back();
  roll_[place].entry->second.place = place;
  roll_.pop_back();
  pods_.erase(pods_.find(entry.first));
}

void BoundPods::Book(BoundPod& bound, Booking booking, const std::string& group) {
  const Booking& booked = bound.booking.emplace(std::move(booking));
  cluster_.Book(*bound.booking, group);
  FileTerminating(booked, /*filed=*/true);
  if (bound.charged_from && metering_ && !booked.written_off) {
    cluster_.StartMeter(*bound.booking, cluster_.now());
    CountUsage(bound, cluster_.now());
  }
  if (booked.disruption.marked) marked_.insert(booked.uid);
  if (bound.started || !booked.disruption.ours || booked.written_off) return;
  const SchedulerConfig& config = cluster_.config();
  SetDue(bound, booked.since + std::min(config.start_grace,
                                        config.start_timeout.value_or(config.start_grace)));
}

void BoundPods::Release(BoundPod& bound, Time at) {
  Booking& booking = *bound.booking;
  if (booking.meter.started) {
    const Graph& graph = cluster_.graph();
    LogCharge(booking, graph.node(booking.node).spec.name, graph.kind(booking.node),
              *booking.meter.started, at);
    bound.spent += usage_.StopMeter(booking, std::exchange(bound.usage, {}), at);
  }
  SetDue(bound, kNever);
  overdue_.erase(booking.uid);
  marked_.erase(booking.uid);
  FileTerminating(booking, /*filed=*/false);
  cluster_.Release(booking, at);
  bound.booking.reset();
}

void BoundPods::Finish(BoundPod& bound, Time at) {
  const Booking& booking = *bound.booking;
  const bool was_up = limits_.Remove(booking.uid);
  if (!metering_ || !cluster_.config().save_balances || booking.disruption.is_claim)
    return Release(bound, at);
  RunEnding ending = bound.ending ? *bound.ending : RunEnding{"Deleted"};
  if (was_up && ending.reason == "Deleted") ending.reason = "TimeLimit";
  RunRecord run = RunOf(booking, cluster_.graph().node(booking.node).spec.name, bound.bound_at, at,
                        std::move(ending));
  Release(bound, at);
  run.usage = bound.spent;
  if (IsWorthKeeping(run)) outbox_.Emit(action::Ended{std::make_shared<RunRecord>(std::move(run))});
}

void BoundPods::Rebook(BoundPod& bound, Booking booking) {
  const std::string group = booking.gang != nullptr ? std::exchange(booking.gang, {})->key : "";
  // The graph forgets a deleted node with its last usage.
  const std::string node = cluster_.graph().node(booking.node).spec.name;
  Release(bound, cluster_.now());
  booking.node = cluster_.Mention(node);
  Book(bound, std::move(booking), group);
}

// As a ResourceQuota does with a pod whose node cannot be reached.
void BoundPods::WriteOff(BoundPod& bound) {
  if (bound.booking->written_off) return;
  Booking booking = *bound.booking;
  booking.written_off = true;
  Rebook(bound, std::move(booking));
}

void BoundPods::FileTerminating(const Booking& booking, bool filed) {
  if (booking.disruption.gone_by == kNever || booking.written_off) return;
  const std::pair entry(booking.disruption.gone_by + kWrittenOffAfter, booking.uid);
  filed ? void(terminating_.insert(entry)) : void(terminating_.erase(entry));
}

void BoundPods::NoteStart(BoundPod& bound, Time at) {
  at = std::min(at, cluster_.now());
  Booking& booking = *bound.booking;
  const Time grace_ends =
      booking.disruption.ours ? booking.since + cluster_.config().start_grace : kNever;
  bound.started = booking.since = at;
  SetDue(bound, kNever);
  overdue_.erase(booking.uid);
  if (!bound.charged_from) StartCharging(bound, std::min(at, grace_ends));
}

void BoundPods::StartCharging(BoundPod& bound, Time at) {
  bound.charged_from = at;
  if (!metering_ || bound.booking->written_off) return;
  cluster_.StartMeter(*bound.booking, at);
  CountUsage(bound, at);
}

void BoundPods::SetDue(BoundPod& bound, Time due) {
  if (bound.due != kNever) unstarted_.erase({bound.due, bound.booking->uid});
  if (due != kNever) unstarted_.emplace(due, bound.booking->uid);
  bound.due = due;
}

void BoundPods::Follow(Booking& booking, const Disruption& disruption) {
  FileTerminating(booking, /*filed=*/false);
  cluster_.SetDisruption(booking, disruption);
  FileTerminating(booking, /*filed=*/true);
  disruption.marked ? void(marked_.insert(booking.uid)) : void(marked_.erase(booking.uid));
}

void BoundPods::End(BoundPod& bound, const Pod& pod) {
  const Time start = pod.started ? std::max(*pod.started, BoundAt(pod)) : kNever;
  const Time from =
      pod.disruption.ours ? std::min(start, BoundAt(pod) + cluster_.config().start_grace) : start;
  if (!metering_) limits_.Recall(pod);
  if (!metering_ && pod.finished && (pod.grant || from <= *pod.finished)) {
    Booking booking{{.footprint = FootprintOf(pod)}, cluster_.TenantNamed(pod.ref.ns)};
    Describe(pod, booking);
    booking.uid = pod.ref.uid;
    const Time to = std::min(*pod.finished, cluster_.now());
    booking.since = std::max(std::min(from, to), BoundAt(pod));
    RunRecord record =
        RunOf(booking, pod.node, BoundAt(pod), to, pod.ending ? *pod.ending : RunEnding{"Failed"});
    if (pod.member) record.group = RunRecord::IdOf(pod.member->spec.key);
    past_runs_[pod.ref.uid] = {std::move(booking), pod.node,         std::min(from, to), to,
                               pod.usage_labels,   std::move(record)};
  }
  if (pod.phase == Pod::Phase::kSucceeded && !pod.deleting && (bound.booking || !metering_) &&
      pod.started > Time() && pod.finished > pod.started) {
    run_times_.Learn({.members = {RunRecord::IdOf(pod.ref.uid)},
                      .ns = pod.ref.ns,
                      .shape = pod.grant ? pod.grant->shape : "",
                      .start = *pod.started,
                      .end = *pod.finished,
                      .ending = {"Succeeded"},
                      .run_time_key = pod.run_time_key,
                      .speed = pod.grant ? pod.grant->speed : 1});
  }
  if (!bound.booking) return;
  if (!bound.charged_from) bound.usage_labels = pod.usage_labels;
  if (pod.started && !bound.started) NoteStart(bound, start);
  if (!bound.charged_from && pod.grant && pod.phase == Pod::Phase::kFailed) {
    outbox_.Emit(action::Notice{"Pod", pod.ref, true, "NeverStarted",
                                "The pod failed before it ran, and costs nothing. " + pod.failure});
  }
  Finish(bound, pod.finish_is_exact ? Observed(pod.finished) : cluster_.now());
}

void BoundPods::CountUsage(BoundPod& bound, Time from) {
  const Booking& booking = *bound.booking;
  bound.usage = usage_.StartMeter(booking, cluster_.graph().kind(booking.node),
                                  bound.usage_labels.get(), from);
}

void BoundPods::LogCharge(const Booking& booking, const std::string& node, const NodeKind& kind,
                          Time from, Time to) {
  const Allocation* allocation = booking.tenant->allocation();
  if (allocation == nullptr) return;
  from = std::max(from, allocation->created.value_or(from));
  Resources held = booking.footprint.total.WithoutTypeCounters();
  held.Erase(kPods);
  outbox_.Emit(action::Charged{
      booking.pod(), booking.meter.rate, from, std::max(from, to), booking.shape, node,
      GpuModelOf(booking.footprint.total, kind, cluster_.config()), std::move(held)});
}

Time BoundPods::Observed(std::optional<Time> stamp) const {
  const Time now = cluster_.now();
  return stamp && *stamp != Time() && *stamp < now - kFreshNews ? *stamp : now;
}

}  // namespace orslot
