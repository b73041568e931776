// The plan for a group: its size if that is a choice, and each member's shape and node.

#pragma once

#include "policies/assign/place/plan.h"

namespace orslot {

// The best by the group's `select`, and otherwise the one in which most take the earlier shapes.
// Where that is over the quota or the balance, it tries the shapes as written, then one shape for
// each role. Leaves `what_if` as it found it.
Task<WorkloadPlan> PlanGroup(Transaction& what_if, const WorkloadRequest& request);

}  // namespace orslot
