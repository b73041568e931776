// `orslot running`

#include <fmt/format.h>

#include <memory>

#include "cli/files.h"
#include "cli/queue/selector.h"
#include "cli/table.h"
#include "codec/report_object.h"
#include "model/text/error.h"

namespace orslot {
namespace {

struct RunningOptions {
  ClusterFlags cluster;
  std::string selector;
  std::string output = "table";
};

std::string DescribeEnd(Time end, Time now) {
  if (end == kNever) return "";
  return end > now ? "in " + Roughly(end - now) : "overdue by " + Roughly(now - end);
}

std::vector<TextRow> RowsOf(const std::vector<RunningWorkload>& workloads,
                            const RunningOptions& options) {
  const Time now = WallClock();
  const bool wide = options.output == "wide";
  std::vector<TextRow> rows = {
      {"NAMESPACE", "NAME", "PODS", "SHAPE", "NODES", "STANDING", "AGE", "ENDS"}};
  if (wide) rows[0].emplace_back("FIRST POD");
  for (const RunningWorkload& it : workloads) {
    TextRow& row = rows.emplace_back(
        TextRow{it.ns, ToString(it.name), std::to_string(it.pods), it.shape,
                wide ? fmt::to_string(fmt::join(it.nodes, ",")) : FirstFew(it.nodes),
                std::string(StandingOf(it)), Roughly(now - it.since), DescribeEnd(it.end, now)});
    if (wide) row.push_back(it.pod);
  }
  for (TextRow& row : rows) {
    if (!options.cluster.all_namespaces) row.erase(row.begin());
  }
  return rows;
}

int ShowRunning(const RunningOptions& options) {
  LiveCluster cluster(options.cluster);
  std::vector<RunningWorkload> workloads;
  cluster.ListReports(kRunningReport, "see the running work" + cluster.Where(),
                      [&](Value report) { ReadRunningPage(report, workloads); });
  if (const std::string down = cluster.WhyOrslotSeemsDown(); !down.empty())
    throw InputError("no orslot: " + down);
  const Selected selected(cluster, options.selector);
  std::erase_if(workloads, [&](const RunningWorkload& it) {
    return !selected.Has(it.ns, it.name, it.pod, it.pods);
  });
  SortRunning(workloads);

  if (options.output == "json") {
    JsonArray all;
    for (const RunningWorkload& workload : workloads) all.Add(ToJson(workload));
    Print(JsonObject{{"workloads", all}}.text() + '\n');
  } else if (workloads.empty()) {
    Print("No workload runs" + (cluster.ns().empty() ? "" : cluster.Where()) + ".\n");
  } else {
    Print(AsColumns(RowsOf(workloads, options)));
  }
  return kExitOk;
}

}  // namespace

Command RunningCommand() {
  const auto options = std::make_shared<RunningOptions>();
  return {"running", "List the running workloads, and which of them can be reclaimed",
          "orslot running -n vision",
          options->cluster.With(ClusterFlags::Scope::kNamespaceOrAll,
                                {SelectorFlag(options->selector),
                                 {"-o,--output",
                                  &options->output,
                                  "FORMAT",
                                  "wide adds all nodes and the first pod",
                                  false,
                                  {"table", "wide", "json"}}}),
          [options] { return ShowRunning(*options); }};
}

}  // namespace orslot
