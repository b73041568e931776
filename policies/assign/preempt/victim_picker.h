// Given that a workload fits without all who may be evicted, finds the few who must be.

#pragma once

#include <map>
#include <optional>
#include <set>
#include <span>
#include <unordered_set>
#include <vector>

#include "policies/assign/place/plan.h"
#include "policies/assign/preempt/eligibility.h"

namespace orslot {

// What evicting costs. As in Kubernetes, a lower priority goes first whatever else.
struct Loss {
  int32_t priority = INT32_MIN;  // The highest.
  int pods = 0;                  // That nothing would make again.
  double work = 0;               // That has not been saved, at its price.

  static Loss Of(const Booking& booking, Time now);
  Loss& operator+=(const Loss& other);
  auto operator<=>(const Loss&) const = default;
};

// By node.
using Evictable = std::vector<std::vector<const Booking*>>;

// For one pick. Keeps its arguments, and must not outlive a change to the cluster.
class VictimPicker {
 public:
  VictimPicker(ClusterState& cluster, const WorkloadRequest& request, const Evictable& evictable)
      : cluster_(cluster), graph_(cluster.graph()), request_(request), evictable_(evictable) {}

  // Assigns the members in the shapes of `plan`, one by one, each where that loses least. With
  // `anywhere` false, they keep their nodes too. Empty if disruption budgets are in the way.
  std::optional<WorkloadPlan> Pick(const WorkloadPlan& plan, bool anywhere);

 private:
  // The bookings that go together.
  using Victim = std::vector<const Booking*>;
  struct Choice {
    Loss loss;
    NodeId node = 0;
    std::vector<Victim> victims;
  };
  struct Assigned {
    Assignment assignment;
    size_t open = 0;  // An index into `open_`.
  };

  std::vector<NodeId> NodesFor(const SearchQuery& asked, const Assignment& like) const;
  bool AssignAll(std::span<const Assignment> alike, std::vector<NodeId> nodes);
  Loss Estimate(const Demand& demand, NodeId node) const;
  std::optional<Choice> Choose(const Demand& demand, NodeId node, size_t members_left);
  bool KeepToTeamQuota();
  bool IsWithinTeamQuota() const;
  bool Reprieve(const Victim& victim);

  bool TryAssign(size_t index, NodeId node);
  void Unassign(size_t index);
  void Take(Victim victim);
  static Victim VictimOf(const Booking& booking);
  Loss LossOf(const Victim& victim) const;
  // Without the victims so far, and with the assignments so far.
  const Room& RoomOn(NodeId node) const;
  Room RoomWithout(NodeId node, std::span<const Booking* const> also) const;
  std::vector<Assignment> assignments() const;

  ClusterState& cluster_;
  const Graph& graph_;
  const WorkloadRequest& request_;
  const Evictable& evictable_;
  Allowances allowances_;
  std::vector<Victim> victims_;
  std::unordered_set<const NodeUsage*> taken_;  // All their bookings.
  std::set<NodeId> cleared_;                    // And their nodes.
  mutable std::map<NodeId, Room> rooms_;        // What RoomOn has worked out.
  std::vector<Assigned> assigned_;
  std::multimap<NodeId, size_t> by_node_;  // Indexes into `assigned_`.
  std::vector<std::vector<NodeId>> open_;  // The nodes that like members may take. Sorted.
};

}  // namespace orslot
