// A decision about one new pod among 150,000, of which 20,000 have a required anti-affinity.
// docs/performance.md has the figures.
#include <benchmark/benchmark.h>
#include <fmt/format.h>

#include "codec/pod_reader.h"
#include "model/text/json.h"
#include "policies/scheduler.h"

namespace orslot {
namespace {

constexpr int kNodes = 5000;
constexpr int kPodsPerNode = 30;
constexpr int kShyPerNode = 4;

struct Layout {
  int namespaces = 1;
  int replicas = 1;  // Of each service, which keep apart.
  bool across_namespaces = false;
};

Document PodOf(const Layout& layout, int app, bool shy, const std::string& name,
               const std::string& node) {
  const JsonObject labels{{"app", fmt::format("app-{}", app)}};
  JsonObject term{{"labelSelector", JsonObject{{"matchLabels", labels}}}, {"topologyKey", "host"}};
  if (layout.across_namespaces) term.Add("namespaceSelector", JsonObject());
  const JsonObject container{{"name", "main"},
                             {"resources", JsonObject{{"requests", JsonObject{{"cpu", 1}}}}}};
  JsonObject spec{{"nodeName", node}, {"containers", JsonArray{container}}};
  if (shy)
    spec.Add("affinity", JsonObject{{"podAntiAffinity",
                                     JsonObject{{"requiredDuringSchedulingIgnoredDuringExecution",
                                                 JsonArray{term}}}}});
  const JsonObject metadata{
      {"name", name},
      {"namespace", fmt::format("ns-{}", app % layout.namespaces)},
      {"labels", labels},
      {"annotations", JsonObject{{"orslot.io/or_slot", "[{label: small, resources: {cpu: 1}}]"}}}};
  return Document::ParseJson(JsonObject{{"metadata", metadata}, {"spec", spec}}.text());
}

// The time is that of the webhook's decision, which gives the pod a ticket.
void AmongAntiAffinities(benchmark::State& state, Layout layout, bool shy) {
  Scheduler scheduler({.explain_waits = false, .save_balances = false, .safety_net_period = {}});
  scheduler.SetTime(ParseTime("2030-01-01"));
  PodReader reader({});
  const int services = kNodes * kShyPerNode / layout.replicas;
  for (int i = 0; i < kNodes; ++i) {
    const std::string node = fmt::format("n{}", i);
    scheduler.SetNode({.name = node,
                       .labels = {{"host", node}},
                       .allocatable = {{"cpu", 64 * kUnit}, {"pods", 110 * kUnit}}});
    for (int p = 0; p < kPodsPerNode; ++p) {
      const int app = (p * kNodes + i) / layout.replicas;
      scheduler.SetPod(reader.Read(
          PodOf(layout, app, p < kShyPerNode, fmt::format("{}-{}", node, p), node).root()));
    }
  }
  scheduler.Start();
  scheduler.RunToRest();
  int serial = 0;
  for (auto _ : state) {
    state.PauseTiming();
    const std::string id = std::to_string(++serial);
    const int app = serial % services + (shy ? 0 : services);
    const Pod pod = reader.ReadNew(PodOf(layout, app, shy, id, "").root(),
                                   fmt::format("ns-{}", app % layout.namespaces));
    state.ResumeTiming();
    const bool gated = scheduler.Admit(pod, {id}).gated;
    scheduler.RunToRest();
    if (gated) state.SkipWithError("the pod must get a ticket");
  }
}

void Timed(benchmark::internal::Benchmark* row) {
  row->Unit(benchmark::kMillisecond)->Iterations(200);
}

BENCHMARK_CAPTURE(AmongAntiAffinities, plain, Layout{100, 10}, false)->Apply(Timed);
BENCHMARK_CAPTURE(AmongAntiAffinities, small_services, Layout{100, 10}, true)->Apply(Timed);
BENCHMARK_CAPTURE(AmongAntiAffinities, large_services_in_one_namespace, Layout{1, 4000}, true)
    ->Apply(Timed);
BENCHMARK_CAPTURE(AmongAntiAffinities, across_namespaces, Layout{1000, 2, true}, true)
    ->Apply(Timed);

}  // namespace
}  // namespace orslot
