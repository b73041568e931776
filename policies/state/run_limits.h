// Ends the runs whose time is up. All that it goes by is in the pods, so a limit outlasts a
// restart.
//
// A group has one end: the longest limit of its members, from the start of the last. A member that
// joins later is granted that start, so that losing one buys no time.

#pragma once

#include <map>
#include <optional>
#include <set>
#include <string_view>
#include <unordered_map>

#include "policies/state/cluster_state.h"
#include "policies/state/outbox.h"

namespace orslot {

class RunLimits {
 public:
  RunLimits(const ClusterState& cluster, Outbox& outbox) : cluster_(cluster), outbox_(outbox) {}

  // For each news of a live, bound pod. `booking` must stay where it is until Remove.
  void Set(const Booking& booking, const Pod& pod);
  // Returns whether its time was up.
  bool Remove(std::string_view uid);
  // After a restart: call Recall with each member that has ended, and then Restore.
  void Recall(const Pod& ended);
  void Restore();

  // Grant::limit_from, for a member whose ticket this is.
  std::optional<Time> StartToJoin(const Booking& ticket) const;
  // The longest limit of its group's members that run on, or 0.
  Duration LongestOf(const Booking& ticket) const { return SpanOf(Staying(ticket)).limit; }
  // Whether the kubelet has been told to end it.
  bool IsEnding(const Booking& booking) const;

  void Run();
  Time next_run() const { return due_.empty() ? kNever : due_.begin()->first; }

 private:
  struct Entry {
    const Booking* booking = nullptr;
    std::optional<Duration> limit;  // Empty for a member that only ends with its group.
    Duration extension{0};
    std::optional<Time> from;  // As Grant::limit_from.
    Time bound_at;
    Time start = kNever;      // Never before the real one.
    Time warned_of = kNever;  // The end that it has been told of.
    bool ending = false;
    bool is_up = false;
    Time due = kNever;
  };
  // Of a workload. An extension counts as a later start.
  struct Span {
    Time start;
    Duration limit{0};
    Time end() const { return start == kNever ? kNever : start + limit; }
  };

  struct EndedMember {
    Time start;
    Time end;
  };

  // Of its members, those that run on.
  std::vector<const Booking*> Staying(const Booking& booking) const;
  Span SpanOf(const std::vector<const Booking*>& members) const;
  void Handle(Entry& entry, const Span& span);
  void End(Entry& entry);
  void SetDue(Entry& entry, Time due);

  const ClusterState& cluster_;
  Outbox& outbox_;
  std::unordered_map<std::string_view, Entry> entries_;  // By UID.
  std::set<std::pair<Time, std::string_view>> due_;
  std::multimap<std::string, EndedMember> ended_;  // By their group's key, until Restore.
};

}  // namespace orslot
