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
  // Who must go first, with any that are on their way out. Valid until the cluster changes.
  std::vector<const Booking*> victims;

  // With no plan:
  RetryWhen retry;
  int most = 0;       // How many members of a group were found to fit.
  bool exact = true;  // False if a group's search was bounded, so that a plan may exist.
  bool over_quota = false;
  TeamQuotaVerdict team_quota;  // Of a group as a whole.
  bool lacked_balance = false;
};

// What an earlier try has ruled out: the `exhausted` shapes have room on no node but `gains`.
struct Shortcut {
  ShapeSet exhausted = 0;
  std::span<const NodeId> gains;
};

// Leaves `what_if` as it found it. `shortcut` is not used after the first pause.
Task<WorkloadPlan> PlanWorkload(Transaction& what_if, const WorkloadRequest& request,
                                Shortcut shortcut = {});
// As PlanWorkload, and then without paying if it lacked only that and its namespace yields.
Task<WorkloadPlan> PlanOrYield(Transaction& what_if, WorkloadRequest request);

// Assumes each of a plan's assignments.
void Assume(Transaction& what_if, const WorkloadRequest& request,
            std::vector<Assignment> assignments);

}  // namespace orslot
