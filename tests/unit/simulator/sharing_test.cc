// What sharing a cluster does to each job of a team.

#include "simulator/results.h"
#include "tests/unit/simulator/support.h"

namespace orslot {

namespace {

using testing::ElementsAre;
using testing::HasSubstr;

std::string GpuNodes(int count, int gpus) {
  std::string nodes;
  for (int i = 0; i < count; ++i) nodes += NodeYaml(fmt::format("n{}", i), 64, gpus);
  return nodes;
}

std::string UsersJob(std::string_view user, int serial, int arrival, int gpus, int run_time) {
  return JobLine(fmt::format("{}-{}", user, serial), arrival,
                 fmt::format("[{{label: gpu, resources: {{gpu: {}}}}}]", gpus),
                 fmt::format(R"("namespace": "a", "runTime": {}, "labels": {{"user": "{}"}})",
                             run_time, user));
}

TEST(Sharing, ALargeJobBehindItsTeamsSweepStartsSoonAndWhenItIsTold) {
  const std::string declared = R"("orslot.io/duration": "1h")";
  std::string jobs;
  for (int i = 0; i < 4; ++i)
    jobs +=
        GpuJob("a", fmt::format("long-{}", i), 0, 8, 200 * 3600, R"("orslot.io/duration": "200h")");
  for (int at = 0; at < 8 * 3600; at += 100) {
    jobs += GpuJob("b", fmt::format("sweep-{}", at), at, 1, 3600, declared);
    if (at == 2 * 3600) jobs += GpuJob("b", "large", at + 1, 8, 3600, declared);
  }
  const Workload workload = ParseWorkload(jobs, {});
  const Replay replay =
      RunReplay(ParseSimulatedCluster(GpuNodes(8, 8) + Guarantee("a", 32) + Guarantee("b", 32), {}),
                workload, {.forecasts = true});

  const Fate& large = *std::ranges::find(replay.fates, "large",
                                         [](const Fate& it) { return it.job->pod.ref.name; });
  EXPECT_LT(Seconds(large.start() - large.job->arrival), 2 * 3600);
  // Jobs that are still to come can take room for `starvationAfter`.
  EXPECT_NEAR(Seconds(large.expected_start.value()), Seconds(large.start()), 3600);
  EXPECT_EQ(replay.evictions, 0);
}

TEST(Sharing, AUsersJobStartsAtTheNextFreeGpuBehindAColleaguesSweep) {
  std::string jobs;
  for (int i = 0; i < 300; ++i) jobs += UsersJob("ann", i, 0, 1, 3600 + 450 * (i % 8));
  const Simulated run(GpuNodes(1, 8) + Guarantee("a", 8, ", shareBy: user"),
                      jobs + UsersJob("bo", 0, 3700, 1, 60));
  EXPECT_EQ(Seconds(run.replay.fates.back().start()), 4050);
}

TEST(Sharing, TwoUsersGetEqualWorkWhateverTheirJobsAre) {
  constexpr Duration kContended = std::chrono::hours(48);
  for (const auto& [gpus, run_time, guaranteed] : {std::tuple(1, 600, 16),
                                                   {1, 7200, 16},
                                                   {2, 1800, 16},
                                                   {4, 3600, 16},
                                                   {8, 7200, 16},
                                                   {1, 600, 0},
                                                   {4, 3600, 0}}) {
    std::string jobs;
    for (int i = 0; i < 900; ++i) jobs += UsersJob("ann", i, 0, 1, 3000 + i % 7 * 200);
    for (int i = 0; i < 900 * 3600 / gpus / run_time; ++i)
      jobs += UsersJob("bo", i, 60, gpus, run_time + i % 5 * 20);
    const Simulated run(GpuNodes(2, 8) + Guarantee("a", guaranteed, ", shareBy: user"), jobs);

    std::map<char, double> work;
    for (const Fate& fate : run.replay.fates) {
      const Duration time =
          std::min(fate.last().end, kContended) - std::min(fate.last().start, kContended);
      work[fate.job->pod.ref.name[0]] += fate.last().price * Seconds(time);
    }
    EXPECT_NEAR(work['a'] / work['b'], 1, 0.1)
        << gpus << " GPUs for " << run_time << " s, within " << guaranteed;
  }
}

TEST(Sharing, OffRunsEachTeamOnItsGuaranteeAndTellsWhoEndsLaterWithIt) {
  const std::string cluster = GpuNodes(2, 2) + Guarantee("a", 2) + Guarantee("b", 1);
  const std::string jobs =
      GpuJob("b", "first", 0, 1, 100) + GpuJob("b", "second", 0, 1, 100) +
      GpuJob("b", "too-large", 0, 2, 100) + GpuJob("a", "long", 200, 2, 30'000) +
      GpuJob("b", "borrows", 200, 1, 30'000) + GpuJob("b", "more", 200, 1, 30'000) +
      GpuJob("guest", "late", 300, 1, 100);
  const Simulated alone(cluster, jobs, "sharing=off");
  EXPECT_THAT(alone.Grants(),
              ElementsAre("gpu n1 0-100", "gpu n1 100-200", "-", "gpu n0 200-30200",
                          "gpu n1 200-30200", "gpu n1 30200-60200", "gpu n1 300-400"));

  const Simulated shared(cluster, jobs);
  std::array replays = {shared.replay, alone.replay};
  CompareSharing(replays);
  EXPECT_EQ(replays[0].harm.value().later, 1);  // The guest has no guarantee to reclaim by.
  EXPECT_EQ(replays[0].harm.value().worst, 29'900);
  EXPECT_THAT(ToText(ReportOf(replays)), HasSubstr("Over an hour later for sharing"));
  EXPECT_THAT([&] { Simulated(GpuNodes(1, 2), jobs, "sharing=off"); },
              Refuses("needs an Allocation"));
}

}  // namespace

}  // namespace orslot
