#include "simulator/alibaba.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <set>

#include "codec/annotations.h"
#include "codec/pod_reader.h"
#include "model/text/error.h"
#include "model/text/json.h"
#include "model/text/text.h"
#include "simulator/csv.h"

namespace orslot {
namespace {

constexpr std::array<std::string_view, 5> kNodeColumns = {"sn", "cpu_milli", "memory_mib", "gpu",
                                                          "model"};
constexpr std::array<std::string_view, 5> kPodColumns = {"name", "cpu_milli", "memory_mib",
                                                         "num_gpu", "gpu_milli"};
constexpr Amount kMebibyte = 1 << 20;
constexpr int64_t kLargestCell = 1'000'000'000;
constexpr int64_t kMostCards = 64;

std::string NameIn(const CsvRow& row, std::string_view column) {
  if (row.Text(column).empty()) throw InputError(fmt::format("{} is empty", column));
  return std::string(row.Text(column));
}

Amount GpusOf(const CsvRow& row) {
  const int64_t cards = row.Integer("num_gpu", kMostCards);
  const int64_t share = row.Integer("gpu_milli", kUnit);
  if (cards > 1 && share != kUnit) {
    throw InputError("gpu_milli must be 1000 where num_gpu is above 1");
  }
  return cards * share;
}

Json AffinityOf(const CsvRow& row, const SchedulerConfig& config) {
  const std::vector<std::string_view> listed = Split(row.Text("gpu_spec"), '|');
  if (listed.empty()) return {};
  const JsonObject model{{"key", config.gpu_model_label},
                         {"operator", "In"},
                         {"values", JsonArray::Of(std::set(listed.begin(), listed.end()))}};
  const JsonArray terms{JsonObject{{"matchExpressions", JsonArray{model}}}};
  return JsonObject{{"nodeAffinity", JsonObject{{"requiredDuringSchedulingIgnoredDuringExecution",
                                                 JsonObject{{"nodeSelectorTerms", terms}}}}}};
}

std::string PodOf(const CsvRow& row, const SchedulerConfig& config) {
  JsonObject resources{{kCpu, fmt::format("{}m", row.Integer("cpu_milli", kLargestCell))},
                       {kMemory, fmt::format("{}Mi", row.Integer("memory_mib", kLargestCell))}};
  const Amount gpus = GpusOf(row);
  if (gpus > 0) resources.Add(config.gpu_resource, FormatAmount(config.gpu_resource, gpus));
  const std::string label = gpus == 0      ? "no-gpu"
                            : gpus < kUnit ? "shared-gpu"
                                           : fmt::format("gpu-{}", gpus / kUnit);
  const JsonArray shapes{JsonObject{{"label", label}, {"resources", resources}}};
  return JsonObject{
      {"metadata", JsonObject{{"annotations", JsonObject{{annotation::kOrSlot, shapes.text()}}}}},
      {"spec", JsonObject{{"containers", JsonArray{JsonObject{{"name", "main"}}}},
                          {"affinity", AffinityOf(row, config)}}}}
      .text();
}

void ReadTimes(const CsvRow& row, Job& job) {
  const auto time = [&](std::string_view column) -> std::optional<Duration> {
    if (row.Text(column).empty()) return std::nullopt;
    return std::chrono::seconds(row.Integer(column, kMaxDuration / std::chrono::seconds(1)));
  };
  job.arrival = time("creation_time").value_or(Duration(0));
  const std::optional<Duration> end = time("deletion_time");
  if (!end) return;
  job.run_time = *end - time("scheduled_time").value_or(job.arrival);
  if (*job.run_time < Duration(0)) throw InputError("deletion_time is before the pod's start");
}

}  // namespace

bool IsAlibabaNodeList(std::string_view text) {
  return HasCsvHeader(text, std::span(kNodeColumns).first(3));
}

Cluster ReadAlibabaNodes(std::string_view text, const SchedulerConfig& config) {
  Cluster cluster;
  std::set<std::string> names;
  ReadCsv(text, kNodeColumns, [&](const CsvRow& row) {
    NodeSpec node{.name = NameIn(row, "sn")};
    if (!names.insert(node.name).second) throw InputError(Quote(node.name) + " is given twice");
    node.allocatable.Set(kCpu, row.Integer("cpu_milli", kLargestCell));
    node.allocatable.Set(kMemory, row.Integer("memory_mib", kLargestCell) * kMebibyte);
    node.allocatable.Set(kPods, kKubeletPods);
    node.shared_gpus = static_cast<int>(row.Integer("gpu", kMostCards));
    if (!row.Text("model").empty()) node.labels[config.gpu_model_label] = row.Text("model");
    cluster.nodes.push_back(std::move(node));
  });
  if (cluster.nodes.empty()) throw InputError("it has no node");
  return cluster;
}

Workload ReadAlibabaPods(std::string_view text, const SchedulerConfig& config) {
  Workload workload;
  PodReader reader(PodOptionsOf(config));
  std::map<std::string, Pod> read;  // Most pods are alike, and share one PodRequirements.
  ReadCsv(text, kPodColumns, [&](const CsvRow& row) {
    if (workload.size() == kMaxJobs) throw InputError(fmt::format("more than {} jobs", kMaxJobs));
    const auto [known, is_new] = read.try_emplace(PodOf(row, config));
    if (is_new) known->second = reader.ReadNew(Document::ParseJson(known->first).root(), "default");
    Job& job = workload.emplace_back(Job{known->second, row.line()});
    job.pod.ref.name = NameIn(row, "name");
    ReadTimes(row, job);
  });
  return workload;
}

}  // namespace orslot
