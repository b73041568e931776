// Plans that may take room from others. They evict only if the whole workload then starts and pays.
// With no plan, `retry.at` is when time alone may bring more victims.

#pragma once

#include "policies/assign/place/plan.h"

namespace orslot {

// At a glance: whether a guarantee of its team, or of one above, has room for a pod like this.
bool MayBeGuaranteed(const ClusterState& cluster, const PreparedRequest& prepared, Tier tier);
// The best plan that a guarantee covers, taking borrowed room as free. Where an equal one evicts
// nobody, that. No plan if it could only borrow.
Task<WorkloadPlan> PlanWithinGuarantee(ClusterState& cluster, WorkloadRequest request);

// At a glance: whether any pod has a lower priority, or may be one that cannot pay. `priority` is
// as Needs::preempts_below.
bool MayOutrank(const ClusterState& cluster, const Tenant& tenant, int32_t priority);
// For a workload that fits nowhere.
Task<WorkloadPlan> PlanByPreemption(ClusterState& cluster, WorkloadRequest request);

// On room that is free, or that pods are leaving anyway.
Task<WorkloadPlan> PlanOnClearedRoom(ClusterState& cluster, WorkloadRequest request);

}  // namespace orslot
