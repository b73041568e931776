// The production Scheduler in a simulated cluster. Simulation plays everybody around it (the API
// server, the Job controller, kube-scheduler and the kubelets), who all answer at once and never
// fail. It decides nothing itself. No node is added.

#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include <deque>
#include "policies/scheduler.h"
#include "simulator/fate.h"

namespace orslot {

class Simulation {
 public:
  // Whether jobs end, or are evicted. The cluster's own pods end only if they declare a duration,
  // and do not come back after an eviction.
  enum class Endings { kOnTime, kNone };

  Simulation(const Cluster& cluster, SchedulerConfig config, Endings endings = Endings::kOnTime);
  // Goes on from there. The first fates() are those of its waiting pods. Its running ones do come
  // back after an eviction, asking for just what they had. `snapshot` must outlive the Simulation.
  Simulation(const Snapshot& snapshot, SchedulerConfig config);

  // Creates `pod`, which is the job's own or a rewritten one, now. `job` must outlive the
  // Simulation. The result is the last of fates().
  void Submit(const Job& job, Pod pod);
  // Neither changes anything.
  bool WouldStart(const Pod& pod);
  bool CouldEverRun(const Pod& pod);
  // Deletes a waiting job.
  void Withdraw(size_t index);

  // Runs all that is due up to and at `time`.
  void AdvanceTo(Duration time);
  // As Drain, but no further than the next thing that is due, for a caller that may give up.
  bool Step();
  // Runs until nothing more can end or start, a step at each call. False when that is so.
  bool Drain();
  // When the next pod ends; Duration::max() if none will.
  Duration next_ending() const;

  Duration now() const { return scheduler_.now() - epoch_; }
  const std::vector<Fate>& fates() const { return fates_; }  // In order of submission.
  size_t waiting() const { return waiting_.size(); }
  NodesView Nodes() const { return scheduler_.Nodes(); }
  Snapshot TakeSnapshot();
  Time epoch() const { return epoch_; }
  Resources Capacity() const;
  Resources Free() const;
  // Of each namespace whose team has a budget, in credits.
  std::map<std::string, double> Balances() const;

 private:
  struct Unbound {
    size_t index = 0;
    std::unique_ptr<Pod> pod;  // Null while it is as its template: see PodOf.
    std::string node;          // Once it has passed filter.
  };
  using Timetable = std::multimap<Time, std::string>;  // Of UIDs.
  struct Running {
    std::optional<size_t> index;  // Empty for one of the cluster's own pods.
    std::unique_ptr<Pod> pod;     // Null if it has no `index`, and is in no group.
    Timetable::iterator ending;
    const Snapshot::Running* resumed = nullptr;
  };
  // A member that has succeeded counts for its group for as long as its pod exists.
  struct Group {
    int unfinished = 0;  // Of those that have started.
    std::vector<std::string> succeeded;
  };

  size_t AddJob(Job job);
  Pod& PodOf(Unbound& unbound) const;
  void Create(size_t index);
  void Settle();
  void Perform(const Action& action);
  void Resize(const action::Resize& resize);
  void Evict(const action::Evict& evict);
  void Interrupt(Fate& fate, const Pod& pod) const;
  void Offer(const std::string& uid);
  void Bind(const std::string& uid);
  void Run(size_t index, Pod pod, Rate rate);
  void EndRun(const action::EndRun& end);
  void Finish(const std::string& uid, bool succeeded = true);
  void ReleaseClaims(const std::string& uid);
  void GiveUp(const std::string& uid, Fate::Stage stage, std::string why);
  bool AwaitsOnlyTime() const;

  const Time epoch_;
  const Endings endings_policy_;
  Scheduler scheduler_;
  std::deque<Job> own_jobs_;  // Those that a Snapshot has brought.
  std::vector<Fate> fates_;
  std::vector<std::shared_ptr<const Pod>> templates_;  // Of the same jobs.
  std::map<std::string, Unbound> waiting_;             // By UID.
  std::vector<std::string> filtered_;                  // Passed filter, and not yet bound.
  std::map<std::string, Running> running_;
  std::map<std::string, Group> groups_;  // By key.
  // Those of the cluster's own pods, by UID. A job's devices are counted by its grant.
  std::multimap<std::string, std::shared_ptr<ResourceClaim>> claims_;
  Timetable endings_;
  uint64_t created_ = 0;
  Time last_change_;
};

}  // namespace orslot
