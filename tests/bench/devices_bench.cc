// What Dynamic Resource Allocation costs, beside a device plugin.
// docs/performance.md has the figures.

#include <benchmark/benchmark.h>
#include <fmt/format.h>
#include <malloc.h>

#include <random>

#include "codec/device_reader.h"
#include "policies/scheduler.h"

namespace orslot {
namespace {

constexpr int kNodes = 5000;
constexpr int kDevices = 8;
const std::string kGpu = "nvidia.com/gpu";

// With the attributes that NVIDIA's driver gives.
ResourceSlice SliceOf(const std::string& node) {
  std::string devices;
  for (int i = 0; i < kDevices; ++i) {
    devices += fmt::format(
        R"({}{{"name": "gpu-{}", "capacity": {{"memory": {{"value": "80Gi"}}}}, "attributes": {{
        "type": {{"string": "gpu"}}, "uuid": {{"string": "GPU-5c1f0a52-7be3-4c11-9d0e-{}-{}"}},
        "productName": {{"string": "NVIDIA H100 80GB HBM3"}}, "brand": {{"string": "Nvidia"}},
        "architecture": {{"string": "Hopper"}}, "cudaComputeCapability": {{"version": "9.0.0"}},
        "driverVersion": {{"version": "580.65.6"}}, "cudaDriverVersion": {{"version": "13.0.0"}},
        "resource.kubernetes.io/pcieRoot": {{"string": "pci0000:{}0"}}}}}})",
        i > 0 ? "," : "", i, node, i, i);
  }
  const Document slice = Document::ParseJson(fmt::format(
      R"({{"metadata": {{"name": "{0}-gpu.nvidia.com-x7k2p"}}, "spec": {{"nodeName": "{0}",
                  "driver": "gpu.nvidia.com", "pool": {{"name": "{0}"}}, "devices": [{1}]}}}})",
      node, devices));
  return ReadResourceSlice(slice.root());
}

// No two nodes have the same room.
void AmongDevices(benchmark::State& state, bool by_claims) {
  Scheduler scheduler{SchedulerConfig()};
  std::mt19937 random(1);
  for (int i = 0; i < kNodes; ++i) {
    const std::string node = fmt::format("node-{}", i);
    scheduler.SetNode({.name = node,
                       .allocatable = {{"cpu", 96 * kUnit},
                                       {kGpu, by_claims ? 0 : kDevices * kUnit},
                                       {"pods", 110 * kUnit}}});
    scheduler.SetPod({.ref = {"others", node, node},
                      .node = node,
                      .requests = {{"cpu", static_cast<Amount>(random() % 90'000)}}});
  }
  scheduler.Start();
  const size_t before = mallinfo2().uordblks;
  scheduler.SetDeviceClass({.name = "gpu.nvidia.com", .selector = {"gpu.nvidia.com"}});
  for (int i = 0; i < kNodes && by_claims; ++i)
    scheduler.SetSlice(SliceOf(fmt::format("node-{}", i)));
  scheduler.RunToRest();
  state.counters["slices_MB"] =
      (static_cast<double>(mallinfo2().uordblks) - static_cast<double>(before)) / 1e6;

  const std::string source = "[{label: gpu, resources: {cpu: 8, gpu: 1}}]";
  const Pod pod{.ref = {"bench", "pod"},
                .requirements = std::make_shared<PodRequirements>(PodRequirements{
                    std::make_shared<Request>(ParseRequest(source, {})), source, kGpu, "bench"}),
                .pending = std::make_shared<Pending>(Pending{.annotated = true})};
  const Creation dry_run{.id = "id", .dry_run = true};
  const AdmissionResponse response = scheduler.Admit(pod, dry_run);
  if (!response.has_room || response.record.adds_claim != by_claims)
    state.SkipWithError("it must fit");
  for (auto _ : state) benchmark::DoNotOptimize(scheduler.Admit(pod, dry_run));
}

BENCHMARK_CAPTURE(AmongDevices, plugin, false)->Unit(benchmark::kMillisecond);
BENCHMARK_CAPTURE(AmongDevices, claims, true)->Unit(benchmark::kMillisecond);

}  // namespace
}  // namespace orslot
