// `orslot history`

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <memory>

#include "cli/files.h"
#include "cli/queue/target.h"
#include "cli/table.h"
#include "codec/fields.h"
#include "codec/history_object.h"
#include "extender/writes/bodies.h"
#include "model/text/error.h"
#include "policies/history/run_book.h"

namespace orslot {
namespace {

struct HistoryOptions {
  ClusterFlags cluster;
  std::string target;
  std::string since;
  std::string output = "table";
};

// The first to end first.
std::vector<RunRecord> ReadRuns(LiveCluster& cluster, Time from,
                                const std::optional<TopOwner>& wanted) {
  std::vector<RunRecord> runs;
  const auto is_unwanted = [&](const RunRecord& run) {
    return run.end < from || (wanted && ToString(run.name) != ToString(*wanted) &&
                              *wanted != TopOwner{"Pod", run.pod});
  };
  const auto read = [&](Value object) {
    if (ReadName(object) != kHistoryName) return;
    std::vector<RunRecord> its = ReadHistory(object);
    std::erase_if(its, is_unwanted);
    std::ranges::move(its, std::back_inserter(runs));
  };
  cluster.List(PathOfOurs("histories", cluster.ns()), "see the history" + cluster.Where(), read,
               kHistoriesPerList);
  std::ranges::stable_sort(runs, {}, &RunRecord::end);
  return runs;
}

std::vector<TextRow> AsTable(const std::vector<RunRecord>& runs, bool with_namespaces) {
  std::vector<TextRow> rows = {{"NAMESPACE", "NAME", "SHAPE", "NODES", "WAITED", "START", "RAN",
                                "GPU-HOURS", "CREDITS", "REASON", "MESSAGE"}};
  for (const RunRecord& run : runs) {
    rows.push_back({run.ns, ToString(run.name), run.shape, FirstFew(run.nodes), Roughly(run.waited),
                    FormatTime(std::chrono::floor<std::chrono::seconds>(run.start)),
                    Roughly(run.end - run.start), Rounded(run.usage.gpu_hours),
                    Rounded(run.usage.credits), run.ending.reason, run.ending.message});
  }
  for (TextRow& row : rows) {
    if (!with_namespaces) row.erase(row.begin());
  }
  return rows;
}

std::string TotalOf(const std::vector<RunRecord>& runs) {
  Usage total;
  for (const RunRecord& run : runs) total += run.usage;
  return fmt::format("\n{} runs took {} GPU-hours and {} credits.\n", runs.size(),
                     Rounded(total.gpu_hours), Rounded(total.credits));
}

std::vector<TextRow> AsSheet(const std::vector<RunRecord>& runs) {
  std::vector<TextRow> rows = {{"namespace", "kind", "name", "shape", "nodes", "waitedSeconds",
                                "start", "end", "reason", "message", "gpuHours", "credits"}};
  for (const RunRecord& run : runs) {
    rows.push_back({run.ns, run.name.kind, run.name.name, run.shape,
                    fmt::to_string(fmt::join(run.nodes, " ")), fmt::to_string(Seconds(run.waited)),
                    FormatTime(run.start), FormatTime(run.end), run.ending.reason,
                    run.ending.message, FormatCredits(run.usage.gpu_hours),
                    FormatCredits(run.usage.credits)});
  }
  return rows;
}

int ShowHistory(const HistoryOptions& options) {
  Duration since = kRunsKeptFor;
  if (!options.since.empty())
    since = std::min(since, WithContext("--since", [&] { return ParseDuration(options.since); }));
  const auto wanted =
      options.target.empty() ? std::nullopt : std::optional(ParseTarget(options.target));
  LiveCluster cluster(options.cluster);
  const std::vector<RunRecord> runs = ReadRuns(cluster, WallClock() - since, wanted);
  if (const std::string down = cluster.WhyOrslotSeemsDown(); !down.empty()) Warn(down);

  if (options.output == "json") {
    JsonArray all;
    for (const RunRecord& run : runs) all.Add(ToJson(run));
    Print(JsonObject{{"runs", all}}.text() + '\n');
  } else if (options.output == "csv") {
    Print(AsCsv(AsSheet(runs)));
  } else if (runs.empty()) {
    Print(fmt::format("No run{} has ended{} in the last {}.\n",
                      wanted ? " of " + Printable(ToString(*wanted)) : "", cluster.Where(),
                      Roughly(since)));
  } else {
    Print(AsColumns(AsTable(runs, options.cluster.all_namespaces)));
    if (runs.size() > 1) Print(TotalOf(runs));
  }
  return kExitOk;
}

}  // namespace

Command HistoryCommand() {
  const auto options = std::make_shared<HistoryOptions>();
  return {"history", "List the runs that have ended, with why and what they cost",
          "orslot history job/train --since 7d -n vision",
          options->cluster.With(ClusterFlags::Scope::kNamespaceOrAll,
                                {TargetFlag(options->target, /*required=*/false),
                                 {"--since", &options->since, "TIME",
                                  "Only those that have ended in the last 12h or 7d, say"},
                                 {"-o,--output",
                                  &options->output,
                                  "FORMAT",
                                  "The output's format",
                                  false,
                                  {"table", "json", "csv"}}}),
          [options] { return ShowHistory(*options); }};
}

}  // namespace orslot
