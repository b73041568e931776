// The Report objects, which show a namespace its own work and money. They are copies: orslot reads
// nothing back from them. Readers throw InputError.

#pragma once

#include <span>
#include <string>
#include <vector>
#include "model/text/document.h"
#include "model/text/json.h"
#include "policies/views.h"

namespace orslot {

// A report's label, and its name. Further pages are "queue-1" and so on.
inline constexpr std::string_view kReportLabel = "orslot.io/report";
inline constexpr std::string_view kQueueReport = "queue";
inline constexpr std::string_view kRunningReport = "running";
inline constexpr std::string_view kUsageReport = "usage";
// Shows that a leader is at work. It lies in a namespace that every cluster has.
inline constexpr std::string_view kHeartbeatReport = "heartbeat";
inline constexpr std::string_view kHeartbeatNamespace = "kube-public";
inline constexpr Duration kBetweenHeartbeats = std::chrono::seconds(15);

struct QueueEntry {
  size_t position = 0;       // In the whole cluster's queue, from 1.
  WaitingWorkload workload;  // Of its pods, only the first.
  size_t pods = 0;
};

// The `queue` of each page, for the workloads at these indexes of a sorted listing.
std::vector<std::string> QueuePages(const QueueListing& listing, std::span<const size_t> indexes);
void ReadQueuePage(Value report, std::vector<QueueEntry>& entries);

// The `running` of each page.
std::vector<std::string> RunningPages(std::span<const RunningWorkload> workloads);
void ReadRunningPage(Value report, std::vector<RunningWorkload>& workloads);
// By name, and each once.
void SortRunning(std::vector<RunningWorkload>& workloads);
inline std::string_view StandingOf(const RunningWorkload& workload) {
  return workload.covered ? "covered" : "borrowing";
}
JsonObject ToJson(const RunningWorkload& workload);

// As the command line prints it.
JsonObject ToJson(const BalanceView& balance);
Json ToJson(const std::optional<Refill>& refill);
// The `usage` of each page.
std::vector<std::string> StatementPages(const Statement& statement);
void ReadStatementPage(Value report, Statement& statement);

// Null for the epoch and for kNever.
inline Json TimeOrNull(Time time) {
  return time == kNever || time == Time() ? Json() : FormatTime(time);
}

}  // namespace orslot
