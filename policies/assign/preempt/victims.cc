#include "policies/assign/preempt/victims.h"

#include <algorithm>

#include "policies/assign/preempt/eligibility.h"

namespace orslot {

std::optional<Assignment> AssignWithout(Transaction& what_if, Search& search,
                                        const CandidatePtr& candidate, NodeId node,
                                        std::span<const Booking* const> victims) {
  if (!search.checks().Pass(*candidate, node)) return std::nullopt;
  const Transaction::Checkpoint before = what_if.checkpoint();
  for (const Booking* victim : victims) what_if.Evict(*victim);
  std::optional<Assignment> assignment = search.Place(candidate, node);
  what_if.RollBack(before);
  return assignment;
}

std::optional<Assignment> AssignByPreemption(Transaction& what_if, Search& search,
                                             const CandidatePtr& candidate, NodeId node) {
  const Graph& graph = what_if.cluster().graph();
  const int32_t priority = search.prepared().requirements().priority;
  if (!graph.MayHaveRoomAtPriority(node, candidate->demand.total, priority)) return std::nullopt;
  std::vector<const Booking*> victims;
  for (const NodeUsage* usage : graph.node(node).usages) {
    if (!usage->ticket && usage->priority < priority) {
      victims.push_back(&ClusterState::BookingOf(usage));
    }
  }
  if (victims.empty()) return std::nullopt;
  return AssignWithout(what_if, search, candidate, node, victims);
}

bool MayKubeSchedulerEvict(const ClusterState& cluster, const Team& team,
                           std::span<const Booking* const> victims) {
  const auto goes = [&](const Booking* booking) {
    return booking->leaving() || std::ranges::count(victims, booking) > 0;
  };
  return Allowances().Allow(victims) && std::ranges::all_of(victims, [&](const Booking* victim) {
           return victim->leaving() ||
                  (PriorityReaches(cluster.guarantees(), team, *victim) &&
                   std::ranges::all_of(victim->workload(), goes) &&
                   victim->since + cluster.config().min_run_time <= cluster.now());
         });
}

bool WouldKubeSchedulerPreempt(ClusterState& cluster, const WorkloadPlan& plan) {
  const Assignment& assignment = plan.assignments[0];
  const int32_t priority = assignment.prepared->requirements().priority;
  Transaction its_view(cluster);
  for (const NodeUsage* usage : cluster.graph().node(assignment.node).usages) {
    const Booking& booking = ClusterState::BookingOf(usage);
    if (usage->ticket) {
      its_view.Evict(booking);
    } else if (usage->priority < priority && std::ranges::count(plan.victims, &booking) == 0 &&
               !MayKubeSchedulerEvict(cluster, assignment.prepared->tenant().team(),
                                      {{&booking}})) {
      return false;  // It might choose this one, and we would refuse that.
    }
  }
  return !its_view.room(assignment.node)
              .free.Covers(assignment.prepared->UsageIn(assignment.applied).requests) &&
         std::ranges::all_of(plan.victims, [&](const Booking* victim) {
           return victim->node == assignment.node && victim->priority < priority &&
                  !victim->doomed && victim->gang == nullptr;
         });
}

}  // namespace orslot
