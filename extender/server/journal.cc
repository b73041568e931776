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

void LogAction(const Action& action) {
  if (const auto* granted = std::get_if<action::Granted>(&action)) {
    LogDecision(granted->pod, fmt::format("bound to {} in shape {} after {}", granted->node,
                                          granted->shape, FormatDuration(granted->waited)));
  } else if (const auto* charged = std::get_if<action::Charged>(&action)) {
    LogDecision(
        charged->pod,
        fmt::format("charged {} credits: {} an hour from {} to {} (uid {}), for {}{} on {}{}",
                    FormatCredits(CostOf(charged->rate, charged->to - charged->from)),
                    FormatRate(charged->rate), FormatTime(charged->from), FormatTime(charged->to),
                    charged->pod.uid, charged->held.ToString(),
                    charged->shape.empty() ? "" : " in shape " + charged->shape, charged->node,
                    charged->model.empty() ? "" : " (" + charged->model + ")"));
  } else if (const auto* missed = std::get_if<action::MissedWakeup>(&action)) {
    Log(spdlog::level::warn,
        fmt::format("pod {}: it could start, and only the safety net found that",
                    missed->pod.ToString()));
  } else if (const auto* note = std::get_if<action::Note>(&action)) {
    LogDecision(note->pod, note->text);
  } else if (const auto* ungate = std::get_if<action::Ungate>(&action)) {
    if (ungate->ticket) LogDecision(ungate->pod, "has a ticket; removing its gate");
  } else if (const auto* resize = std::get_if<action::Resize>(&action)) {
    LogDecision(resize->pod, fmt::format("{} {} is to have {} workers", resize->owner.kind,
                                         resize->owner.name, resize->workers));
  } else if (const auto* evict = std::get_if<action::Evict>(&action)) {
    for (const PodRef& pod : evict->pods) {
      LogDecision(pod, fmt::format("evicting it ({}), because {}", evict->reason, evict->message));
    }
  } else if (const auto* nominate = std::get_if<action::Nominate>(&action)) {
    if (!nominate->node.empty()) LogDecision(nominate->pod, "nominated for " + nominate->node);
  } else if (const auto* report = std::get_if<action::Report>(&action)) {
    if (report->reason && report->new_reason) {
      LogDecision(report->pod,
                  fmt::format("waits ({}): {}", NameOf(*report->reason), report->message));
    }
  } else if (const auto* notice = std::get_if<action::Notice>(&action)) {
    const bool is_pod = notice->kind == "Pod";
    const std::string kind = is_pod ? "pod" : (notice->kind == "Node" ? "node" : notice->kind);
    Log(notice->warning ? spdlog::level::warn : spdlog::level::info,
        fmt::format("{} {}: {}", kind, is_pod ? notice->object.ToString() : notice->object.name,
                    notice->message));
  }
}

}  // namespace orslot
