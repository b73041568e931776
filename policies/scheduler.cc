#include "policies/scheduler.h"

#include <algorithm>

#include "policies/inspect/invariants.h"
#include "policies/inspect/viewer.h"
#include "policies/snapshot/resume.h"
#include "policies/snapshot/take.h"
#include "policies/state/accounting/ledger.h"
#include "policies/verbs/verbs.h"

namespace orslot {
namespace {

// Does a slice of `work`, which `begin` makes if none is under way.
template <typename Result, typename Begin>
std::optional<Result> Continue(std::optional<Task<Result>>& work, const ClusterState& cluster,
                               Begin begin) {
  if (!work) work.emplace(begin());
  if (work->Run(StepBudget(cluster.clock()))) return std::nullopt;
  std::optional<Result> result = std::move(work->result());
  work.reset();
  return result;
}

}  // namespace

struct Scheduler::Parts : Core {
  Parts(SchedulerConfig given, Role in_role) : Core(std::move(given)), role(in_role) {}

  const Role role;
  bool started = false;
  Lifecycle lifecycle{*this};
  Cycle cycle{*this, lifecycle};
  const VerbContext verbs{cluster, requests, bound, claims, queue, lifecycle, cycle, outbox};
  std::optional<Task<QueueListing>> listing;
  std::optional<Task<Snapshot>> snapshot;
};

Scheduler::Scheduler(SchedulerConfig config, Role role)
    : parts_(std::make_unique<Parts>(std::move(config), role)) {}

Scheduler::~Scheduler() = default;

const SchedulerConfig& Scheduler::config() const { return parts_->config; }
Time Scheduler::now() const { return parts_->clock.now(); }
void Scheduler::SetTime(Time now) {
  parts_->clock.Set(now);
  parts_->cluster.FollowClock();
}
bool Scheduler::started() const { return parts_->started; }
bool Scheduler::granting() const { return parts_->started && parts_->role == Role::kLeader; }

void Scheduler::Start() {
  parts_->started = true;
  // Admissions during the lists have moved accounts past the time that the replay begins from.
  parts_->ledger.Reload();
  parts_->lifecycle.devices.Settle();
  parts_->usage.Start();
  parts_->bound.StartMeters();
  parts_->queue.PresumeAbsentSucceeded();
  if (!granting()) return;
  parts_->lifecycle.lost_members.Start();
  parts_->cycle.Start();
  parts_->cycle.Restore();
}

void Scheduler::Resume(const Snapshot& snapshot) {
  ResumeObjects(snapshot, parts_->verbs, parts_->ledger);
  parts_->started = true;
  parts_->bound.StartMeters();
  ResumeMemory(snapshot, parts_->verbs, parts_->bound);
  parts_->queue.PresumeAbsentSucceeded();
  parts_->lifecycle.lost_members.Start();
  parts_->cycle.Start();
}

std::vector<Action> Scheduler::Run() {
  if (!granting()) {
    if (started()) parts_->lifecycle.devices.Settle();
    if (parts_->role == Role::kFollower) parts_->outbox.Take();
    return {};
  }
  parts_->cycle.Run();
  parts_->ledger.Run();
  parts_->usage.Run();
  return parts_->outbox.Take();
}

std::vector<Action> Scheduler::RunToRest() {
  std::vector<Action> actions = Run();
  while (next_run() <= now()) std::ranges::move(Run(), std::back_inserter(actions));
  return actions;
}

Time Scheduler::next_run() const {
  if (started() && parts_->claims.has_changes()) return now();
  if (!granting()) return kNever;
  if (!parts_->outbox.empty()) return now();
  return std::min({parts_->cycle.next_run(), parts_->ledger.next_run(), parts_->usage.next_run()});
}

void Scheduler::SaveBalances() {
  if (!granting()) return;
  parts_->ledger.SaveAll();
  parts_->usage.SaveAll();
}

void Scheduler::SetNode(NodeSpec node) {
  const NodeId id = parts_->cluster.Mention(node.name);
  const std::vector<std::string>& known = parts_->cluster.graph().node(id).spec.problems;
  for (const std::string& problem : node.problems) {
    if (std::ranges::find(known, problem) != known.end()) continue;
    parts_->outbox.Emit(
        action::Notice{"Node", {"", node.name}, true, "InvalidNodeSetting", problem});
  }
  parts_->claims.inventory().NoteNode(node.name, /*present=*/true);
  if (!parts_->cluster.SetNode(std::move(node))) return;
  parts_->bound.Reprice(id);
  parts_->lifecycle.rejections.NoteEdit(id);
  parts_->lifecycle.relocation.RecheckNode(id);
  parts_->ledger.SaveSoon();
}

void Scheduler::RemoveNode(const std::string& name) {
  const std::optional<NodeId> id = parts_->cluster.graph().Find(name);
  if (!id) return;
  parts_->claims.inventory().NoteNode(name, /*present=*/false);
  parts_->cluster.RemoveNode(*id);
  parts_->lifecycle.rejections.ForgetNode(*id);
  parts_->lifecycle.relocation.RecheckNode(*id);
  parts_->ledger.SaveSoon();
}

void Scheduler::SetTopology(const std::string& node, std::vector<Resources> sockets) {
  parts_->cluster.SetTopology(node, std::move(sockets));
  if (const auto id = parts_->cluster.graph().Find(node))
    parts_->lifecycle.relocation.RecheckNode(*id);
}

void Scheduler::SetDeviceClass(const DeviceClass& device_class) {
  if (!parts_->claims.inventory().SetClass(device_class)) return;
  parts_->outbox.Emit(action::Notice{
      "DeviceClass",
      {"", device_class.name, device_class.uid},
      true,
      "UnreadSelector",
      "orslot reads only equalities joined by &&, and may miscount this class's devices. Give its "
      "`driver` and `attributes` under deviceClasses in the configuration. The selector: " +
          device_class.unread,
      "resource.k8s.io/v1"});
}

void Scheduler::RemoveDeviceClass(const std::string& name) {
  parts_->claims.inventory().RemoveClass(name);
}

void Scheduler::SetSlice(ResourceSlice slice) {
  parts_->claims.inventory().SetSlice(std::move(slice));
}
void Scheduler::SetTaintRule(DeviceTaintRule rule) {
  parts_->claims.inventory().SetTaintRule(std::move(rule));
}
void Scheduler::RemoveTaintRule(const std::string& name) {
  parts_->claims.inventory().RemoveTaintRule(name);
}
void Scheduler::RemoveSlice(const std::string& name) {
  parts_->claims.inventory().RemoveSlice(name);
}
void Scheduler::SetClaim(ResourceClaim claim) { parts_->claims.Set(std::move(claim), now()); }

void Scheduler::RemoveClaim(const std::string& ns, const std::string& name) {
  parts_->claims.Remove({ns, name});
}

void Scheduler::SetVolumeClaim(PersistentVolumeClaim claim) {
  parts_->volumes.Set(std::move(claim));
}
void Scheduler::RemoveVolumeClaim(const std::string& ns, const std::string& name) {
  parts_->volumes.RemoveClaim(ns, name);
}
void Scheduler::SetVolume(PersistentVolume volume) { parts_->volumes.Set(std::move(volume)); }
void Scheduler::RemoveVolume(const std::string& name) { parts_->volumes.RemoveVolume(name); }
void Scheduler::SetStorageClass(StorageClass storage_class) {
  parts_->volumes.Set(std::move(storage_class));
}
void Scheduler::RemoveStorageClass(const std::string& name) { parts_->volumes.RemoveClass(name); }

void Scheduler::IgnoreVolumes() { parts_->volumes.Ignore(); }

void Scheduler::SetNamespace(const std::string& name, bool managed, Labels labels) {
  labels["kubernetes.io/metadata.name"] = name;  // A file may leave it out.
  parts_->cluster.SetNamespaceLabels(name, LabelDigests(labels));
  parts_->cluster.SetNamespace(name, /*exists=*/true, managed);
  if (!managed) parts_->ledger.SaveSoon();
}

void Scheduler::RemoveNamespace(const std::string& name) {
  parts_->cluster.SetNamespace(name, /*exists=*/false, /*managed=*/false);
  if (started()) parts_->cluster.ForgetUnusedTenants();
}

void Scheduler::SetQuota(Quota quota) { parts_->cluster.SetQuota(std::move(quota)); }

void Scheduler::RemoveQuota(const std::string& ns, const std::string& name) {
  parts_->cluster.RemoveQuota(ns, name);
}

void Scheduler::SetLimitRange(LimitRange range) { parts_->cluster.SetLimitRange(std::move(range)); }

void Scheduler::RemoveLimitRange(const std::string& ns, const std::string& name) {
  parts_->cluster.RemoveLimitRange(ns, name);
}

void Scheduler::SetPdb(DisruptionBudget budget) { parts_->cluster.SetPdb(std::move(budget)); }

void Scheduler::RemovePdb(const std::string& ns, const std::string& name) {
  parts_->cluster.RemovePdb(ns, name);
}

void Scheduler::SetAllocation(const Allocation& allocation) {
  if (parts_->ledger.Set(allocation, /*reload=*/!granting())) parts_->usage.FollowAllocations();
}

void Scheduler::RemoveAllocation(const std::string& name) {
  parts_->ledger.Remove(name);
  parts_->usage.FollowAllocations();
}

void Scheduler::SetUsage(UsageRecord record) { parts_->usage.Load(std::move(record)); }

void Scheduler::Learn(std::span<const RunRecord> runs) {
  for (const RunRecord& run : runs) parts_->bound.Learn(run);
}

void Scheduler::SetDirective(const Directive& directive) {
  parts_->queue.directives().Set(directive);
}

void Scheduler::RemoveDirective(Directive::Kind kind, const std::string& ns,
                                const std::string& name) {
  parts_->queue.directives().Remove(kind, ns, name);
}

void Scheduler::Declare(const std::string& group, std::optional<Declaration> declared) {
  parts_->queue.Declare(group, std::move(declared));
}

void Scheduler::SetPod(const Pod& pod) {
  if (!pod.node.empty()) {
    parts_->lifecycle.observer.SetBound(pod);
  } else if (pod.phase != Pod::Phase::kLive || pod.deleting) {
    RemovePod(pod.ref.uid);
  } else if (parts_->role == Role::kLeader) {
    parts_->lifecycle.observer.SetWaiting(pod);
  }
}

void Scheduler::RemovePod(const std::string& uid) { parts_->lifecycle.observer.Remove(uid); }
void Scheduler::BeginPodList() { parts_->lifecycle.observer.BeginList(); }
void Scheduler::EndPodList() { parts_->lifecycle.observer.EndList(); }

AdmissionResponse Scheduler::Admit(const Pod& pod, const Creation& creation) {
  using verb::Authority;
  const Authority authority =
      granting() ? Authority::kGrants : (started() ? Authority::kJudges : Authority::kGates);
  return verb::Admit(parts_->verbs, pod, creation, authority);
}

Judgement Scheduler::Judge(const Pod& pod) {
  if (!started()) return {};
  parts_->lifecycle.devices.Settle();
  const Pending& pending = *pod.pending;
  const orslot::Role alike{{parts_->lifecycle.observer.Preview(pod).prepared},
                           std::min(pending.alike, pending.group.workers)};
  return verb::Judge(parts_->verbs, {{alike}, pending.group}, pending);
}

Filtered Scheduler::Filter(const Pod& pod, std::span<const std::string_view> nodes) {
  return verb::Filter(parts_->verbs, pod, nodes);
}

std::vector<int> Scheduler::Prioritize(const Pod& pod, std::span<const std::string_view> nodes) {
  return verb::Prioritize(parts_->verbs, pod, nodes);
}

std::vector<bool> Scheduler::Preempt(const Pod& pod, std::span<const Victims> candidates) {
  return verb::Preempt(parts_->verbs, pod, candidates);
}

BindDecision Scheduler::Bind(const std::string& uid, const std::string& node) {
  return verb::Bind(parts_->verbs, uid, node);
}

void Scheduler::Consider(const Pod& pod) {
  if (pod.node.empty()) {
    parts_->verbs.Attend(pod);
  } else {
    SetPod(pod);
  }
}

void Scheduler::Bound(const std::string& uid, Outcome outcome) {
  verb::Bound(parts_->verbs, uid, outcome);
}

void Scheduler::Changed(const std::string& uid, ActionId action, Outcome outcome) {
  QueuedPod* const pod = parts_->queue.FindPod(uid);
  if (pod != nullptr) parts_->lifecycle.reconciler.OnChanged(*pod, action, outcome);
}

void Scheduler::Resized(const std::string& group, ActionId action, Outcome outcome) {
  parts_->lifecycle.coscheduler.OnResized(group, action, outcome);
}

void Scheduler::Evicted(ActionId action, Outcome outcome) {
  parts_->lifecycle.evictions.OnAnswer(action, outcome);
}

void Scheduler::Expect(const std::string& uid, ExpectedStart start) {
  if (const QueuedPod* pod = parts_->queue.FindPod(uid))
    parts_->cycle.reporter().Expect(*pod, start);
}

bool Scheduler::IsManaged(const std::string& ns) const {
  return parts_->lifecycle.observer.IsManaged(ns);
}

bool Scheduler::IsOurs(const Pod& pod) const { return parts_->lifecycle.observer.IsOurs(pod); }
QueueSummary Scheduler::Summary() const { return view::Summary(parts_->cluster, parts_->queue); }
WaitingView Scheduler::Waiting() const { return view::Waiting(parts_->cluster, parts_->queue); }

std::optional<QueueListing> Scheduler::List() {
  return Continue(parts_->listing, parts_->cluster, [&] {
    return view::List(parts_->cluster, parts_->queue, parts_->cycle.reporter());
  });
}

std::optional<Snapshot> Scheduler::TakeSnapshot() {
  return Continue(parts_->snapshot, parts_->cluster,
                  [&] { return orslot::TakeSnapshot(parts_->verbs); });
}

uint64_t Scheduler::listing_version() const {
  return parts_->queue.version() + parts_->cycle.reporter().version();
}

uint64_t Scheduler::snapshot_version() const {
  return parts_->queue.version() + parts_->cluster.version() + parts_->bound.run_times().version();
}

std::vector<std::string> Scheduler::BusyNamespaces() const {
  std::vector<std::string> names;
  for (const auto& [ns, tenant] : parts_->cluster.tenants()) {
    if (!tenant->bookings().empty()) names.push_back(ns);
  }
  return names;
}

RunningSlice Scheduler::Running(const std::string& ns, size_t left) const {
  return view::Running(parts_->cluster, ns, left);
}

uint64_t Scheduler::running_version() const {
  return parts_->cluster.version() + parts_->bound.version();
}

std::optional<NodeView> Scheduler::NodeNamed(std::string_view name) const {
  return view::NodeNamed(parts_->cluster, parts_->queue, name);
}

NodesView Scheduler::Nodes() const { return view::Nodes(parts_->cluster); }
std::vector<ResourceTotal> Scheduler::Totals() const { return view::Totals(parts_->cluster); }
std::vector<BalanceView> Scheduler::Balances() const { return view::Balances(parts_->cluster); }

std::map<std::string, uint64_t> Scheduler::Statements() const {
  std::map<std::string, uint64_t> revisions = parts_->usage.Revisions();
  std::map<std::string, uint64_t> statements;
  for (const auto& [ns, tenant] : parts_->cluster.tenants()) {
    if (tenant->exists() && (tenant->allocation() != nullptr || revisions.contains(ns))) {
      statements.emplace_hint(statements.end(), ns, revisions[ns]);
    }
  }
  return statements;
}

Statement Scheduler::StatementOf(const std::string& ns) const {
  return view::StatementOf(parts_->cluster, parts_->usage, ns);
}

std::vector<UsageCount> Scheduler::UsageCounts() const { return parts_->usage.Counters(); }

std::optional<TicketView> Scheduler::TicketOf(const std::string& id) const {
  return view::TicketOf(parts_->queue, id);
}

Diagnosis Scheduler::Diagnose(const Pod& pod) {
  return view::Diagnose(parts_->cluster, parts_->lifecycle.observer.Preview(pod));
}

std::vector<std::string> Scheduler::CheckInvariants() const {
  return BrokenInvariants(parts_->cluster, parts_->queue, granting() && parts_->cycle.settled());
}

}  // namespace orslot
