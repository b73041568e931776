#include "extender/server/journal.h"

#include <spdlog/sinks/stdout_sinks.h>
#include <spdlog/spdlog.h>

#include "model/text/text.h"

namespace orslot {
namespace {

void Log(spdlog::level::level_enum level, std::string_view line) {
  spdlog::log(level, "{}", Printable(line));
}

}  // namespace

void StartLogging(const std::string& level) {
  spdlog::set_default_logger(spdlog::stderr_logger_mt("orslot"));
  spdlog::set_pattern("%Y-%m-%dT%H:%M:%S.%eZ %l %v", spdlog::pattern_time_type::utc);
  spdlog::set_level(spdlog::level::from_str(level));
}

void LogDecision(const PodRef& pod, std::string_view what) {
  Log(spdlog::level::info, fmt::format("pod {}: {}", pod.ToString(), what));
}

void LogJson(std::string_view json) {
  if (spdlog::should_log(spdlog::level::info))
    std::fputs(fmt::format("{}\n", json).c_str(), stderr);
}

void LogAction(const Action& action) {
  Dispatch(
      action,
      [&](const action::Granted& granted) {
        LogDecision(granted.pod, fmt::format("bound to {} in shape {} after {}", granted.node,
                                             granted.shape, FormatDuration(granted.waited)));
      },
      [&](const action::Charged& charged) {
        LogDecision(
            charged.pod,
            fmt::format("charged {} credits: {} an hour from {} to {} (uid {}), for {}{} on {}{}",
                        FormatCredits(CostOf(charged.rate, charged.to - charged.from)),
                        FormatRate(charged.rate), FormatTime(charged.from), FormatTime(charged.to),
                        charged.pod.uid, charged.held.ToString(),
                        charged.shape.empty() ? "" : " in shape " + charged.shape, charged.node,
                        charged.model.empty() ? "" : " (" + charged.model + ")"));
      },
      [&](const action::MissedWakeup& missed) {
        Log(spdlog::level::warn,
            fmt::format("pod {}: it could start, and only the safety net found that",
                        missed.pod.ToString()));
      },
      [&](const action::Note& note) { LogDecision(note.pod, note.text); },
      [&](const action::Ungate& ungate) {
        if (ungate.ticket) LogDecision(ungate.pod, "has a ticket; removing its gate");
      },
      [&](const action::Resize& resize) {
        LogDecision(resize.pod, fmt::format("{} {} is to have {} workers", resize.owner.kind,
                                            resize.owner.name, resize.workers));
      },
      [&](const action::Evict& evict) {
        for (const action::Evict::Victim& pod : evict.pods) {
          if (!pod.reason.empty())
            LogDecision(
                pod, fmt::format("evicting it ({}), because {}{}", pod.reason, pod.message,
                                 evict.taker ? " (pod " + evict.taker->pod.ToString() + ")" : ""));
        }
      },
      [&](const action::Nominate& nominate) {
        if (!nominate.node.empty()) LogDecision(nominate.pod, "nominated for " + nominate.node);
      },
      [&](const action::Report& report) {
        if (report.reason && report.new_reason) {
          LogDecision(report.pod,
                      fmt::format("waits ({}): {}", NameOf(*report.reason), report.message));
        }
      },
      [&](const action::Notice& notice) {
        const bool is_pod = notice.kind == "Pod";
        const std::string kind = is_pod ? "pod" : (notice.kind == "Node" ? "node" : notice.kind);
        Log(notice.warning ? spdlog::level::warn : spdlog::level::info,
            fmt::format("{} {}: {}", kind, is_pod ? notice.object.ToString() : notice.object.name,
                        notice.message));
      },
      Ignore<action::EndRun, action::Replace, action::Fail, action::CallOff, action::ChangeClaim,
             action::Guard, action::DeviceConflict, action::SaveReservation, action::Wake,
             action::SaveAllocation, action::SaveUsage, action::DeleteUsage, action::Manage,
             action::ResumeBinds, action::Evicted, action::Ended>());
}

}  // namespace orslot
