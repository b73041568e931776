// Finds assignments for all the pods of a workload at once, or for none.

#pragma once

#include <vector>

#include "policies/assign/place/team_quota.h"
#include "policies/state/transaction.h"
#include "policies/task.h"

namespace orslot {

struct WorkloadPlan {
  std::vector<Assignment> assignments;  // Role by role; empty if there is no plan.
  double cost = 0;                      // Of a group, by its selection policy.
  std::optional<GuaranteeScope> scope;  // That of the request which it was made for.
  // Who must go first, with any that are on their way out. Valid until the cluster changes.
  std::vector<const Booking*> victims;

  // With no plan:
  RetryWhen retry;
  int most = 0;       // How many members of a group were found to fit.
  bool exact = true;  // False if a group's search was bounded, so that a plan may exist.
  bool met_unknown_failure = false;  // As in Checks.
  bool broke_pod_rule = false;       // A group had the room.
  bool over_quota = false;
  TeamQuotaVerdict team_quota;  // Of a group as a whole.
  bool lacked_balance = false;
};

// Leaves `what_if` as it found it. A lone pod looks only `among` those nodes, if any are given.
Task<WorkloadPlan> PlanWorkload(Transaction& what_if, const WorkloadRequest& request,
                                std::span<const NodeId> among = {});
// As PlanWorkload, and then without paying if it lacked only that and its namespace yields.
Task<WorkloadPlan> PlanOrYield(Transaction& what_if, WorkloadRequest request);

// Whether all the rules still allow a plan that may have paused, taking its room as given. No node
// of its may have changed since.
bool IsStillAllowed(ClusterState& cluster, WorkloadRequest request, const WorkloadPlan& plan);

// How a group's assignments, taken together, pass its means. Only one of these is set.
struct Excess {
  TeamQuotaVerdict team_quota;
  bool over_quota = false;
  std::optional<Time> poor_until;
};
std::optional<Excess> FindExcess(Transaction& what_if, const WorkloadRequest& request,
                                 const std::vector<Assignment>& assignments);

// Takes a victim of the team's as gone: its room, and its part of the guarantees and limits that
// bear on the team.
void TakeAsEvicted(Transaction& what_if, const Booking& victim, const Team& team);
// Assumes each of a plan's assignments.
void Assume(Transaction& what_if, const WorkloadRequest& request,
            std::vector<Assignment> assignments);

}  // namespace orslot
