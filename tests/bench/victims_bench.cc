// How long the Scheduler takes to choose victims. docs/performance.md has the figures.

#include <benchmark/benchmark.h>
#include <fmt/format.h>

#include <random>

#include "policies/scheduler.h"

namespace orslot {
namespace {

using namespace std::chrono_literals;

constexpr int kNodes = 5000;
constexpr int kPodsPerNode = 30;
constexpr int kGpusPerNode = 8;
constexpr int kTeams = 20;
constexpr int kWorkers = 64;
const std::string kGpu = "nvidia.com/gpu";

Allocation Guaranteed(const std::string& team, Amount gpus) {
  return {team,
          team,
          {},
          {.has_credits = false, .team_quota = {.guaranteed = {{{}, {{kGpu, gpus * kUnit}}}}}}};
}

// Every GPU is taken, by pods of all ages. Half of them borrow.
void Fill(Scheduler& scheduler) {
  std::mt19937 random(1);
  for (int team = 0; team < kTeams; ++team) {
    scheduler.SetAllocation(
        Guaranteed(fmt::format("team-{}", team), kNodes * kGpusPerNode / kTeams / 2));
  }
  for (int i = 0; i < kNodes; ++i) {
    const std::string node = fmt::format("n{}", i);
    scheduler.SetNode(
        {.name = node,
         .allocatable = {
             {"cpu", 96 * kUnit}, {kGpu, kGpusPerNode * kUnit}, {"pods", 110 * kUnit}}});
    for (int p = 0; p < kPodsPerNode; ++p) {
      const Resources held = {
          {"cpu", 3 * kUnit}, {kGpu, p < kGpusPerNode ? kUnit : 0}, {"pods", kUnit}};
      const std::string uid = fmt::format("{}-{}", node, p);
      const Time started = scheduler.now() - std::chrono::seconds(random() % 100'000);
      scheduler.SetPod(
          {.ref = {fmt::format("team-{}", random() % kTeams), uid, uid},
           .node = node,
           .requests = held,
           .started = started,
           .grant = Grant{"default", {held}, started},
           .disruption = {.ours = true, .preemptible = true, .returns = true, .started = true}});
    }
  }
}

// The time is that of the pass which asks for the evictions. They are then refused.
void ChooseVictims(benchmark::State& state, bool by_guarantee) {
  Scheduler scheduler({.explain_waits = false, .save_balances = false, .safety_net_period = {}});
  scheduler.SetTime(ParseTime("2030-01-01"));
  if (by_guarantee) scheduler.SetAllocation(Guaranteed("owner", Amount{kWorkers} * kGpusPerNode));
  Fill(scheduler);
  scheduler.Start();
  scheduler.RunToRest();
  scheduler.Balances();  // Works out who borrows, as the server's first save does.

  const std::string source = "[{label: gpu, resources: {cpu: 24, gpu: 4}}]";
  const auto request = std::make_shared<Request>(ParseRequest(source, {}));
  Pod pod{.ref = {"owner", "worker"},
          .priority = by_guarantee ? 0 : 1,
          .requirements =
              std::make_shared<PodRequirements>(PodRequirements{.request = request,
                                                                .source = source,
                                                                .gpu_resource = kGpu,
                                                                .ns = "owner",
                                                                .priority = by_guarantee ? 0 : 1,
                                                                .preemptible = true}),
          .pending = std::make_shared<Pending>(
              Pending{.annotated = true,
                      .record = AdmissionRecord{"", {request->listed[0].counts}},
                      .group = {"group", kWorkers},
                      .gated = true})};
  for (auto _ : state) {
    state.PauseTiming();
    for (int i = 0; i < kWorkers; ++i) {
      pod.ref.uid = std::to_string(i);
      scheduler.SetPod(pod);
    }
    state.ResumeTiming();
    const std::vector<Action> actions = scheduler.RunToRest();
    state.PauseTiming();
    const auto is_evict = [](const Action& it) {
      return std::holds_alternative<action::Evict>(it);
    };
    const auto evict = std::ranges::find_if(actions, is_evict);
    if (evict == actions.end()) {
      state.SkipWithError("the group must get victims");
      break;
    }
    state.counters["victims"] = static_cast<double>(std::get<action::Evict>(*evict).pods.size());
    for (int i = 0; i < kWorkers; ++i) scheduler.RemovePod(std::to_string(i));
    scheduler.Evicted(std::get<action::Evict>(*evict).id, Outcome::kRefused);
    scheduler.SetTime(scheduler.now() + 1min);
    scheduler.RunToRest();
    state.ResumeTiming();
  }
}

BENCHMARK_CAPTURE(ChooseVictims, guarantee, true)->Unit(benchmark::kMillisecond)->Iterations(20);
BENCHMARK_CAPTURE(ChooseVictims, priority, false)->Unit(benchmark::kMillisecond)->Iterations(20);

}  // namespace
}  // namespace orslot
