// Who may be evicted for a workload. A pod may be only if all that are tied to it may.

#pragma once

#include <map>
#include <set>
#include <span>
#include <unordered_map>

#include "policies/assign/query.h"

namespace orslot {

enum class Grounds {
  kBorrowed,      // Other teams' workloads that borrow the room of the query's GuaranteeScope.
  kStrayed,       // And those that their own guarantee covers, but that are not in its home nodes.
  kOwnBorrowing,  // The team's own that borrow, and are no more urgent.
  kLeaving,       // Only those that are on their way out anyway.
  kOutranked,     // Those of lower priority, or that cannot pay, outside other teams' guarantees.
};

// What the PodDisruptionBudgets leave. Must not outlive a change to the cluster.
class Allowances {
 public:
  // Whether they allow these evictions, after those that have been taken.
  bool Allow(std::span<const Booking* const> victims);
  // -1 gives them back.
  void Take(std::span<const Booking* const> victims, int times = 1);

 private:
  int& LeftOf(const Tenant& tenant, const DisruptionBudget& budget);

  std::unordered_map<const DisruptionBudget*, int> left_;
  std::set<const Tenant*> counted_;
};

// Must not outlive a change to the cluster. Keeps `cluster` and `query`.
class Eligibility {
 public:
  Eligibility(const ClusterState& cluster, const SearchQuery& query, Grounds grounds);

  // Also for a pod that is on its way out anyway, since its room can be waited for.
  bool Admits(const Booking& booking);
  // False if no booking on the node can make the room, which a glance tells.
  bool MayMakeRoom(NodeId node, const Resources& need) const;
  // When time alone may admit one that has been asked about.
  Time next_change() const { return next_change_; }

 private:
  bool AdmitsPod(const Booking& booking);
  bool HasGrounds(const Booking& booking);
  bool IsOutranked(const Booking& booking);
  bool IsUnfunded(const Booking& booking);

  const ClusterState& cluster_;
  const Guarantees& guarantees_;
  const SearchQuery& query_;
  const Team& team_;
  const Grounds grounds_;
  Allowances allowances_;
  std::unordered_map<const Gang*, bool> gangs_;
  std::map<const Team*, Time> unfunded_from_;  // Those that began then or later.
  Time next_change_ = kNever;
};

// Whether kube-scheduler may evict these for a pod of `team` that is not orslot's.
bool MayKubeSchedulerEvict(const ClusterState& cluster, const Team& team,
                           std::span<const Booking* const> victims);

}  // namespace orslot
