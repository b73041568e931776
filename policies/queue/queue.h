// The pods that are ours and not yet bound, in their workloads, with the indexes, timers and counts
// over them. It keeps order, and decides nothing.
//
// Each method that changes a pod derives all of that afresh, so no caller has anything to refresh.
// A pointer to a pod is good until it is removed. Keep its serial for longer.

#pragma once

#include <map>
#include <set>
#include <string>
#include <tuple>
#include <unordered_map>
#include <utility>
#include <vector>

#include "policies/queue/classes.h"
#include "policies/queue/directives.h"

namespace orslot {

class Queue {
 public:
  explicit Queue(ClusterState& cluster) : cluster_(cluster) {}
  Queue(const Queue&) = delete;
  Queue& operator=(const Queue&) = delete;

  // Changing pods.

  QueuedPod& Add(Observation observed, Attempts attempts, PodState state);
  // Returns its ticket, as Move does.
  TicketPtr Remove(QueuedPod& pod);
  // The transition function. The pod's ticket goes along, unless `next` has its own or can have
  // none: then it is returned, and ends when the caller drops it. Throws std::logic_error, and
  // changes nothing, for a move that MayMove forbids or that would leave a state without its
  // ticket.
  TicketPtr Move(QueuedPod& pod, PodState next);
  // Puts another ticket, or none, in a state that allows that.
  void SetTicket(QueuedPod& pod, TicketPtr ticket);
  // Requires that both have one, and that neither is being bound.
  void SwapTickets(QueuedPod& a, QueuedPod& b);
  // Returns what had been observed.
  Observation Observe(QueuedPod& pod, Observation observed);
  template <typename Edit>
  void Learn(QueuedPod& pod, Edit edit) {
    edit(pod.attempts_);
    Refile(pod);
  }
  template <typename Edit>
  void Tell(QueuedPod& pod, Edit edit) {
    edit(pod.reported_);
    SetCounts(pod, pod.filed_.quota_usage, pod.WaitsFor());
  }
  // Brings its Marks and its Category up to date. Returns whether they have changed.
  bool Remark(QueuedPod& pod);
  // The next pod that is added gets this serial, which must be no lower than next_serial().
  void SkipTo(PodSerial serial) { next_serial_ = serial; }

  // Changing what pods share.

  // A member or a successor has come, so more may follow.
  void NoteArrival(QueuedPod& pod);
  // Requires that it has an owner.
  void PauseReplacements(QueuedPod& pod, Duration pause);
  void NoteStart(QueuedPod& pod);

  // Changing groups.

  // For a bound pod of the group.
  void SetStarted(const std::string& group, const Roster::Member& member);
  void ForgetStarted(const std::string& uid);
  // As Roster::Supersede.
  void Supersede(const Workload& group, int64_t incarnation);
  // Call once the pods have been listed for the first time.
  void PresumeAbsentSucceeded();
  // For the group with this key, or each of its replicas, whether or not it exists yet.
  void Declare(const std::string& key, std::optional<Declaration> declared);
  template <typename Edit>
  void Amend(const Workload& group, Edit edit) {
    Workload& own = workloads_.at(group.id());
    edit(own.EditCircumstances());
    AfterChange(own, true);
  }

  // Finding. Each gives null if there is none.

  QueuedPod* Find(PodSerial serial);
  QueuedPod* FindPod(const std::string& uid) const;
  // By its record's id, until it has been seen.
  QueuedPod* FindAdmission(const std::string& id) const;
  // The newest that has this name, or has been admitted under it.
  QueuedPod* FindNamed(const std::string& ns, const std::string& name) const;
  // The oldest that is Expected under this Vacancy::key, or with `filled`, Admitted under it.
  QueuedPod* FindVacancy(const std::string& key, bool filled = false) const;
  const Workload* FindGroup(const std::string& key) const;
  // For a walk that pauses: the one after `id`, which need not exist. An empty id is before all.
  const Workload* WorkloadAfter(const Workload::Id& id) const;
  bool HasPodsOf(const std::string& owner) const { return owners_.contains(owner); }
  // What a group with this key would be without members.
  Workload::Circumstances CircumstancesOf(const std::string& key) const;

  // What has happened, for those who act on it.

  // The next pod whose timer has passed. It comes again until its cause has been dealt with.
  QueuedPod* NextDue();
  Time next_timer() const { return timers_.empty() ? kNever : timers_.begin()->first.first; }
  // The next workload, of groups and those with a ticket, whose tally or size has changed since it
  // was last taken.
  const Workload* TakeChanged();
  bool has_changed() const { return !changed_.empty(); }
  // The pods that have come to wait, or to wait in another way, since the last call.
  std::set<PodSerial> TakeUntold() { return std::exchange(untold_, {}); }
  // Grows when a pod does so, or stops.
  uint64_t version() const { return version_; }

  // Reading.

  PodSerial next_serial() const { return next_serial_; }
  const std::unordered_map<PodSerial, QueuedPod>& pods() const { return pods_; }
  const std::map<Workload::Id, Workload>& workloads() const { return workloads_; }
  Directives& directives() { return directives_; }
  const Directives& directives() const { return directives_; }
  const Classes& classes() const { return classes_; }
  Waitlist& waitlist() { return waitlist_; }
  const Waitlist& waitlist() const { return waitlist_; }
  const QueuedPods& with_refusals() const { return with_refusals_; }
  // Of those, the ones that any bound pod's coming or going earns a retry.
  const QueuedPods& awaiting_pods() const { return awaiting_pods_; }

  // The groups that are Workload::gathering, by namespace.
  const std::map<std::string, std::set<Workload::Id>>& gathering() const { return gathering_; }
  // Over all workloads.
  const Tally& tally() const { return tally_; }
  // By namespace and QueuedPod::WaitsFor.
  const std::map<std::pair<std::string, WaitReason>, int>& waiting() const { return waiting_; }
  // Those that are QueuedPod::IsExposed.
  const QueuedPods& exposed() const { return exposed_; }

 private:
  bool Mark(QueuedPod& pod);
  void SetNames(QueuedPod& pod, bool filed);
  void SetStateNames(QueuedPod& pod, bool filed);
  void Refile(QueuedPod& pod);
  void SetOwner(QueuedPod& pod, const std::string& owner);
  void SetMembership(QueuedPod& pod, const std::optional<Membership>& membership);
  void SetTimer(QueuedPod& pod, Time when);
  void SetCounts(QueuedPod& pod, Resources usage, std::optional<WaitReason> reason);
  Workload& WorkloadWith(const Workload::Id& id);
  void AfterChange(Workload& workload, bool bears_on_plan);
  void SetGathering(const Workload& group);

  ClusterState& cluster_;
  PodSerial next_serial_ = 1;
  std::unordered_map<PodSerial, QueuedPod> pods_;
  std::map<Workload::Id, Workload> workloads_;
  std::unordered_map<std::string, Siblings> owners_;
  std::unordered_map<std::string, Declaration> declarations_;
  Directives directives_;
  Waitlist waitlist_{cluster_};
  Classes classes_{cluster_, waitlist_};

  std::unordered_map<std::string, QueuedPod*> by_uid_;
  std::unordered_map<std::string, QueuedPod*> by_admission_;
  std::map<std::tuple<std::string, std::string, PodSerial>, QueuedPod*> by_name_;
  std::map<std::tuple<std::string, bool, PodSerial>, QueuedPod*> by_vacancy_;
  std::unordered_map<std::string, Workload*> started_;  // By UID.
  std::map<std::pair<Time, PodSerial>, QueuedPod*> timers_;
  QueuedPods with_refusals_;
  QueuedPods awaiting_pods_;

  QueuedPods exposed_;

  std::map<std::string, std::set<Workload::Id>> gathering_;
  std::unordered_map<const Workload*, std::string> gathers_in_;
  std::set<Workload::Id> changed_;
  std::set<PodSerial> untold_;
  uint64_t version_ = 0;
  Tally tally_;
  std::map<std::pair<std::string, WaitReason>, int> waiting_;
};

}  // namespace orslot
