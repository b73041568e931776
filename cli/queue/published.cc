#include "cli/queue/published.h"

#include <fmt/format.h>
#include <algorithm>
#include <set>
#include "cli/files.h"
#include "cli/table.h"
#include "codec/fields.h"
#include "extender/writes/bodies.h"
#include "model/text/error.h"
#include "model/text/letter_case.h"
#include "model/text/text.h"

namespace orslot {
namespace {

constexpr Duration kOld = std::chrono::minutes(3);

}  // namespace

std::vector<QueueEntry> ReadQueue(LiveCluster& cluster) {
  std::vector<QueueEntry> entries;
  Time oldest = kNever;
  cluster.ListReports(kQueueReport, "see the queue" + cluster.Where(), [&](Value report) {
    ReadQueuePage(report, entries);
    if (ReadName(report) == kQueueReport)
      oldest = std::min(oldest, ReadTime(report["asOf"]).value_or(kNever));
  });
  if (const std::string down = cluster.WhyOrslotSeemsDown(); !down.empty())
    throw InputError("no orslot: " + down);
  if (oldest < WallClock() - kOld)
    Warn(fmt::format("this is {} old; orslot may not be running", Roughly(WallClock() - oldest)));

  // While a long queue's pages are being rewritten, a workload can be on two.
  std::set<std::pair<std::string, std::string>> seen;
  std::erase_if(entries, [&](const QueueEntry& it) {
    return !seen.emplace(it.workload.ns, it.workload.pods[0].name).second;
  });
  std::ranges::stable_sort(entries, {}, &QueueEntry::position);
  return entries;
}

JsonObject ToJson(const QueueEntry& entry) {
  const WaitingWorkload& workload = entry.workload;
  return {{"namespace", workload.ns},
          {"kind", NameOf(workload).kind},
          {"name", NameOf(workload).name},
          {"pod", workload.pods[0].name},
          {"pods", entry.pods},
          {"position", entry.position},
          {"priority", workload.key.priority},
          {"bumped", workload.key.bumped != Time()},
          {"since", FormatTime(workload.key.since)},
          {"reason", NameOf(workload.reason)},
          {"expectedStart", TimeOrNull(workload.start.at)},
          {"guess", workload.start.guess}};
}

}  // namespace orslot
