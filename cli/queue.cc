// `orslot queue`

#include <fmt/format.h>
#include <memory>
#include "cli/files.h"
#include "cli/queue/published.h"
#include "cli/queue/selector.h"
#include "cli/table.h"

namespace orslot {
namespace {

struct QueueOptions {
  ClusterFlags cluster;
  std::string selector;
  std::string output = "table";
};

std::vector<TextRow> RowsOf(const std::vector<QueueEntry>& entries, const QueueOptions& options) {
  const Time now = WallClock();
  const bool wide = options.output == "wide";
  std::vector<TextRow> rows = {
      {"NAMESPACE", "POSITION", "NAME", "PODS", "PRIORITY", "WAITED", "REASON", "EXPECTED START"}};
  if (wide) rows[0].insert(rows[0].end(), {"FIRST POD", "OBSTACLES"});
  for (const auto& [position, workload, pods] : entries) {
    TextRow& row = rows.emplace_back(TextRow{
        workload.ns, std::to_string(position), ToString(NameOf(workload)), std::to_string(pods),
        fmt::format("{}{}", workload.key.priority,
                    workload.key.bumped != Time() ? " (bumped)" : ""),
        Roughly(now - workload.key.since), std::string(NameOf(workload.reason)),
        DescribeStart(workload.start, now)});
    if (wide) row.insert(row.end(), {workload.pods[0].name, workload.explanation->message});
  }
  for (TextRow& row : rows) {
    if (!options.cluster.all_namespaces) row.erase(row.begin());
  }
  return rows;
}

int ShowQueue(const QueueOptions& options) {
  LiveCluster cluster(options.cluster);
  std::vector<QueueEntry> entries = ReadQueue(cluster);
  const Selected selected(cluster, options.selector);
  std::erase_if(entries, [&](const QueueEntry& it) {
    return !selected.Has(it.workload.ns, NameOf(it.workload), it.workload.pods[0].name, it.pods);
  });
  if (options.output == "json") {
    JsonArray workloads;
    for (const QueueEntry& entry : entries) workloads.Add(ToJson(entry));
    Print(JsonObject{{"workloads", workloads}}.text() + '\n');
  } else if (entries.empty()) {
    Print("No workload waits" + (cluster.ns().empty() ? "" : cluster.Where()) + ".\n");
  } else {
    Print(AsColumns(RowsOf(entries, options)));
  }
  return kExitOk;
}

}  // namespace

Command QueueCommand() {
  const auto options = std::make_shared<QueueOptions>();
  return {
      "queue", "List the waiting workloads, with their places and expected starts",
      "orslot queue -n vision",
      options->cluster.With(ClusterFlags::Scope::kNamespaceOrAll, {SelectorFlag(options->selector),
                                                                   {"-o,--output",
                                                                    &options->output,
                                                                    "FORMAT",
                                                                    "wide adds the obstacles",
                                                                    false,
                                                                    {"table", "wide", "json"}}}),
      [options] { return ShowQueue(*options); }};
}

}  // namespace orslot
