// Copies the views out of the Scheduler's state. scheduler.h says what each holds.

#pragma once

#include "policies/cycle/reporter.h"
#include "policies/state/accounting/usage_ledger.h"
#include "policies/views.h"

namespace orslot::view {

QueueSummary Summary(const ClusterState& cluster, const Queue& queue);
WaitingView Waiting(const ClusterState& cluster, const Queue& queue);
Task<QueueListing> List(const ClusterState& cluster, const Queue& queue, const Reporter& reporter);
std::optional<NodeView> NodeNamed(const ClusterState& cluster, const Queue& queue,
                                  std::string_view name);
RunningSlice Running(const ClusterState& cluster, const std::string& ns, size_t left);
Statement StatementOf(const ClusterState& cluster, UsageLedger& usage, const std::string& ns);
NodesView Nodes(const ClusterState& cluster);
std::vector<ResourceTotal> Totals(const ClusterState& cluster);
std::vector<BalanceView> Balances(const ClusterState& cluster);
std::optional<TicketView> TicketOf(const Queue& queue, const std::string& id);
Diagnosis Diagnose(ClusterState& cluster, const Observation& pod);

}  // namespace orslot::view
