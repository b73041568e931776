// How long the Scheduler takes to decide for one pod or group. Each case fails if the decision is
// not the expected one. docs/performance.md has the figures.

#include <benchmark/benchmark.h>
#include <fmt/format.h>

#include <array>
#include <random>

#include "policies/scheduler.h"

namespace orslot {
namespace {

constexpr int kNodes = 5000;
constexpr Amount kMi = Amount{1} << 20;
constexpr Amount kGi = Amount{1} << 30;
const std::string kGpu = "nvidia.com/gpu";
const Creation kDryRun{.id = "id", .dry_run = true};

Pod PodAsking(const std::string& request, GroupSpec group = {}) {
  return {.ref = {"bench", "pod"},
          .requirements = std::make_shared<PodRequirements>(PodRequirements{
              std::make_shared<Request>(ParseRequest(request, {})), request, kGpu, "bench"}),
          .pending = std::make_shared<Pending>(
              Pending{.annotated = true, .group = std::move(group), .replaceable = true})};
}

NodeSpec NodeOf(std::string name, const Resources& socket, int sockets) {
  NodeSpec node{.name = std::move(name), .allocatable = {{"pods", 110 * kUnit}}};
  node.sockets.assign(sockets, socket);
  for (int i = 0; i < sockets; ++i) node.allocatable += socket;
  return node;
}

enum class Load { kEmpty, kNinetyPercent, kCrowded };

// Nodes of two sockets, each with 18 cores, 64Gi and a GPU. Under load no two are alike: a socket
// has a pod of 0 to 8 cores one time in ten, and otherwise of 17 to 18, which comes to 90% in all.
// When crowded, that is one time in forty.
std::unique_ptr<Scheduler> TwoSocketCluster(Load load) {
  auto scheduler = std::make_unique<Scheduler>(SchedulerConfig());
  const Resources socket = {{"cpu", 18 * kUnit}, {"memory", 64 * kGi}, {kGpu, kUnit}};
  std::mt19937 random(1);
  for (int i = 0; i < kNodes; ++i) {
    const std::string name = fmt::format("n{}", i);
    scheduler->SetNode(NodeOf(name, socket, 2));
    for (int s = 0; s < 2 && load != Load::kEmpty; ++s) {
      const bool light = random() % (load == Load::kCrowded ? 40 : 10) == 0;
      const auto cores = static_cast<Amount>(light ? random() % 8000 : 17'000 + random() % 1000);
      const Resources used = {{"cpu", cores},
                              {"memory", static_cast<Amount>(random() % 49'152) * kMi},
                              {kGpu, random() % 2 == 0 ? kUnit : 0}};
      const std::string uid = fmt::format("{}-{}", name, s);
      scheduler->SetPod({.ref = {"others", uid, uid},
                         .node = name,
                         .requests = used,
                         .grant = Grant{"default", {used, {{s, used}}}}});
    }
  }
  scheduler->Start();
  scheduler->RunToRest();
  return scheduler;
}

// A dry run makes the whole decision and keeps nothing, so that every iteration meets one cluster.
void Decide(benchmark::State& state, Scheduler& scheduler, const Pod& pod) {
  if (scheduler.Admit(pod, kDryRun).gated) state.SkipWithError("it must fit");
  for (auto _ : state) benchmark::DoNotOptimize(scheduler.Admit(pod, kDryRun));
}

void BestNode(benchmark::State& state, Load load, std::string_view select) {
  Decide(state, *TwoSocketCluster(load),
         PodAsking(fmt::format(R"(
    within: socket
    select: {}
    slots: [{{label: gpu, resources: {{cpu: 8, gpu: 1}}}}, {{label: cpu, resources: {{cpu: 10}}}}])",
                               select)));
}

// Shapes that take from 1 to 8 of each of four resources.
std::string RandomShapes(int count, unsigned seed) {
  std::mt19937 random(seed);
  std::string shapes;
  for (int i = 0; i < count; ++i) {
    const std::array amounts = {1 + random() % 8, 1 + random() % 8, 1 + random() % 8,
                                1 + random() % 8};
    shapes += fmt::format(
        "{{label: s{}, resources: {{cpu: {}, memory: {}Gi, gpu: {}, example.com/fpga: {}}}}},", i,
        amounts[0], amounts[1], amounts[2], amounts[3]);
  }
  return shapes;
}

// One node with 64 of each resource. An iteration is the next of 20 seeded requests.
void SixteenShapes(benchmark::State& state, int sockets, std::string_view count) {
  Scheduler scheduler{SchedulerConfig()};
  const Amount each = 64 / sockets;
  scheduler.SetNode(NodeOf("n",
                           {{"cpu", each * kUnit},
                            {"memory", each * kGi},
                            {kGpu, each * kUnit},
                            {"example.com/fpga", each * kUnit}},
                           sockets));
  scheduler.Start();
  std::vector<Pod> pods;
  for (unsigned seed = 0; seed < 20; ++seed) {
    pods.push_back(
        PodAsking(fmt::format("{{select: densest, within: socket, count: {}, slots: [{}]}}", count,
                              RandomShapes(16, seed))));
  }
  size_t next = 0;
  for (auto _ : state) {
    if (scheduler.Admit(pods[next++ % pods.size()], kDryRun).gated) {
      state.SkipWithError("it must fit");
      break;
    }
  }
}

// The most that the limits allow, where every node needs a search of its own.
void LargestRequest(benchmark::State& state, std::string_view count, std::string_view select) {
  std::string shapes;
  for (size_t i = 0; i < kMaxShapes; ++i) {
    shapes += fmt::format("{{label: s{}, duration: {}m, resources: {{cpu: {}m, memory: {}Mi}}}},",
                          i, i + 1, 100 + i * 37 % 401, 700 + i * 91 % 997);
  }
  Decide(state, *TwoSocketCluster(Load::kNinetyPercent),
         PodAsking(fmt::format("{{select: {}, within: socket, count: {}, slots: [{}]}}", select,
                               count, shapes)));
}

// The same, for a pod that fits nowhere now: it is judged, gated and told each shape's obstacle.
void LargestWait(benchmark::State& state, std::string_view count) {
  std::string shapes;
  for (size_t i = 0; i < kMaxShapes; ++i) {
    shapes += fmt::format("{{label: s{}, resources: {{cpu: {}m, gpu: 1}}}},", i, 17'900 + i);
  }
  const Pod pod = PodAsking(
      fmt::format("{{select: densest, within: socket, count: {}, slots: [{}]}}", count, shapes));
  const std::unique_ptr<Scheduler> scheduler = TwoSocketCluster(Load::kNinetyPercent);
  for (auto _ : state) {
    const AdmissionResponse admission = scheduler->Admit(pod, kDryRun);
    benchmark::DoNotOptimize(scheduler->Diagnose(pod));
    if (!admission.gated || !admission.refusal.empty()) {
      state.SkipWithError("it must wait");
      break;
    }
  }
}

// The first member's admission plans the whole group and books a ticket for each. Letting those
// expire again is not timed.
constexpr int kWorkers = 512;

// The time is that of the pass which gives tickets to so many pods with each request.
void StartGroup(benchmark::State& state, Load load,
                const std::vector<std::pair<int, std::string>>& roles) {
  const std::unique_ptr<Scheduler> scheduler = TwoSocketCluster(load);
  std::vector<Pod> pods;
  for (const auto& [count, request] : roles) {
    Pod pod = PodAsking(request, {"group", kWorkers});
    auto pending = std::make_shared<Pending>(*pod.pending);
    pending->gated = true;
    pending->owner = {Owner::Kind::kJob, "owner", "place"};
    pending->record = {"", {pod.requirements->request->listed[0].counts}};
    pod.pending = pending;
    for (int i = 0; i < count; ++i) {
      pod.ref.uid = std::to_string(pods.size());
      pods.push_back(pod);
    }
  }
  for (auto _ : state) {
    state.PauseTiming();
    for (const Pod& pod : pods) scheduler->SetPod(pod);
    state.ResumeTiming();
    scheduler->RunToRest();
    state.PauseTiming();
    const size_t tickets = scheduler->Summary().tickets;
    for (const Pod& pod : pods) scheduler->RemovePod(pod.ref.uid);
    scheduler->SetTime(scheduler->now() + std::chrono::hours(1));
    scheduler->RunToRest();
    state.ResumeTiming();
    if (tickets != kWorkers) {
      state.SkipWithError("every worker must get a ticket");
      break;
    }
  }
}

// On the crowded cluster, these fit only if many nodes give up their best shape.
void Workers(benchmark::State& state, Load load) {
  StartGroup(state, load, {{kWorkers, R"([
      {label: a, resources: {cpu: 12, gpu: 1}}, {label: b, resources: {cpu: 10, memory: 8Gi}},
      {label: c, resources: {cpu: 7, gpu: 1}}, {label: d, resources: {cpu: 5, memory: 16Gi}}])"}});
}

// A launcher, and two kinds of worker.
void ThreeRoles(benchmark::State& state, Load load) {
  StartGroup(
      state, load,
      {{1, "[{label: launcher, resources: {cpu: 2}}]"},
       {383,
        "[{label: a, resources: {cpu: 8, gpu: 1}}, {label: b, resources: {cpu: 10, memory: 8Gi}}]"},
       {128, "[{label: c, resources: {cpu: 7, memory: 16Gi}}, {label: d, resources: {cpu: 5}}]"}});
}

constexpr auto kMs = benchmark::kMillisecond;

BENCHMARK_CAPTURE(BestNode, empty_preferred, Load::kEmpty, "preferred")->Unit(kMs);
BENCHMARK_CAPTURE(BestNode, empty_densest, Load::kEmpty, "densest")->Unit(kMs);
BENCHMARK_CAPTURE(BestNode, full_preferred, Load::kNinetyPercent, "preferred")->Unit(kMs);
BENCHMARK_CAPTURE(BestNode, full_densest, Load::kNinetyPercent, "densest")->Unit(kMs);
BENCHMARK_CAPTURE(SixteenShapes, one_slot, 1, "1")->Unit(kMs);
BENCHMARK_CAPTURE(SixteenShapes, most_slots, 1, "{min: 1}")->Unit(kMs);
BENCHMARK_CAPTURE(SixteenShapes, most_slots_two_sockets, 2, "{min: 1}")->Unit(kMs);
BENCHMARK_CAPTURE(Workers, empty, Load::kEmpty)->Unit(kMs);
BENCHMARK_CAPTURE(Workers, full, Load::kNinetyPercent)->Unit(kMs);
BENCHMARK_CAPTURE(Workers, crowded, Load::kCrowded)->Unit(kMs);
BENCHMARK_CAPTURE(ThreeRoles, empty, Load::kEmpty)->Unit(kMs);
BENCHMARK_CAPTURE(ThreeRoles, full, Load::kNinetyPercent)->Unit(kMs);
BENCHMARK_CAPTURE(LargestRequest, one_slot_densest, "1", "densest")->Unit(kMs);
BENCHMARK_CAPTURE(LargestRequest, most_slots_densest, "{min: 1}", "densest")->Unit(kMs);
BENCHMARK_CAPTURE(LargestRequest, most_slots_cheapest, "{min: 1}", "cheapest")->Unit(kMs);
BENCHMARK_CAPTURE(LargestWait, two_slots, "2")->Unit(kMs);

}  // namespace
}  // namespace orslot
