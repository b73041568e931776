#include "simulator/simulation.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <utility>

namespace orslot {
namespace {

using Stage = Fate::Stage;

// A job that its `maxDebt` stops each time, say, would keep the simulation from ending.
constexpr size_t kMostVainRuns = 100;

// The latest moment that the dump tells of, so that its pods and balances go on from there.
Time EpochOf(const Cluster& cluster) {
  if (cluster.start) return *cluster.start;
  Time latest;
  Time first_start = kNever;
  for (const NodeSpec& node : cluster.nodes) latest = std::max(latest, node.created);
  for (const Pod& pod : cluster.pods) {
    latest = std::max({latest, pod.created, pod.started.value_or(Time())});
  }
  for (const Allocation& allocation : cluster.allocations) {
    latest = std::max(latest, allocation.created.value_or(Time()));
    if (allocation.status) latest = std::max(latest, allocation.status->as_of.value_or(Time()));
    first_start = std::min(first_start, allocation.spec.start.value_or(kNever));
  }
  if (latest != Time()) return latest;
  // The Scheduler takes the clock's zero for "unknown".
  return first_start != kNever ? first_start : Time(std::chrono::days(1));
}

SchedulerConfig ForSimulation(SchedulerConfig config) {
  config.autoscaling = config.explain_waits = config.save_balances = false;
  config.safety_net_period.reset();  // It would keep a simulation that is stuck from ending.
  return config;
}

template <typename Change>
void ChangePending(Pod& pod, Change change) {
  auto pending = std::make_shared<Pending>(*pod.pending);
  change(*pending);
  pod.pending = std::move(pending);
}

Job JobOf(const Snapshot::Waiting& waiting) {
  const Pending& pending = *waiting.pending;
  Job job{.pod = {.ref = waiting.ref,
                  .endless = pending.owner.kind == Owner::Kind::kReplicated,
                  .priority = waiting.requirements->priority,
                  .created = waiting.since,
                  .requirements = waiting.requirements,
                  .pending = waiting.pending},
          .guesses = waiting.guesses};
  if (!pending.group.key.empty()) {
    job.pod.member = std::make_shared<GroupMember>(
        GroupMember{pending.group, waiting.requirements->role(), pending.replaceable});
  }
  return job;
}

// What a PodReader would make of it.
Pod AsRunning(Pod pod, const std::string& node, const Grant& grant) {
  const Pending& pending = *pod.pending;
  if (pending.moves && !pod.member) pod.movable = std::make_shared<Pod>(pod);
  pod.node = node;
  pod.grant = grant;
  pod.started = grant.at;
  pod.deadline = pod.requirements->deadline;
  pod.disruption = pending.AsBound(*pod.requirements, grant);
  pod.disruption.returns = pod.disruption.started = pod.disruption.ready = true;
  pod.disruption.health = Health::kReady;
  pod.anti_affinity = AntiAffinityOf(*pod.requirements);
  return pod;
}

// As Candidate::duration, but a limit does not shorten the work.
std::optional<Duration> DeclaredBy(const Pod& pod) {
  return pod.grant->duration ? pod.grant->duration
                             : Least(pod.grant->limit, pod.requirements->deadline);
}

// What is known of the successor of a pod that was running: its size, and its work that is left.
Job SuccessorOf(const Snapshot::Running& victim, const SchedulerConfig& config, Time now) {
  const Pod& pod = victim.pod;
  const RequestOptions options{config.gpu_resource, std::nullopt, pod.grant->duration};
  PodRequirements requirements{.request = std::make_shared<Request>(PlainRequest(options)),
                               .source = FormatDuration(options.duration.value_or(Duration(0))),
                               .gpu_resource = config.gpu_resource,
                               .ns = pod.ref.ns,
                               .priority = pod.priority,
                               .preemptible = pod.disruption.preemptible};
  if (pod.anti_affinity) requirements.rules.Edit().anti_affinity = *pod.anti_affinity;
  requirements.sizing.container.requests = pod.requests;
  requirements.sizing.container.requests.Erase(kPods);
  const Pending pending{.annotated = true,
                        .group = pod.member ? pod.member->spec : GroupSpec(),
                        .labels = pod.disruption.labels,
                        .owner = {pod.endless ? Owner::Kind::kReplicated : Owner::Kind::kJob,
                                  pod.ref.uid, pod.ref.uid},
                        .checkpoint = pod.disruption.checkpoint,
                        .replaceable = true};

  Job job{{.ref = pod.ref, .priority = pod.priority, .member = pod.member}};
  job.pod.requirements = std::make_shared<PodRequirements>(std::move(requirements));
  job.pod.pending = std::make_shared<Pending>(pending);
  if (victim.end != kNever)
    job.run_time = victim.end - now + Unsaved(now - *pod.started, pending.checkpoint);
  return job;
}

Resources Sum(const Scheduler& scheduler, __int128 ResourceTotal::*part) {
  Resources sum;
  for (const ResourceTotal& total : scheduler.Totals()) {
    sum.Set(total.name, static_cast<Amount>(std::min<__int128>(total.*part, INT64_MAX)));
  }
  sum.Erase(kPods);
  return sum;
}

}  // namespace

Simulation::Simulation(const Cluster& cluster, SchedulerConfig config, Endings endings)
    : epoch_(EpochOf(cluster)),
      endings_policy_(endings),
      scheduler_(ForSimulation(std::move(config))),
      last_change_(epoch_) {
  scheduler_.SetTime(epoch_);
  Load(cluster, scheduler_);
  for (const ResourceClaim& claim : cluster.claims) {
    const auto shared = std::make_shared<ResourceClaim>(claim);
    for (const std::string& uid : claim.consumers) claims_.emplace(uid, shared);
  }
  for (const Pod& pod : cluster.pods) {
    const std::optional<Duration> duration = pod.grant ? pod.grant->duration : pod.duration;
    if (!duration || pod.phase != Pod::Phase::kLive || endings == Endings::kNone) continue;
    const Time start = pod.started.value_or(pod.created);
    const Time end = std::max((start == Time() ? epoch_ : start) + *duration, epoch_);
    running_[pod.ref.uid] = {.ending = endings_.emplace(end, pod.ref.uid)};
  }
  AdvanceTo(Duration(0));
}

Simulation::Simulation(const Snapshot& snapshot, SchedulerConfig config)
    : epoch_(snapshot.now),
      endings_policy_(Endings::kOnTime),
      scheduler_(ForSimulation(std::move(config))),
      last_change_(epoch_) {
  scheduler_.Resume(snapshot);
  for (const Snapshot::Running& running : snapshot.running) {
    const Pod& pod = running.pod;
    const auto ending =
        running.end != kNever ? endings_.emplace(running.end, pod.ref.uid) : endings_.end();
    running_[pod.ref.uid] = {.pod = pod.member ? std::make_unique<Pod>(pod) : nullptr,
                             .ending = ending,
                             .resumed = &running};
    if (pod.member) ++groups_[pod.member->spec.key].unfinished;
  }
  for (const Snapshot::Waiting& waiting : snapshot.waiting)
    waiting_[waiting.ref.uid] = {AddJob(JobOf(waiting))};
  AdvanceTo(Duration(0));
}

void Simulation::Submit(const Job& job, Pod pod) {
  fates_.push_back({&job});
  templates_.push_back(std::make_shared<Pod>(std::move(pod)));
  Create(fates_.size() - 1);
  Settle();
}

bool Simulation::WouldStart(const Pod& pod) {
  return scheduler_.Admit(pod, {.dry_run = true}).has_room;
}

bool Simulation::CouldEverRun(const Pod& pod) { return scheduler_.Judge(pod).refusal.empty(); }

void Simulation::Withdraw(size_t index) {
  const auto found = std::ranges::find(waiting_, index, [](auto& e) { return e.second.index; });
  if (found != waiting_.end()) GiveUp(std::string(found->first), Stage::kWithdrawn, "");
  Settle();
}

void Simulation::AdvanceTo(Duration time) {
  const Time target = epoch_ + time;
  for (Time next = Time::min(); next < target;) {
    next = std::min(
        {target, scheduler_.next_run(), endings_.empty() ? kNever : endings_.begin()->first});
    scheduler_.SetTime(next);
    do {
      // Pods that end together give their room back together.
      while (!endings_.empty() && endings_.begin()->first <= scheduler_.now()) {
        Finish(endings_.extract(endings_.begin()).mapped());
      }
      Settle();
    } while (next_ending() <= now());
  }
}

bool Simulation::Drain() {
  const auto is_job = [&](const auto& entry) {
    return running_.at(entry.second).index.has_value();
  };
  if (!endings_.empty() && (!waiting_.empty() || std::ranges::any_of(endings_, is_job))) {
    AdvanceTo(next_ending());
    return true;
  }
  if (waiting_.empty() || !AwaitsOnlyTime()) return false;
  AdvanceTo(scheduler_.next_run() - epoch_);
  return true;
}

bool Simulation::Step() {
  if (endings_.empty() || scheduler_.next_run() >= endings_.begin()->first) return Drain();
  AdvanceTo(std::max(scheduler_.next_run() - epoch_, now()));
  return true;
}

// Whether accrual, a shape's `after`, a timeout or a moved reservation can still change anything.
bool Simulation::AwaitsOnlyTime() const {
  const Duration idle = scheduler_.now() - last_change_;
  if (scheduler_.next_run() == kNever || idle > kMaxDuration) return false;
  return idle <= scheduler_.config().starvation_after ||
         scheduler_.Summary().next_deadline != kNever;
}

Duration Simulation::next_ending() const {
  return endings_.empty() ? Duration::max() : endings_.begin()->first - epoch_;
}

Snapshot Simulation::TakeSnapshot() {
  std::optional<Snapshot> snapshot;
  while (!snapshot) snapshot = scheduler_.TakeSnapshot();
  return std::move(*snapshot);
}

Resources Simulation::Capacity() const { return Sum(scheduler_, &ResourceTotal::capacity); }

Resources Simulation::Free() const { return Sum(scheduler_, &ResourceTotal::free); }

std::map<std::string, double> Simulation::Balances() const {
  std::map<std::string, double> balances;
  for (const BalanceView& view : scheduler_.Balances()) {
    if (!view.has_credits) continue;
    for (const std::string& ns : view.namespaces) balances[ns] = CreditsToDouble(view.balance);
  }
  return balances;
}

size_t Simulation::AddJob(Job job) {
  const Job& own = own_jobs_.emplace_back(std::move(job));
  templates_.emplace_back(std::shared_ptr<void>(), &own.pod);
  fates_.push_back({&own});
  return fates_.size() - 1;
}

// Most of a long queue never gets far enough to need a copy.
Pod& Simulation::PodOf(Unbound& unbound) const {
  if (!unbound.pod) unbound.pod = std::make_unique<Pod>(*templates_[unbound.index]);
  return *unbound.pod;
}

// The API server: asks the webhook, and stores the pod with what that wrote.
void Simulation::Create(size_t index) {
  Pod pod = *templates_[index];
  if (pod.pending->record) {  // It is from a Snapshot, and has been admitted before.
    ChangePending(pod, [](Pending& pending) {
      pending.record.reset();
      pending.condition = {};
    });
  }
  const std::string uid =
      fmt::format("{}-{}", own_jobs_.empty() ? "simulated" : "rehearsed", ++created_);
  last_change_ = scheduler_.now();
  const AdmissionResponse admission = scheduler_.Admit(pod, {uid});
  if (!admission.refusal.empty()) {
    fates_[index].stage = Stage::kRefused;
    fates_[index].why = admission.refusal;
    fates_[index].end = now();
    return;
  }
  pod.ref.uid = uid;
  pod.created = scheduler_.now();
  ChangePending(pod, [&](Pending& pending) {
    pending.record = admission.record;
    pending.gated = admission.gated;
  });
  scheduler_.SetPod(pod);
  waiting_[uid] = {index, std::make_unique<Pod>(std::move(pod))};
  if (!admission.gated) Offer(uid);
}

void Simulation::Settle() {
  for (bool acted = true; acted;) {
    for (const std::string& uid : std::exchange(filtered_, {})) Bind(uid);
    const std::vector<Action> actions = scheduler_.RunToRest();
    for (const Action& action : actions) Perform(action);
    acted = !actions.empty();
  }
}

void Simulation::Perform(const Action& action) {
  Dispatch(
      action,
      [&](const action::Ungate& ungate) {
        Pod& pod = PodOf(waiting_.at(ungate.pod.uid));
        ChangePending(pod, [&](Pending& pending) {
          if (pending.record) pending.record->applied = ungate.applied;
          pending.gated = false;
        });
        scheduler_.Changed(pod.ref.uid, ungate.id, Outcome::kDone);
        scheduler_.SetPod(pod);
        Offer(pod.ref.uid);
      },
      [&](const action::Replace& replace) {
        const size_t index = waiting_.extract(replace.pod.uid).mapped().index;
        scheduler_.Changed(replace.pod.uid, replace.id, Outcome::kDone);
        scheduler_.RemovePod(replace.pod.uid);
        ++fates_[index].replacements;
        Create(index);
      },
      [&](const action::Fail& fail) {
        scheduler_.Changed(fail.pod.uid, fail.id, Outcome::kDone);
        GiveUp(fail.pod.uid, Stage::kTimedOut, fail.message);
      },
      [&](const action::Resize& resize) { Resize(resize); },
      [&](const action::Evict& evict) { Evict(evict); },
      [&](const action::EndRun& end) { EndRun(end); },
      [&](const action::Wake& wake) { Offer(wake.pod.uid); },
      // A simulated cluster stores nothing, and its kube-scheduler never fails.
      Ignore<action::CallOff, action::ChangeClaim, action::Guard, action::SaveReservation,
             action::Nominate, action::Report, action::Notice, action::SaveAllocation,
             action::SaveUsage, action::DeleteUsage, action::Manage, action::ResumeBinds>(),
      kIgnoreNews);
}

// The Job controller. A job waits with one pod, since the rest come as soon as it has room.
void Simulation::Resize(const action::Resize& resize) {
  scheduler_.Resized(resize.group, resize.id, Outcome::kDone);
  const size_t index = waiting_.at(resize.pod.uid).index;
  for (int worker = 1; worker < resize.workers; ++worker) Create(index);
}

// The victims go at once, and their Jobs make them again.
void Simulation::Evict(const action::Evict& evict) {
  const bool allowed = endings_policy_ == Endings::kOnTime;
  scheduler_.Evicted(evict.id, allowed ? Outcome::kDone : Outcome::kRefused);
  if (!allowed) return;
  std::vector<size_t> jobs;
  for (const PodRef& victim : evict.pods) {
    scheduler_.RemovePod(victim.uid);
    ReleaseClaims(victim.uid);
    const auto entry = running_.extract(victim.uid);
    if (!entry) continue;
    const auto& [index, pod, ending, resumed] = entry.mapped();
    if (ending != endings_.end()) endings_.erase(ending);
    if (pod && pod->member) --groups_[pod->member->spec.key].unfinished;
    if (resumed != nullptr && resumed->pod.disruption.ours && resumed->pod.disruption.returns) {
      jobs.push_back(AddJob(SuccessorOf(*resumed, scheduler_.config(), scheduler_.now())));
    }
    if (!index || fates_[*index].stage != Stage::kRunning) continue;
    Interrupt(fates_[*index], *pod);
    if (fates_[*index].stage == Stage::kWaiting) jobs.push_back(*index);
  }
  std::ranges::sort(jobs);
  for (const size_t index : jobs) Create(index);
}

// Its Job is taken to fail with it.
void Simulation::EndRun(const action::EndRun& end) {
  const auto found = running_.find(end.pod.uid);
  if (found == running_.end()) return;
  const std::optional<size_t> index = found->second.index;
  if (found->second.ending != endings_.end()) endings_.erase(found->second.ending);
  Finish(end.pod.uid, /*succeeded=*/false);
  if (!index) return;
  Fate& fate = fates_[*index];
  fate.stage = Stage::kTimedOut;
  fate.why = end.message;
  fate.end = fate.runs.back().end = now();
  fate.runs.back().lost =
      Unsaved(now() - fate.runs.back().start, fate.job->pod.pending->checkpoint);
}

void Simulation::Interrupt(Fate& fate, const Pod& pod) const {
  Fate::Run& run = fate.runs.back();
  run.end = now();
  run.evicted = true;
  run.lost = Unsaved(run.end - run.start, pod.disruption.checkpoint);
  if (const std::optional<Duration> whole =
          fate.job->RunTime(pod.grant->shape, DeclaredBy(pod), pod.grant->speed)) {
    fate.left -= Seconds(run.end - run.start - run.lost) / Seconds(*whole);
  }
  const auto saved_work = [](const Fate::Run& it) { return it.lost < it.end - it.start; };
  const bool hopeless = fate.runs.size() >= kMostVainRuns &&
                        std::ranges::none_of(std::span(fate.runs).last(kMostVainRuns), saved_work);
  fate.stage = hopeless ? Stage::kTimedOut : Stage::kWaiting;
  fate.end = hopeless ? now() : Duration::max();
  if (hopeless) fate.why = fmt::format("evicted {} times without saving any work", kMostVainRuns);
}

// kube-scheduler, which always takes the node that prioritize puts first: the ticket's.
void Simulation::Offer(const std::string& uid) {
  const std::optional<TicketView> ticket = scheduler_.TicketOf(uid);
  if (!ticket) return;
  const std::array<std::string_view, 1> node = {ticket->node};
  if (scheduler_.Filter(PodOf(waiting_.at(uid)), node).verdicts[0] != Filtered::kPasses) return;
  waiting_.at(uid).node = node[0];
  filtered_.push_back(uid);
}

void Simulation::Bind(const std::string& uid) {
  const auto found = waiting_.find(uid);
  if (found == waiting_.end()) return;
  const BindDecision decision = scheduler_.Bind(uid, found->second.node);
  if (decision.kind == BindDecision::Kind::kWait) filtered_.push_back(uid);
  if (decision.kind != BindDecision::Kind::kBind) return;

  Pod pod = std::move(PodOf(found->second));
  const auto [index, moved, node] = std::move(waiting_.extract(found).mapped());
  const TicketView ticket = *scheduler_.TicketOf(uid);
  scheduler_.Bound(uid, Outcome::kDone);
  pod.requests = ticket.requests;
  pod = AsRunning(std::move(pod), node, decision.grant);
  scheduler_.SetPod(pod);
  Run(index, std::move(pod), ticket.rate);
}

// The kubelet.
void Simulation::Run(size_t index, Pod pod, Rate rate) {
  last_change_ = scheduler_.now();
  Fate& fate = fates_[index];
  const Grant& grant = *pod.grant;
  if (std::exchange(fate.stage, Stage::kRunning) != Stage::kRunning) {
    const std::optional<Duration> whole =
        fate.job->RunTime(grant.shape, DeclaredBy(pod), grant.speed);
    if (whole && endings_policy_ == Endings::kOnTime) {
      fate.end = now() + std::chrono::round<Duration>(*whole * fate.left);
    }
    fate.runs.push_back({grant.shape, pod.node, now(), fate.end});
    fate.runs.back().declared = DeclaredBy(pod).has_value();
  }
  Fate::Run& run = fate.runs.back();
  ++run.workers;
  run.held += grant.footprint.total;
  run.price += RateToDouble(rate);

  const std::string uid = pod.ref.uid;
  if (pod.member) ++groups_[pod.member->spec.key].unfinished;
  running_[uid] = {
      index, std::make_unique<Pod>(std::move(pod)),
      fate.end != Duration::max() ? endings_.emplace(epoch_ + fate.end, uid) : endings_.end()};
}

void Simulation::Finish(const std::string& uid, bool succeeded) {
  const auto [index, kept, ending, resumed] = std::move(running_.extract(uid).mapped());
  last_change_ = scheduler_.now();
  if (index) fates_[*index].stage = Stage::kFinished;
  ReleaseClaims(uid);
  if (!kept) return scheduler_.RemovePod(uid);
  Pod& pod = *kept;
  // Only a pod that has speeds is placed by what earlier ones took.
  const bool teaches = succeeded && pod.requirements && pod.requirements->request->has_speeds;
  if (teaches) {
    pod.finished = scheduler_.now();
    pod.run_time_key = pod.pending->run_time_key;
  }
  pod.phase = Pod::Phase::kSucceeded;
  if (teaches || pod.member) scheduler_.SetPod(pod);
  if (!pod.member) return scheduler_.RemovePod(uid);

  const auto group = groups_.find(pod.member->spec.key);
  group->second.succeeded.push_back(uid);
  if (--group->second.unfinished > 0) return;
  for (const std::string& member : group->second.succeeded) scheduler_.RemovePod(member);
  groups_.erase(group);
}

// The controller of ResourceClaims.
void Simulation::ReleaseClaims(const std::string& uid) {
  while (const auto entry = claims_.extract(uid)) {
    ResourceClaim& claim = *entry.mapped();
    std::erase(claim.consumers, uid);
    claim.consumers.empty() ? scheduler_.RemoveClaim(claim.ns, claim.name)
                            : scheduler_.SetClaim(claim);
  }
}

void Simulation::GiveUp(const std::string& uid, Stage stage, std::string why) {
  Fate& fate = fates_[waiting_.extract(uid).mapped().index];
  fate.stage = stage;
  fate.why = std::move(why);
  fate.end = now();
  scheduler_.RemovePod(uid);
}

}  // namespace orslot
