// Clusters and workloads in a line or two.

#pragma once

#include <fmt/format.h>
#include <gmock/gmock.h>

#include "model/text/error.h"
#include "simulator/replay.h"

namespace orslot {

inline constexpr int kHour = 3600;

// `name` up to its first "-" is its GPU model.
inline std::string NodeYaml(std::string_view name, int cpu, int gpus = 0) {
  return fmt::format(
      "---\n{{kind: Node, metadata: {{name: {}, labels: {{nvidia.com/gpu.product: {}}}}}, status: "
      "{{allocatable: {{cpu: {}, nvidia.com/gpu: {}, pods: 110}}}}}}\n",
      name, name.substr(0, name.find('-')), cpu, gpus);
}

// `shapes` is YAML; `more` is further JSON members.
inline std::string JobLine(std::string_view name, int arrival, std::string_view shapes,
                           std::string_view more = "") {
  return fmt::format(R"({{"name": "{}", "arrival": {}, "or_slot": "{}"{}{}}})", name, arrival,
                     shapes, more.empty() ? "" : ", ", more) +
         '\n';
}

inline std::string Cores(int cores, int seconds) {
  return fmt::format("[{{label: cpu, resources: {{cpu: {}}}, duration: {}}}]", cores, seconds);
}

inline std::string Guarantee(std::string_view team, int gpus, std::string_view more = "") {
  return fmt::format(
      "---\n{{kind: Allocation, metadata: {{name: {}}}, spec: {{guaranteed: "
      "{{nvidia.com/gpu: {}}}{}}}}}\n",
      team, gpus, more);
}

// `annotations` is the inside of a JSON object.
inline std::string GpuJob(std::string_view ns, std::string_view name, int arrival, int gpus,
                          int run_time, std::string_view annotations = "") {
  return JobLine(name, arrival, fmt::format("[{{label: gpu, resources: {{gpu: {}}}}}]", gpus),
                 fmt::format(R"("namespace": "{}", "runTime": {}, "annotations": {{{}}})", ns,
                             run_time, annotations));
}

inline Setting SettingOf(std::string_view changes) {
  if (changes.empty()) return {};
  return Changed({}, changes, [](const std::string&) { return SchedulerConfig(); });
}

struct Simulated {
  Simulated(std::string_view nodes, std::string_view jobs, std::string_view changes = "")
      : workload(ParseWorkload(jobs, {})),
        replay(RunReplay(ParseSimulatedCluster(nodes, {}), workload, SettingOf(changes))) {}

  // Each job as "shape node start-end" for each of its runs, or "-" if it never started.
  std::vector<std::string> Grants() const {
    std::vector<std::string> grants;
    for (const Fate& fate : replay.fates) {
      std::vector<std::string> runs;
      for (const Fate::Run& run : fate.runs) {
        runs.push_back(fmt::format("{} {} {:.0f}-{:.0f}", run.shape, run.node, Seconds(run.start),
                                   Seconds(run.end)));
      }
      grants.push_back(runs.empty() ? "-" : fmt::to_string(fmt::join(runs, ", ")));
    }
    return grants;
  }

  Workload workload;
  Replay replay;
};

inline auto Refuses(const std::string& message) {
  return testing::ThrowsMessage<InputError>(testing::HasSubstr(message));
}

}  // namespace orslot
