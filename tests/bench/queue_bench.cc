// How long the Scheduler takes to pass freed room on, under a deep queue. docs/performance.md has
// the figures.

#include <benchmark/benchmark.h>
#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <deque>
#include <random>

#include "codec/pod_reader.h"
#include "policies/scheduler.h"

namespace orslot {
namespace {

using namespace std::chrono_literals;

constexpr int kKinds = 100;
constexpr int kNamespaces = 10;
constexpr int kPodsPerNode = 30;
constexpr Amount kMi = Amount{1} << 20;
constexpr int kPasses = 1000;

// Full nodes, no two alike, and pods that wait for one core. Each end lets exactly one start. One
// pod on each node has a lower priority and no core, so preemption must be weighed and never helps.
class CrowdedCluster {
 public:
  CrowdedCluster(int nodes, int waiting) {
    scheduler_.SetTime(ParseTime("2030-01-01T00:00:00Z"));
    std::mt19937 random(1);
    for (int i = 0; i < nodes; ++i) {
      scheduler_.SetNode({.name = fmt::format("n{}", i),
                          .allocatable = {{"cpu", kPodsPerNode * kUnit},
                                          {"memory", 65'536 * kMi},
                                          {"nvidia.com/gpu", 4 * kUnit},
                                          {"pods", 110 * kUnit}}});
      const std::string victim = fmt::format("victim-{}", i);
      scheduler_.SetPod({.ref = {"others", victim, victim},
                         .node = fmt::format("n{}", i),
                         .priority = -1,
                         .requests = {{"pods", kUnit}}});
    }
    for (int i = 0; i < nodes * kPodsPerNode; ++i) {
      const std::string& uid = running_.emplace_back(fmt::format("running-{}", i));
      const Amount memory = static_cast<Amount>(1 + random() % 1024) * kMi;
      scheduler_.SetPod({.ref = {"others", uid, uid},
                         .node = fmt::format("n{}", i % nodes),
                         .requests = {{"cpu", kUnit}, {"memory", memory}, {"pods", kUnit}}});
    }
    for (int kind = 0; kind < kKinds; ++kind) kinds_.push_back(PodOfKind(kind));
    for (int i = 0; i < waiting; ++i) Arrive();
    scheduler_.Start();
    scheduler_.RunToRest();
  }

  std::vector<Action> EndOnePod(Duration later) {
    scheduler_.SetTime(scheduler_.now() + later);
    scheduler_.RemovePod(running_.front());
    running_.pop_front();
    return scheduler_.RunToRest();
  }

  // Binds the pod that `actions` release, and queues another. False unless there is just one.
  bool Refill(const std::vector<Action>& actions) {
    if (scheduler_.Summary().tickets != 1) return false;
    for (const Action& action : actions) {
      const auto* ungate = std::get_if<action::Ungate>(&action);
      if (ungate == nullptr) continue;
      const std::string& uid = running_.emplace_back(ungate->pod.uid);
      scheduler_.Changed(uid, ungate->id, Outcome::kDone);
      scheduler_.Bind(uid, scheduler_.TicketOf(uid)->node);
      scheduler_.Bound(uid, Outcome::kDone);
    }
    Arrive();
    scheduler_.RunToRest();
    return scheduler_.Summary().tickets == 0;
  }

 private:
  static Pod PodOfKind(int kind) {
    const Document object = Document::Parse(fmt::format(R"(
      metadata:
        annotations:
          or_slot: |
            - {{label: gpu, resources: {{cpu: 1, memory: {0}Mi, gpu: 1}}}}
            - {{label: cpu, resources: {{cpu: 2, memory: {0}Mi}}}}
      spec: {{containers: [{{name: main}}]}})",
                                                        100 + kind));
    return PodReader({"nvidia.com/gpu"})
        .ReadNew(object.root(), fmt::format("team-{}", kind % kNamespaces));
  }

  void Arrive() {
    Pod pod = kinds_[arrivals_ % kKinds];
    pod.ref.name = pod.ref.uid = fmt::format("waiting-{}", arrivals_++);
    Pending pending = *pod.pending;
    pending.gated = true;
    pending.record = {pod.ref.uid, {{1, 0}}, {scheduler_.now()}};
    pod.pending = std::make_shared<Pending>(std::move(pending));
    scheduler_.SetPod(pod);
  }

  Scheduler scheduler_{SchedulerConfig()};
  std::vector<Pod> kinds_;
  std::deque<std::string> running_;
  int arrivals_ = 0;
};

// Pods end 100 ms apart, so that the periodic reviews of the queue fall into some of the passes.
void QueuePass(benchmark::State& state) {
  CrowdedCluster cluster(static_cast<int>(state.range(0)), static_cast<int>(state.range(1)));
  std::vector<double> milliseconds;
  for (auto _ : state) {
    const auto began = std::chrono::steady_clock::now();
    const std::vector<Action> actions = cluster.EndOnePod(100ms);
    const std::chrono::duration<double> took = std::chrono::steady_clock::now() - began;
    state.SetIterationTime(took.count());
    milliseconds.push_back(took.count() * 1000);
    if (!cluster.Refill(actions)) return state.SkipWithError("exactly one pod must start");
  }
  std::sort(milliseconds.begin(), milliseconds.end());
  state.counters["median_ms"] = milliseconds[milliseconds.size() / 2];
  state.counters["p99_ms"] = milliseconds[milliseconds.size() * 99 / 100];
}

BENCHMARK(QueuePass)
    ->ArgNames({"nodes", "waiting"})
    ->Args({500, 500})
    ->Args({500, 5000})
    ->Args({5000, 5000})
    ->Args({5000, 50'000})
    ->Iterations(kPasses)
    ->UseManualTime()
    ->Unit(benchmark::kMillisecond);

}  // namespace
}  // namespace orslot
