// Speeds, time limits and maintenance, over a whole workload.

#include <random>

#include "tests/unit/simulator/support.h"

namespace orslot {
namespace {

using testing::ElementsAre;

const std::string kFastAndSlow = NodeYaml("fast", 4, 1) + NodeYaml("slow", 4, 1);

std::string Either(int gpus = 1) {
  return fmt::format(
      "[{{label: slow, speed: 0.25, resources: {{gpu: {0}}}, nodeSelector: "
      "{{nvidia.com/gpu.product: slow}}}},"
      " {{label: fast, speed: 1, resources: {{gpu: {0}}}, nodeSelector: {{nvidia.com/gpu.product: "
      "fast}}}}]",
      gpus);
}

std::string Declares(int seconds) {
  return fmt::format(R"("annotations": {{"orslot.io/duration": "{}"}})", seconds);
}

TEST(Speed, DividesTheDurationAndMakesAPodWaitWhereThatIsQuicker) {
  const Simulated run(kFastAndSlow, JobLine("first", 0, Either(), Declares(1000)) +
                                        JobLine("long", 0, Either(), Declares(2000)) +
                                        JobLine("short", 0, Either(), Declares(100)));
  EXPECT_THAT(run.Grants(),
              ElementsAre("fast fast 0-1000", "fast fast 1000-3000", "slow slow 0-400"));
}

TEST(Speed, GoesByWhatEarlierPodsTookWhereNothingIsDeclared) {
  const auto grant_after = [](int earlier) {
    return Simulated(kFastAndSlow,
                     JobLine("earlier", 0, Either(), fmt::format(R"("runTime": {})", earlier)) +
                         JobLine("holder", 10'000, Either(), Declares(1000)) +
                         JobLine("next", 10'001, Either(), R"("runTime": 100)"))
        .Grants()[2];
  };
  EXPECT_EQ(grant_after(10), "slow slow 10001-10401");
  EXPECT_EQ(grant_after(5000), "fast fast 11000-11100");
}

TEST(Speed, APodThatHoldsOutReservesTheNodeThatItWaitsFor) {
  const std::string small =
      "[{label: s, resources: {gpu: 1}, nodeSelector: {nvidia.com/gpu.product: fast}}]";
  std::string jobs = JobLine("small", 0, small, Declares(kHour)) +
                     JobLine("large", 1, Either(2), Declares(100 * kHour));
  for (int i = 1; i < 100; ++i)
    jobs += JobLine(fmt::format("small{}", i), i * kHour / 2 - 60, small, Declares(kHour));
  const Simulated run(NodeYaml("fast", 4, 2) + NodeYaml("slow", 4, 2), jobs);
  EXPECT_EQ(run.Grants()[1], "fast fast 3600-363600");
}

TEST(TimeLimit, EndsASimulatedJob) {
  const Simulated run(NodeYaml("n", 4, 1),
                      GpuJob("a", "long", 0, 1, 5000, R"("orslot.io/time-limit": "1000")") +
                          GpuJob("a", "next", 0, 1, 100));
  EXPECT_EQ(run.replay.fates[0].stage, Fate::Stage::kTimedOut);
  EXPECT_THAT(run.Grants()[1], testing::AnyOf("gpu n 1000-1100", "gpu n 1001-1101"));
}

TEST(Workload, TakesSecondsWithAnExponent) {
  const Simulated run(
      NodeYaml("n", 4),
      R"({"name": "a", "arrival": 0E-01, "runTime": 1.5e+2, "requests": {"cpu": 1}})");
  EXPECT_EQ(run.replay.fates[0].end, std::chrono::seconds(150));
}

// Eight nodes of eight GPUs, of which the first `booked` are closed on the fourth day.
std::string Nodes(int booked) {
  std::string nodes;
  for (int i = 0; i < 8; ++i) {
    nodes += fmt::format(
        "---\n{{kind: Node, metadata: {{name: n{}, creationTimestamp: '2030-01-01T00:00:00Z', "
        "annotations: {{orslot.io/unavailable: '{}'}}}}, "
        "status: {{allocatable: {{cpu: 64, nvidia.com/gpu: 8, pods: 110}}}}}}\n",
        i, i < booked ? "2030-01-04T00:00:00Z/2030-01-04T08:00:00Z" : "");
  }
  return nodes;
}

// More than the nodes can run, each for half of its limit or more.
std::string BusyDays(uint64_t seed) {
  std::mt19937_64 random(seed);
  std::string jobs;
  for (int i = 0; i < 900; ++i) {
    const int limit = std::array{1, 1, 2, 4, 12, 24}[random() % 6] * kHour;
    const int gpus = std::array{1, 1, 1, 2, 4, 8}[random() % 6];
    jobs += GpuJob("a", fmt::format("j{}", i), i * 300, gpus,
                   limit / 2 + static_cast<int>(random() % (limit / 2)),
                   fmt::format(R"("orslot.io/time-limit": "{}")", limit));
  }
  return jobs;
}

// On the first `nodes`.
double GpuHours(const Simulated& run, int nodes, std::chrono::hours from, std::chrono::hours to) {
  double hours = 0;
  for (const Fate& fate : run.replay.fates) {
    for (const Fate::Run& each : fate.runs) {
      const Duration overlap =
          std::min<Duration>(each.end, to) - std::max<Duration>(each.start, from);
      if (each.node[1] - '0' >= nodes || overlap <= Duration(0)) continue;
      const Amount gpus = fate.job->request().shapes[0].resources["nvidia.com/gpu"];
      hours += Seconds(overlap) / kHour * static_cast<double>(gpus) / kUnit;
    }
  }
  return hours;
}

TEST(Maintenance, FindsItsNodesEmptyWithNoEvictionAndKeepsThemBusyUntilThen) {
  using std::chrono::hours;
  for (const uint64_t seed : {1, 2}) {
    const Simulated open(Nodes(0), BusyDays(seed));
    for (const int booked : {2, 8}) {
      const Simulated closed(Nodes(booked), BusyDays(seed));
      const double share = GpuHours(closed, booked, hours(48), hours(72)) /
                           GpuHours(open, booked, hours(48), hours(72));
      RecordProperty(fmt::format("busy_{}_{}", seed, booked), fmt::format("{:.2f}", share));
      EXPECT_GE(share, 0.8) << seed << " " << booked;
      EXPECT_EQ(GpuHours(closed, booked, hours(72), hours(80)), 0);
      EXPECT_GT(GpuHours(closed, booked, hours(80), hours(81)), 0);
      EXPECT_EQ(closed.replay.evictions, 0);
      for (const Fate& fate : closed.replay.fates) EXPECT_EQ(fate.stage, Fate::Stage::kFinished);
    }
  }
}

}  // namespace
}  // namespace orslot
