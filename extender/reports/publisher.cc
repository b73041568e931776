#include "extender/reports/publisher.h"

#include <spdlog/spdlog.h>
#include "codec/fields.h"
#include "codec/report_object.h"
#include "extender/kube/page.h"
#include "extender/kube/pause.h"
#include "extender/reports/queue_reports.h"
#include "extender/reports/running_reports.h"
#include "extender/reports/usage_reports.h"
#include "extender/writes/bodies.h"
#include "model/text/error.h"

namespace orslot {
namespace {

using namespace std::chrono_literals;

constexpr Duration kTick = 100ms;
constexpr Duration kAfterFailure = 2s;
constexpr Duration kLongestPause = 1min;

}  // namespace

void Publisher::Run(const std::stop_token& stop) {
  for (Duration pause = kTick; PauseFor(pause, stop);) {
    const bool failed = Now() && !ServeTerm(stop);
    pause = failed ? std::clamp(pause * 2, kAfterFailure, kLongestPause) : kTick;
  }
}

bool Publisher::ServeTerm(const std::stop_token& stop) {
  ReportWriter writer(api_, stop);
  QueueReports queues(listings_, writer);
  RunningReports running(engine_, writer);
  UsageReports usages(engine_, writer);
  const auto inherit = [&](Value report) {
    const std::string_view kind = report["metadata"]["labels"][kReportLabel].text();
    if (kind == kQueueReport) queues.Inherit(ReadNamespace(report), ReadName(report));
    if (kind == kRunningReport) running.Inherit(ReadNamespace(report), ReadName(report));
    if (kind == kUsageReport) usages.Inherit(ReadNamespace(report), ReadName(report));
  };
  try {
    const HttpResponse listed = ListAll(api_, PathOfOurs("reports"), {.stop = stop}, inherit);
    if (!listed.ok()) throw InputError(DescribeFailure(listed));
  } catch (const InputError& error) {
    if (!stop.stop_requested())
      spdlog::warn("no reports are written for the command line: {}", error.what());
    return false;
  }

  Time next_heartbeat;
  for (std::optional<Time> now = Now(); now; now = PauseFor(kTick, stop) ? Now() : std::nullopt) {
    queues.Run(*now);
    running.Run(*now);
    usages.Run(*now);
    if (next_heartbeat > *now) continue;
    const bool written =
        writer.Write(std::string(kHeartbeatNamespace), std::string(kHeartbeatReport),
                     kHeartbeatReport, "true", *now);
    next_heartbeat = *now + (written ? kBetweenHeartbeats : kAfterFailure);
  }
  return true;
}

}  // namespace orslot
