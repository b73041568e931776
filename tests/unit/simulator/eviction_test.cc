// What evictions, reservations and placement do to jobs' times.

#include "codec/config_file.h"
#include "simulator/results.h"
#include "tests/unit/simulator/support.h"

namespace orslot {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

TEST(Eviction, LosesTheWorkSinceTheLastCheckpointOrAllOfIt) {
  const auto run_with = [](std::string_view annotations) {
    return Simulated(
        NodeYaml("n", 4, 1) + Guarantee("a", 1),
        GpuJob("b", "victim", 0, 1, 1000, annotations) + GpuJob("a", "own", 700, 1, 100));
  };
  EXPECT_THAT(run_with("").Grants(), ElementsAre("gpu n 0-700, gpu n 800-1800", "gpu n 700-800"));

  const Simulated saves = run_with(R"("orslot.io/checkpoint": "5m")");
  EXPECT_THAT(saves.Grants(), ElementsAre("gpu n 0-700, gpu n 800-1200", "gpu n 700-800"));
  EXPECT_EQ(saves.replay.evictions, 1);
  EXPECT_DOUBLE_EQ(saves.replay.work_lost, 100.0 / 1200);
  EXPECT_DOUBLE_EQ(saves.replay.namespaces.at("b").mean_delay, 200);
  EXPECT_THAT(LogOf(saves.replay), HasSubstr(R"("runs":[{"node":"n","shape":"gpu","start":0)"));
  EXPECT_THAT(ToText(ReportOf({&saves.replay, 1})), HasSubstr("work lost"));
}

TEST(Eviction, TakesAGroupWholeAndCountsItsDelayOnce) {
  const Simulated run(NodeYaml("m", 4, 1) + NodeYaml("n", 4, 1) + Guarantee("a", 1),
                      GpuJob("b", "pair", 0, 1, 1000, R"("orslot.io/workers": "2")") +
                          GpuJob("a", "own", 100, 1, 100));
  EXPECT_EQ(run.replay.evictions, 2);
  EXPECT_EQ(run.replay.fates[0].end, std::chrono::seconds(1200));
  EXPECT_EQ(run.replay.fates[1].end, std::chrono::seconds(1200));
  EXPECT_DOUBLE_EQ(run.replay.delay.mean, 100);
}

TEST(Eviction, AJobThatChoseItsWorkersChoosesAgain) {
  const std::string either =
      "[{label: gpu, workers: 2, resources: {gpu: 1}, duration: 100},"
      " {label: cpu, workers: 3, resources: {cpu: 1}, duration: 300}]";
  const Simulated run(NodeYaml("n", 4, 2) + Guarantee("a", 2),
                      JobLine("job", 0, either) + GpuJob("a", "own", 10, 2, 1000));
  EXPECT_THAT(run.Grants(), ElementsAre("gpu n 0-10, cpu n 10-310", "gpu n 10-1010"));
}

TEST(Eviction, AMovedJobGoesOnFromItsCheckpointAtTheNewSpeed) {
  const std::string shapes =
      "[{label: gpu, resources: {gpu: 1}, duration: 1000},"
      " {label: cpu, resources: {cpu: 1}, duration: 4000}]";
  const Simulated run(
      NodeYaml("n", 4, 1),
      GpuJob("a", "first", 0, 1, 800) +
          JobLine("moves", 0, shapes,
                  R"("annotations": {"orslot.io/move": "true", "orslot.io/checkpoint": "1000"})"));
  EXPECT_THAT(run.Grants(), ElementsAre("gpu n 0-800", "cpu n 0-1100, gpu n 1100-1850"));
}

TEST(Eviction, AJobThatNeverGetsFartherIsGivenUp) {
  const Simulated run(
      NodeYaml("n", 4, 8) +
          "---\n{kind: Allocation, metadata: {name: a}, spec: {initial: 30, rate: 50, "
          "maxDebt: 10}}",
      GpuJob("a", "job", 0, 8, 4 * kHour));
  EXPECT_THAT(LogOf(run.replay), HasSubstr("evicted 100 times without saving any work"));
}

TEST(Reservation, ForAFarOffStartLeavesNodesToShortJobs) {
  constexpr int kEnd = 72 * kHour;
  std::string nodes;
  for (int i = 0; i < 20; ++i) nodes += NodeYaml(fmt::format("n{}", i), 8, 8);
  std::string jobs = GpuJob("a", "long", 0, 1, kEnd) +
                     GpuJob("a", "all", 60, 8, kHour, R"("orslot.io/workers": "20")");
  for (int at = 600; at < kEnd + kHour; at += 1000) {
    jobs += GpuJob("b", fmt::format("short-{}", at), at, 8, 300);
  }
  const Simulated run(nodes, jobs);

  EXPECT_LE(run.replay.fates[1].start(), std::chrono::seconds(kEnd + 900));
  EXPECT_LE(run.replay.namespaces.at("b").mean_wait, 600);
}

TEST(Placement, SparesAcceleratorsOfAnyName) {
  const std::string sliced =
      "---\n{kind: Node, metadata: {name: a-mig}, status: {allocatable: "
      "{cpu: 8, nvidia.com/mig-1g.10gb: 7, pods: 110}}}\n";
  const Simulated run(sliced + NodeYaml("plain", 8), JobLine("job", 0, Cores(6, 10)));
  EXPECT_THAT(run.Grants(), ElementsAre("cpu plain 0-10"));
}

TEST(Placement, TakesTheCheaperOfEqualPlaces) {
  Setting setting;
  setting.config = ParseConfig(
                       "prices: [{nodeSelector: {nvidia.com/gpu.product: h100}, resources: {gpu: "
                       "80}}, {resources: {gpu: 20}}]")
                       .scheduler;
  const Workload workload = ParseWorkload(GpuJob("a", "any", 0, 1, 10), {});
  const Cluster cluster = ParseSimulatedCluster(NodeYaml("h100", 8, 1) + NodeYaml("l4", 8, 1), {});
  EXPECT_EQ(RunReplay(cluster, workload, setting).fates[0].last().node, "l4");
}

}  // namespace
}  // namespace orslot
