// The longest that one tenant's input keeps another's admission waiting.

#include <benchmark/benchmark.h>
#include <fmt/format.h>
#include <algorithm>
#include "codec/pod_patches.h"
#include "model/text/error.h"
#include "model/text/json.h"
#include "tests/bench/deep_queue.h"

namespace orslot {
namespace {

using namespace std::chrono_literals;

constexpr int kTries = 5;

template <typename Make>
JsonArray ListOf(int count, Make make) {
  JsonArray list;
  for (int i = 0; i < count; ++i) list.Add(make(i));
  return list;
}

std::string Shapes(int count, int salt) {
  return ListOf(
             count,
             [&](int i) {
               return Json::Raw(fmt::format(
                   R"({{"label": "s{}", "resources": {{"cpu": {}, "memory": "{}Mi", "gpu": 1}}}})",
                   i, 1 + i % 8, 1 + salt + i));
             })
      .text();
}

std::string Manifest(const JsonObject& annotations, JsonObject spec = {},
                     const JsonArray& env = {}) {
  spec.Add("containers", JsonArray{JsonObject{{"name", "main"}, {"env", env}}});
  return JsonObject{{"metadata", JsonObject{{"annotations", annotations}}}, {"spec", spec}}.text();
}

std::string WithWorkers(int workers, int salt) {
  return Manifest({{"or_slot", R"({"within": "socket", "slots": )" + Shapes(64, salt) + "}"},
                   {"orslot.io/workers", std::to_string(workers)},
                   {"orslot.io/group", "large"},
                   {"orslot.io/group-within", "rack"}});
}

std::string WithTolerations(int count, int salt) {
  const auto toleration = [&](int i) {
    return JsonObject{{"key", fmt::format("example.com/{}-{}", salt, i)}, {"operator", "Exists"}};
  };
  return Manifest({{"or_slot", Shapes(64, salt)}}, {{"tolerations", ListOf(count, toleration)}});
}

std::string WithEnv(int count, int salt) {
  const auto variable = [](int i) {
    return JsonObject{{"name", fmt::format("V{}", i)}, {"value", "x"}};
  };
  return Manifest({{"or_slot", Shapes(64, salt)}}, {}, ListOf(count, variable));
}

std::string WithAffinity(int count, int salt) {
  const JsonArray values = ListOf(count, [&](int i) { return fmt::format("n{}", i + salt); });
  const JsonObject rule{{"key", "kubernetes.io/hostname"}, {"operator", "In"}, {"values", values}};
  const JsonObject terms{
      {"nodeSelectorTerms", JsonArray{JsonObject{{"matchExpressions", JsonArray{rule}}}}}};
  const JsonObject nodes{{"requiredDuringSchedulingIgnoredDuringExecution", terms}};
  return Manifest({{"or_slot", Shapes(64, salt)}},
                  {{"affinity", JsonObject{{"nodeAffinity", nodes}}}});
}

// From the body to the patch. Each try is of another request, so that nothing is remembered.
void StallByDryRun(benchmark::State& state, std::string (*make)(int, int), bool past_limit) {
  DeepQueue queue(DeepQueue::Plight::kBalance, "preferred", 0);
  double longest = 0;
  int salt = 0;
  for (auto _ : state) {
    std::string body = make(static_cast<int>(state.range(0)), salt++);
    std::string refusal;
    longest =
        std::max(longest, Timed([&] {
                   try {
                     const Document object = Document::ParseJson(std::move(body));
                     const Pod pod = PodReader({}).ReadNew(object.root(), "greedy");
                     const AdmissionResponse response =
                         queue.scheduler().Admit(pod, {"id", /*dry_run=*/true});
                     benchmark::DoNotOptimize(AdmissionPatch(object.root(), pod, response.record,
                                                             "orslot", response.gated, false));
                   } catch (const InputError& error) {
                     refusal = error.what();
                   }
                 }));
    if (refusal.empty() == past_limit) return state.SkipWithError(("refusal: " + refusal).c_str());
  }
  state.counters["stall_ms"] = longest;
}

// Each member has its own amount of memory, and the last fits nowhere until more pods end.
void StallByGroup(benchmark::State& state) {
  DeepQueue queue(DeepQueue::Plight::kRoom, "preferred", 0);
  const auto members = static_cast<int>(state.range(0));
  for (int i = 0; i < members; ++i) {
    const std::string request =
        fmt::format("[{{label: w, resources: {{memory: {}Mi, gpu: 1}}}}]", 1 + i);
    queue.AddWaiting(queue.Read(Manifest({{"or_slot", request},
                                          {"orslot.io/workers", std::to_string(members)},
                                          {"orslot.io/group", "large"}}),
                                "greedy"));
  }
  for (int i = kTries + 1; i < members; ++i) queue.EndOnePod();
  DeepQueue::Work longest;
  for (auto _ : state) {
    queue.EndOnePod();
    const DeepQueue::Work work = queue.RunFor(100ms, /*beside_another=*/true);
    longest = {std::max(longest.total_ms, work.total_ms),
               std::max(longest.longest_ms, work.longest_ms)};
  }
  queue.EndOnePod();
  queue.RunFor(100ms);
  if (queue.Refill() != members)
    return state.SkipWithError("the whole group must start, once it fits");
  state.counters["stall_ms"] = longest.longest_ms;
  state.counters["work_ms"] = longest.total_ms;
}

BENCHMARK(StallByGroup)->Arg(64)->Arg(640)->Arg(1280)->Iterations(kTries);
BENCHMARK_CAPTURE(StallByDryRun, workers, WithWorkers, false)->Arg(10'000)->Iterations(kTries);
BENCHMARK_CAPTURE(StallByDryRun, tolerations, WithTolerations, false)->Arg(256)->Iterations(kTries);
BENCHMARK_CAPTURE(StallByDryRun, tolerations, WithTolerations, true)
    ->Arg(20'000)
    ->Iterations(kTries);
BENCHMARK_CAPTURE(StallByDryRun, env, WithEnv, false)->Arg(10'000)->Iterations(kTries);
BENCHMARK_CAPTURE(StallByDryRun, env, WithEnv, true)->Arg(60'000)->Iterations(kTries);
BENCHMARK_CAPTURE(StallByDryRun, affinity, WithAffinity, false)->Arg(10'000)->Iterations(kTries);
BENCHMARK_CAPTURE(StallByDryRun, affinity, WithAffinity, true)->Arg(100'000)->Iterations(kTries);

}  // namespace

}  // namespace orslot
