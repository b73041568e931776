// The bound pods, whoever bound them: what each holds, and what it is charged.

#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "policies/state/accounting/usage_ledger.h"
#include "policies/state/cluster_state.h"
#include "policies/state/devices/claims.h"
#include "policies/state/outbox.h"
#include "policies/state/run_limits.h"
#include "policies/state/run_times.h"

namespace orslot {

class BoundPods {
 public:
  BoundPods(ClusterState& cluster, UsageLedger& usage, Outbox& outbox)
      : cluster_(cluster), usage_(usage), outbox_(outbox) {}

  // Takes the latest of a bound pod. Returns its node if it holds more there than before. A pod
  // that is first seen after its end is not charged, since it may have been already.
  std::optional<NodeId> Set(const Pod& pod);
  // What the pod's claims have been allocated, in place of what its grant foresaw. Returns as Set.
  std::optional<NodeId> SetDevices(const std::string& uid, PaidDevices devices);
  void Remove(const std::string& uid);
  // The node's labels, and so perhaps its prices or its GPU model, have changed.
  void Reprice(NodeId node);

  void BeginList() { ++listing_; }
  // The UIDs of those that have not been set since BeginList.
  std::vector<std::string> Unlisted() const;

  // Call once all lists have loaded. Charges for the time since each balance was saved.
  void StartMeters();

  // Charges those of ours that have not started within `startGrace`, writes off those that
  // outstay their grace period, and ends those whose time is up.
  void Run();
  Time next_run() const {
    return std::min({unstarted_.empty() ? kNever : unstarted_.begin()->first,
                     terminating_.empty() ? kNever : terminating_.begin()->first,
                     limits_.next_run()});
  }
  // The UIDs of those of ours that have not started within `startTimeout`, and of any that have the
  // mark of an eviction.
  const std::set<std::string_view>& overdue() const { return overdue_; }
  const std::set<std::string_view>& marked() const { return marked_; }
  // By UID, with their Pod::movable.
  const std::map<std::string_view, std::shared_ptr<const Pod>>& movable() const { return movable_; }

  // Both require that it has a booking. Its eviction has been asked for, or has been refused.
  void Doom(const std::string& uid);
  void Spare(const std::string& uid, Time until);

  // What another Scheduler knew of a pod, and its object does not tell.
  struct Memory {
    std::vector<std::string> sharers;
    Time spared_until;
    bool operator==(const Memory&) const = default;
  };
  // Call just after StartMeters.
  void Recall(const std::string& uid, const Memory& memory);

  // A group's member that has succeeded stays known, since it still counts for its group.
  bool Has(const std::string& uid) const { return pods_.contains(uid); }
  // Null if it is unknown or has ended.
  const Booking* BookingOf(const std::string& uid) const;
  const RunTimes& run_times() const { return run_times_; }
  void Learn(const RunRecord& run) { run_times_.Learn(run); }
  // Grows with each news of a pod.
  uint64_t version() const { return version_; }
  const RunLimits& limits() const { return limits_; }
  // SearchQuery::guess.
  std::optional<Duration> GuessFor(const PodRequirements& requirements,
                                   const RunTimeKey& key) const;

 private:
  struct Claimant {
    Pod pod;
    PaidDevices devices;
  };
  struct BoundPod {
    std::unique_ptr<Claimant> claimant;  // Only for a pod with claims.
    std::optional<Booking> booking;
    std::optional<Time> started;
    std::optional<Time> charged_from;  // Its start, or the end of its grace if that came first.
    Time due = kNever;                 // Among the `unstarted_`.
    std::shared_ptr<const Labels> usage_labels;
    UsageBook::Meter usage;
    Usage spent;  // By its earlier bookings.
    Time bound_at;
    std::shared_ptr<const RunEnding> ending;
    uint32_t place = 0;  // On the roll.
  };
  struct PastRun {
    Booking booking;  // Never booked.
    std::string node;
    Time from;
    Time to;
    std::shared_ptr<const Labels> usage_labels;
    RunRecord record;
  };
  using Entry = std::unordered_map<std::string, BoundPod>::value_type;
  // What is asked of every pod at once. Walking `pods_` would hold the verbs up far longer.
  struct Enrolled {
    Entry* entry = nullptr;
    uint32_t listing = 0;
  };

  Entry& Enrol(const std::string& uid);
  void Erase(Entry& entry);
  void Book(BoundPod& bound, Booking booking, const std::string& group);
  void Release(BoundPod& bound, Time at);
  // For good.
  void Finish(BoundPod& bound, Time at);
  void Rebook(BoundPod& bound, Booking booking);
  void WriteOff(BoundPod& bound);
  void FileTerminating(const Booking& booking, bool filed);
  void NoteStart(BoundPod& bound, Time at);
  void StartCharging(BoundPod& bound, Time at);
  void SetDue(BoundPod& bound, Time due);
  void Follow(Booking& booking, const Disruption& disruption);
  void End(BoundPod& bound, const Pod& pod);
  void CountUsage(BoundPod& bound, Time from);
  void LogCharge(const Booking& booking, const std::string& node, const NodeKind& kind, Time from,
                 Time to);
  Time Observed(std::optional<Time> stamp) const;

  ClusterState& cluster_;
  UsageLedger& usage_;
  Outbox& outbox_;
  RunTimes run_times_;
  RunLimits limits_{cluster_, outbox_};
  std::unordered_map<std::string, BoundPod> pods_;
  std::vector<Enrolled> roll_;
  std::set<std::pair<Time, std::string_view>> unstarted_;    // By when Run must see to them.
  std::set<std::pair<Time, std::string_view>> terminating_;  // The same.
  std::set<std::string_view> overdue_;
  std::set<std::string_view> marked_;
  std::map<std::string_view, std::shared_ptr<const Pod>> movable_;
  uint32_t listing_ = 0;
  uint64_t version_ = 0;
  bool metering_ = false;
  std::map<std::string, PastRun> past_runs_;  // By UID; only until StartMeters.
};

}  // namespace orslot
