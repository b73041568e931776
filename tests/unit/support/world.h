// A cluster in miniature around one Scheduler. Pods are JSON in a FakeApiServer, and pass through
// the server's own readers, patches and PodChanger. World plays the rest: a watch that lags,
// controllers, the quota, kubelets, and a kube-scheduler that looks at a pod again only when the
// real one would.

#pragma once

#include <atomic>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <random>
#include <set>
#include <string>

#include "policies/scheduler.h"
#include "tests/unit/support/disruption_controller.h"
#include "tests/unit/support/pods.h"

namespace orslot {

class World {
 public:
  // One pod's worth of a user's work. Its pod is made again whenever it goes, until one succeeds.
  struct Work {
    PodTemplate pod;
    std::string uid;      // Empty while it has no pod.
    std::string refusal;  // Why the last creation failed. It is tried again when anything ends.
    int replaced = 0;     // By orslot.
    int evicted = 0;
    bool done = false;
    bool surplus = false;  // Its Job has shrunk.
  };
  struct Object {
    Pod pod;
    std::string work;  // Empty for another scheduler's pod.
  };

  // Stands for what only kube-scheduler knows of. The term selects nobody, and yet such a pod is
  // kept from BindForeign's rivals.
  static constexpr const char* kShunsRivals =
      "{affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{}]}}}";

  explicit World(SchedulerConfig config = {}, uint64_t seed = 0);

  // What users and administrators do. Work goes by its template's name.

  void Submit(const PodTemplate& pod);
  // An Indexed Job of this many such pods, which are the work NAME-0, NAME-1 and so on.
  void SubmitJob(PodTemplate pod, int parallelism);
  // Asks the webhook and stores nothing, as a dry run or a creation that fails does.
  AdmissionResponse TryInVain(const PodTemplate& pod, bool dry_run);
  void Edit(const std::string& work, const std::string& request);
  void Merge(const std::string& work, const std::string& yaml);
  // Deletes the controller with the orphan policy. The garbage collector follows at a later step.
  void Orphan(const std::string& work);
  // Deletes its pod, which is then made again.
  void Delete(const std::string& work);
  void Cancel(const std::string& work);
  // Of a bound pod.
  void End(const std::string& uid);
  // As another scheduler would. Returns the UID, or "" if it lacks room or could race with our
  // bind.
  std::string BindForeign(const std::string& node, int cores, int gpus = 0, bool rival = false);
  void SetNode(const NodeSpec& node);
  // Gives it so many GPUs by Dynamic Resource Allocation, whenever it is there. Call it first.
  void SetDriver(const std::string& node, int gpus) { drivers_[node] = gpus; }
  // Its pods go too.
  void RemoveNode(const std::string& name);
  // Of the namespace's requests. Empty for none.
  void SetQuota(const std::string& ns, const Resources& hard);
  void SetAllocation(const std::string& ns, const std::optional<AllocationSpec>& spec);
  void Direct(Directive::Kind kind, const TopOwner& top_owner, const std::string& ns = "team");
  void Withdraw(Directive::Kind kind, const TopOwner& top_owner);
  void SetMinAvailable(const std::string& ns, int pods);
  // A volume that only this node can reach, and a claim of this name that is bound to it.
  void AddVolume(const std::string& ns, const std::string& name, const std::string& node);

  // What happens to orslot.

  // Forgets all that was in memory or under way. While it is down, evicted pods go on ending.
  void Restart(Duration down = {});
  void ListPods();

  // One part of the cluster takes one step. With `faults`, writes fail or lose their replies, binds
  // never come, and time jumps.
  void Step(bool faults);
  // Steps until all parts are idle, and so on for `time`.
  void RunFor(Duration time = {});
  // kube-scheduler's own slow retry.
  void RetryUnschedulable();
  // Called after each step in which anybody has done anything.
  std::function<void()> after_step;
  // Parts that a test has stopped.
  bool watch_stalled = false;
  bool binds_stalled = false;
  bool resizes_refused = false;
  int vain_tries = 0;  // So many more times, kube-scheduler finds no node for no good reason.
  bool pods_start = true;
  Duration grace_period{0};  // Of an evicted pod.
  // Called as orslot asks for it.
  std::function<void(const action::Evict&)> on_evict;

  int Draw(size_t below) { return static_cast<int>(random_() % below); }
  Time now() const { return now_; }
  Scheduler& scheduler() { return *scheduler_; }
  FakeApiServer& api() { return api_; }
  const std::map<std::string, Work>& works() const { return works_; }
  int parallelism(const std::string& job) const { return parallelism_.at(job); }
  const std::map<std::string, Object>& objects() const { return objects_; }  // By UID.
  const std::map<std::string, NodeSpec>& nodes() const { return nodes_; }
  const std::map<std::string, Resources>& quotas() const { return quotas_; }
  const std::map<std::string, Allocation>& allocations() const { return allocations_; }
  const std::map<std::pair<std::string, Month>, UsageRecord>& usage() const { return usage_; }
  const std::map<std::string, ResourceClaim>& claims() const { return claims_; }  // By name.
  bool HasDriver(const std::string& node) const { return drivers_.contains(node); }
  // What must never happen, and has.
  const std::vector<std::string>& offences() const { return offences_; }
  const std::vector<Action>& actions() const { return actions_; }
  // A line for each, which two runs can be compared by.
  std::string Transcript() const { return Words(actions_); }
  static std::string Words(std::span<const Action> actions);
  // The last of what the Scheduler has said, a line each, for a failed test.
  std::string LastWords() const;
  const Pod& PodOf(const std::string& work) const { return objects_.at(works_.at(work).uid).pod; }

  // By the API server's objects alone.

  // Negative where the node is overbooked. Each shared card is a resource, named by Card.
  Resources Free(const std::string& node) const;
  static std::string Card(int index) { return "card " + std::to_string(index); }
  Resources Requested(const std::string& ns) const;
  bool WithinQuota(const std::string& ns, const Resources& before, const Resources& after) const;

 private:
  using Write = std::function<bool(int attempt)>;  // Returns whether it is done.
  struct PendingWrite {
    std::string key;
    Write write;
    int attempt = 0;
  };

  bool idle() const;
  void Tick(Duration time, bool acted = true);
  void EndTerminating();
  void Perform(const Action& action);
  void Evict(const action::Evict& evict);
  void OnEviction(const Object& object);
  void PublishBudget(const std::string& ns);
  bool Resize(const std::string& job, int workers);
  void PublishJob(const std::string& job);
  void SyncJob(const std::string& job);
  void Deliver(std::string key, HttpRequest request);
  void Send(std::string key, Write write);
  void OnChange(const std::string& before, const std::string& after);
  std::optional<FakeApiServer::Fault> Intercept(const HttpRequest& request);
  void CheckDeletion(const Object& object);
  void PublishQuota(const std::string& ns);
  void RetryCreations();
  void Create(const std::string& name);

  // Dynamic Resource Allocation
  void PublishDevices(const std::string& node);
  void OnClaimChange(const std::string& before, const std::string& after);
  std::vector<std::string> FreeDevices(const std::string& node) const;
  bool ClaimFits(const Pod& pod, const std::string& node) const;
  void Allocate(const Pod& pod, const std::string& node);
  void Unreserve(const std::string& claim, bool deallocate);
  void CheckDevices(const Pod& pod);
  void ReleaseClaimOf(const std::string& uid, bool deleted);

  // kube-scheduler
  void Schedule(const Pod& pod);
  bool Feasible(const Pod& pod, const std::string& node,
                const std::vector<std::string>& without) const;
  void Preempt(const Pod& pod);
  void Bind(const PodRef& pod, const std::string& node);
  void GiveUp(const std::string& uid);

  const SchedulerConfig config_;
  std::mt19937_64 random_;
  Time now_ = ParseTime("2030-01-01");
  bool faults_ = false;
  int serial_ = 0;
  FakeApiServer api_;
  DisruptionController budgets_{api_};
  std::unique_ptr<Scheduler> scheduler_;

  std::map<std::string, Work> works_;
  std::map<std::string, int> parallelism_;  // By Job.
  std::map<std::string, Object> objects_;
  std::map<std::string, NodeSpec> nodes_;
  std::map<std::string, Resources> quotas_;
  std::map<std::string, Allocation> allocations_;
  std::map<std::pair<std::string, Month>, UsageRecord> usage_;
  std::map<std::pair<Directive::Kind, TopOwner>, Directive> directives_;
  std::map<std::string, int> drivers_;
  std::map<std::string, ResourceClaim> claims_;
  std::map<std::string, std::string> claim_of_;  // By its owner's UID.
  std::map<std::string, std::string>
      deleted_claims_;  // With their namespaces, since the last list.
  std::set<std::string> rivals_;
  std::vector<std::pair<PersistentVolumeClaim, PersistentVolume>> volumes_;
  std::map<ActionId, std::atomic<bool>> called_off_;
  std::string creating_;
  std::multimap<Time, PodRef> terminating_;

  std::deque<std::function<void()>> controllers_;
  std::deque<std::function<void()>> watch_;
  std::deque<PendingWrite> writes_;
  std::set<std::string> active_;                // kube-scheduler's active queue, by UID.
  std::map<std::string, std::string> assumed_;  // The node of each pod that it is binding.
  std::set<std::string> to_bind_;               // Of those, the ones for which it is yet to call.
  std::map<std::string, Time> parked_;          // And those whose call is open, with its end.

  std::vector<std::string> offences_;
  std::vector<Action> actions_;
};

}  // namespace orslot
