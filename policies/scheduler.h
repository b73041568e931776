// The one Scheduler, which the server, the command line and the simulator all drive.
//
// It is a state machine: events and the time go in, actions come out. One thread owns it. The
// owner's loop is:
//
//   scheduler.SetTime(now);
//   ... events and verbs ...
//   for (Action& action : scheduler.Run()) perform(action);
//   sleep until the next event, or scheduler.next_run()

#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <map>
#include "model/api/node.h"
#include "model/api/quota.h"
#include "policies/actions.h"
#include "policies/answers.h"
#include "policies/config.h"
#include "policies/snapshot.h"
#include "policies/views.h"

namespace orslot {

class Scheduler {
 public:
  // A follower only judges requests and gates pods. A new term takes a new Scheduler.
  enum class Role { kLeader, kFollower };

  explicit Scheduler(SchedulerConfig config, Role role = Role::kLeader);
  ~Scheduler();

  const SchedulerConfig& config() const;
  Time now() const;
  // An earlier time than the last is ignored.
  void SetTime(Time now);
  // Call once, when every list has loaded. Nothing is granted before.
  void Start();
  // In place of the lists and Start: goes on from another Scheduler's, which has pods waiting.
  void Resume(const Snapshot& snapshot);
  bool started() const;
  bool granting() const;

  // Does a slice of what is due, and returns what has come of that and of the calls since the last
  // Run. While more is due, next_run() is not after now().
  std::vector<Action> Run();
  // Runs until nothing more is due now. For an owner that keeps nobody waiting.
  std::vector<Action> RunToRest();
  Time next_run() const;
  // Adds a save of every balance, and of all usage, to the next Run's actions.
  void SaveBalances();

  // Events, from watches. All are idempotent.

  void SetNode(NodeSpec node);
  void RemoveNode(const std::string& name);
  void SetTopology(const std::string& node, std::vector<Resources> sockets);
  void SetDeviceClass(const DeviceClass& device_class);
  void RemoveDeviceClass(const std::string& name);
  void SetSlice(ResourceSlice slice);
  void RemoveSlice(const std::string& name);
  void SetTaintRule(DeviceTaintRule rule);
  void RemoveTaintRule(const std::string& name);
  void SetClaim(ResourceClaim claim);
  void RemoveClaim(const std::string& ns, const std::string& name);
  void SetVolumeClaim(PersistentVolumeClaim claim);
  void RemoveVolumeClaim(const std::string& ns, const std::string& name);
  void SetVolume(PersistentVolume volume);
  void RemoveVolume(const std::string& name);
  void SetStorageClass(StorageClass storage_class);
  void RemoveStorageClass(const std::string& name);
  // For a source that has none of those three kinds: any claim is taken to serve on any node.
  void IgnoreVolumes();
  void SetNamespace(const std::string& name, bool managed, Labels labels = {});
  void RemoveNamespace(const std::string& name);
  void SetQuota(Quota quota);
  void RemoveQuota(const std::string& ns, const std::string& name);
  void SetLimitRange(LimitRange range);
  void RemoveLimitRange(const std::string& ns, const std::string& name);
  void SetPdb(DisruptionBudget budget);
  void RemovePdb(const std::string& ns, const std::string& name);
  void SetAllocation(const Allocation& allocation);
  void RemoveAllocation(const std::string& name);
  void SetUsage(UsageRecord record);
  // From the record of runs, for guesses of durations.
  void Learn(std::span<const RunRecord> runs);
  void SetDirective(const Directive& directive);
  void RemoveDirective(Directive::Kind kind, const std::string& ns, const std::string& name);
  // What a PodGroup or a controller says of the group with this key, or no longer does.
  void Declare(const std::string& group, std::optional<Declaration> declared);
  void SetPod(const Pod& pod);
  void RemovePod(const std::string& uid);
  // Pods that are neither set nor named in a verb between these two have gone.
  void BeginPodList();
  void EndPodList();

  // The webhooks. `pod` needs its `requirements` and `pending`.

  // The pod must then show up, by SetPod or Filter, with the response's record.
  AdmissionResponse Admit(const Pod& pod, const Creation& creation);
  // Whether it could ever run, with all of its group.
  Judgement Judge(const Pod& pod);

  // The extender's verbs. All require granting().

  Filtered Filter(const Pod& pod, std::span<const std::string_view> nodes);
  // From 0 to 10 for each node.
  std::vector<int> Prioritize(const Pod& pod, std::span<const std::string_view> nodes);
  // For each candidate, whether its victims should be evicted for the pod.
  std::vector<bool> Preempt(const Pod& pod, std::span<const Victims> candidates);
  BindDecision Bind(const std::string& uid, const std::string& node);
  // Tells of a pod that kube-scheduler is about to bind.
  void Consider(const Pod& pod);

  // Answers to decisions and actions.

  // kFailed means that the Binding may yet turn out to have been written.
  void Bound(const std::string& uid, Outcome outcome);
  void Changed(const std::string& uid, ActionId action, Outcome outcome);
  void Resized(const std::string& group, ActionId action, Outcome outcome);
  void Evicted(ActionId action, Outcome outcome);
  // What the start estimator has found for the pod's workload.
  void Expect(const std::string& uid, ExpectedStart start);

  // For reading.

  bool IsManaged(const std::string& ns) const;
  bool IsOurs(const Pod& pod) const;
  QueueSummary Summary() const;
  WaitingView Waiting() const;
  // Each call copies a slice, and the last returns the whole. So each has one caller at a time.
  std::optional<QueueListing> List();
  std::optional<Snapshot> TakeSnapshot();
  // Grow when what those would return may have changed.
  uint64_t listing_version() const;
  uint64_t snapshot_version() const;
  // Those that hold room.
  std::vector<std::string> BusyNamespaces() const;
  RunningSlice Running(const std::string& ns, size_t left = SIZE_MAX) const;
  uint64_t running_version() const;
  std::optional<NodeView> NodeNamed(std::string_view name) const;
  NodesView Nodes() const;
  std::vector<ResourceTotal> Totals() const;
  // Of each Allocation.
  std::vector<BalanceView> Balances() const;
  // The namespaces that have a Statement, each with a number that grows as its usage is saved.
  std::map<std::string, uint64_t> Statements() const;
  Statement StatementOf(const std::string& ns) const;
  std::vector<UsageCount> UsageCounts() const;
  // Of a pod by its UID, or until it has been seen, by its record's id.
  std::optional<TicketView> TicketOf(const std::string& id) const;
  Diagnosis Diagnose(const Pod& pod);
  // What is wrong with its own bookkeeping, which should be nothing. Slow.
  std::vector<std::string> CheckInvariants() const;

 private:
  struct Parts;

  std::unique_ptr<Parts> parts_;
};

}  // namespace orslot
