#include "policies/assign/preempt/victims.h"

#include <algorithm>

#include "policies/assign/preempt/eligibility.h"

namespace orslot {

std::optional<Assignment> SeatWithout(Transaction& what_if, Search& search,
                                      const CandidatePtr& candidate, NodeId node,
                                      std::span<const Booking* const> victims) {
  if (!search.checks().Pass(*candidate, node)) return std::nullopt;
  const Transaction::Checkpoint before = what_if.checkpoint();
  for (const Booking* victim : victims) what_if.Evict(*victim);
  std::optional<Assignment> seat = search.Place(candidate, node);
  what_if.RollBack(before);
  return seat;
}

std::optional<Assignment> SeatByPreemption(Transaction& what_if, Search& search,
                                           const CandidatePtr& candidate, NodeId node) {
  const Graph& graph = what_if.cluster().graph();
  const int32_t priority = search.prepared().requirements().priority;
  if (!graph.MayHaveRoomAtPriority(node, candidate->demand.total, priority)) return std::nullopt;
  std::vector<const Booking*> victims;
  for (const Hold* hold : graph.node(node).holds) {
    if (!hold->ticket && hold->priority < priority) {
      victims.push_back(&ClusterState::BookingOf(hold));
    }
  }
  if (victims.empty()) return std::nullopt;
  return SeatWithout(what_if, search, candidate, node, victims);
}

bool MayKubeSchedulerEvict(const ClusterState& cluster, const Team& team,
                           std::span<const Booking* const> victims) {
  cluster.guarantees();
  const auto goes = [&](const Booking* booking) {
    return booking->leaving() || std::ranges::count(victims, booking) > 0;
  };
  return Allowances().Allow(victims) && std::ranges::all_of(victims, [&](const Booking* victim) {
           return victim->leaving() ||
                  (PriorityReaches(team, *victim) &&
                   std::ranges::all_of(victim->workload(), goes) &&
                   victim->since + cluster.config().min_run_time <= cluster.now());
         });
}

bool WouldKubeSchedulerPreempt(ClusterState& cluster, const WorkloadPlan& plan) {
  const Assignment& seat = plan.seats[0];
  const int32_t priority = seat.prepared->requirements().priority;
  Transaction its_view(cluster);
  for (const Hold* hold : cluster.graph().node(seat.node).holds) {
    const Booking& booking = ClusterState::BookingOf(hold);
    if (hold->ticket) {
      its_view.Evict(booking);
    } else if (hold->priority < priority && std::ranges::count(plan.victims, &booking) == 0 &&
               !MayKubeSchedulerEvict(cluster, seat.prepared->tenant().team(), {{&booking}})) {
      return false;  // It might choose this one, and we would refuse that.
    }
  }
  return !its_view.room(seat.node).free.Covers(seat.prepared->UsageIn(seat.applied).requests) &&
         std::ranges::all_of(plan.victims, [&](const Booking* victim) {
           return victim->node == seat.node && victim->priority < priority && !victim->doomed &&
                  victim->gang == nullptr;
         });
}

}  // namespace orslot
