// Expected starts, against what then happens.

#include "simulator/start_estimator.h"

#include <random>

#include "simulator/simulation.h"
#include "tests/unit/simulator/support.h"

namespace orslot {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;

// The expected start of each job that waits after the last arrival, and its real one, in seconds.
std::map<std::string, std::pair<double, double>> ExpectedAndReal(const std::string& nodes,
                                                                 const std::string& jobs,
                                                                 std::string_view changes = "") {
  const Workload workload = ParseWorkload(jobs, {});
  const Setting setting = SettingOf(changes);
  Simulation world(ParseSimulatedCluster(nodes, {}), setting.config);
  for (const Job& job : workload) {
    world.AdvanceTo(job.arrival);
    world.Submit(job, setting.PodOf(job));
  }
  const Duration then = world.now();
  std::map<std::string, size_t> runs_before;
  for (const Fate& fate : world.fates()) runs_before[fate.job->pod.ref.name] = fate.runs.size();

  std::map<std::string, std::pair<double, double>> starts;
  for (const auto& [pod, expected] : EstimateStarts(world.TakeSnapshot(), setting.config).starts) {
    starts[pod.name] = {expected.at != kNever ? Seconds(expected.at - world.epoch()) : -1, -1};
    EXPECT_FALSE(expected.guess);
  }
  EXPECT_EQ(world.now(), then);
  while (world.Drain()) {
  }
  for (const Fate& fate : world.fates()) {
    const std::string& name = fate.job->pod.ref.name;
    if (starts.contains(name) && fate.runs.size() > runs_before[name])
      starts[name].second = Seconds(fate.runs[runs_before[name]].start);
  }
  // A snapshot has only the shape of a pod that runs, so it cannot follow one that has others past
  // its eviction.
  for (const Fate& fate : world.fates()) {
    const size_t before = runs_before[fate.job->pod.ref.name];
    if (before == 0 || !fate.runs[before - 1].evicted || fate.runs[before - 1].end <= then ||
        fate.job->request().shapes[0].label == "any")
      continue;
    const double known_until = Seconds(fate.runs[before - 1].end);
    for (auto& [name, start] : starts) {
      if (std::min(start.first, start.second) >= known_until) start.first = start.second;
    }
  }
  return starts;
}

std::vector<double> Expected(const std::string& nodes, const std::string& jobs) {
  std::vector<double> times;
  for (const auto& [name, start] : ExpectedAndReal(nodes, jobs)) times.push_back(start.first);
  return times;
}

TEST(ExpectedStarts, CountThePodsAhead) {
  std::string jobs;
  for (const char* name : {"a", "b", "c", "d"}) jobs += JobLine(name, 0, Cores(8, 7200));
  EXPECT_THAT(Expected(NodeYaml("n", 8), jobs), ElementsAre(7200, 14400, 21600));
}

TEST(ExpectedStarts, CountAfter) {
  const std::string shapes =
      "[{label: gpu, resources: {gpu: 1}, duration: 2h}, {label: cpu, resources: {cpu: 1}, "
      "duration: 9h, after: 2m}]";
  EXPECT_THAT(Expected(NodeYaml("n", 8, 1), JobLine("a", 0, shapes) + JobLine("b", 0, shapes)),
              ElementsAre(120));
}

TEST(ExpectedStarts, WaitForAllOfAGroupsRoom) {
  const std::string jobs =
      JobLine("a", 0, Cores(8, 7200)) + JobLine("b", 0, Cores(8, 10800)) +
      JobLine("group", 1, Cores(8, 60), R"("annotations": {"orslot.io/workers": "2"})");
  EXPECT_THAT(Expected(NodeYaml("n1", 8) + NodeYaml("n2", 8), jobs), ElementsAre(10800, 10800));
}

TEST(ExpectedStarts, WaitForCredits) {
  const std::string cluster = NodeYaml("n", 64) +
                              "---\n{apiVersion: orslot.io/v1alpha1, kind: Allocation, metadata: "
                              "{name: default}, spec: {initial: 8, rate: 4}}";
  std::string jobs;
  for (const char* name : {"a", "b", "c"}) jobs += JobLine(name, 0, Cores(8, 3600));
  EXPECT_THAT(Expected(cluster, jobs), ElementsAre(7200, 14400));
}

TEST(ExpectedStarts, AreUnknownBehindAPodThatDeclaresNoEnd) {
  const std::string jobs =
      JobLine("a", 0, "[{label: cpu, resources: {cpu: 8}}]", R"("runTime": 60)") +
      JobLine("b", 0, Cores(8, 60));
  EXPECT_THAT(Expected(NodeYaml("n", 8), jobs), ElementsAre(-1));
}

TEST(ExpectedStarts, StopWhenToldToThoughNoPodEndsForLong) {
  const std::string patient = "[{label: cpu, resources: {cpu: 1}, duration: 9h, after: 1h}]";
  const Workload workload =
      ParseWorkload(JobLine("a", 0, Cores(4, 7200)) + JobLine("b", 0, patient), {});
  const Setting setting = SettingOf("");
  Simulation world(ParseSimulatedCluster(NodeYaml("n", 8), {}), setting.config);
  for (const Job& job : workload) world.Submit(job, setting.PodOf(job));

  const auto start_after = [&](int steps) {
    const auto keep_going = [&] { return steps-- > 0; };
    return EstimateStarts(world.TakeSnapshot(), setting.config, keep_going)
        .starts.at(0)
        .expected.at;
  };
  EXPECT_EQ(start_after(1), kNever);
  EXPECT_EQ(start_after(1000), world.epoch() + 1h);
}

struct Mixture {
  const char* changes;
  const char* team_a;  // The spec of each Allocation; null for none.
  const char* team_b;
  bool one_shape = false;
};

std::string RandomJobs(std::mt19937& random, bool one_shape) {
  const auto draw = [&](int from, int to) {
    return from + static_cast<int>(random() % (to - from + 1));
  };
  std::string jobs;
  for (int job = 0, arrival = 0; job < 60; ++job, arrival += draw(0, 200)) {
    const int gpus = 1 << draw(0, 2);
    const int minutes = draw(10, 240);
    std::string shapes = fmt::format(
        "{{label: fast, resources: {{gpu: {}, cpu: {}}}, nodeSelector: {{nvidia.com/gpu.product: "
        "H100}}, duration: {}m}}",
        gpus, draw(1, 8), minutes);
    if (draw(0, 2) > 0)
      shapes += fmt::format(", {{label: slow, resources: {{gpu: {}}}, duration: {}m, after: {}m}}",
                            gpus, 2 * minutes, 20 * draw(0, 1));
    if (one_shape)
      shapes = fmt::format("{{label: any, resources: {{gpu: {}}}, duration: {}m}}", gpus, minutes);
    jobs += JobLine(
        std::to_string(job), arrival, '[' + shapes + ']',
        fmt::format(R"("namespace": "{}", "annotations": {{{}}})", draw(0, 1) == 0 ? "a" : "b",
                    draw(0, 5) == 0 ? R"("orslot.io/workers": "2")" : ""));
  }
  return jobs;
}

class WithTrueDurations : public testing::TestWithParam<Mixture> {};

TEST_P(WithTrueDurations, EveryExpectedStartIsRightToAMinute) {
  std::string cluster = NodeYaml("H100-1", 32, 4) + NodeYaml("H100-2", 32, 4) +
                        NodeYaml("A100-1", 32, 8) + NodeYaml("A100-2", 32, 4);
  for (const auto& [name, spec] : {std::pair("a", GetParam().team_a), {"b", GetParam().team_b}}) {
    if (spec == nullptr) continue;
    cluster += fmt::format(
        "---\n{{apiVersion: orslot.io/v1alpha1, kind: Allocation, metadata: {{name: {}}}, spec: "
        "{}}}\n",
        name, spec);
  }
  for (uint32_t seed = 0; seed < 12; ++seed) {
    std::mt19937 random(seed);
    const auto starts =
        ExpectedAndReal(cluster, RandomJobs(random, GetParam().one_shape), GetParam().changes);
    ASSERT_GT(starts.size(), 20);
    for (const auto& [name, start] : starts)
      ASSERT_NEAR(start.first, start.second, 60) << "seed " << seed << ", job " << name;
  }
}

INSTANTIATE_TEST_SUITE_P(
    StartEstimates, WithTrueDurations,
    testing::Values(Mixture{""}, Mixture{"select=fastest"},
                    Mixture{"select=cheapest,placement=spread"}, Mixture{"order=strict"},
                    Mixture{"", "{initial: 500, rate: 200, max: 2000}",
                            "{initial: 100, rate: 50, whenEmpty: Yield}"},
                    Mixture{"", "{guaranteed: {nvidia.com/gpu: 12}}",
                            "{guaranteed: {nvidia.com/gpu: 8}, limit: {nvidia.com/gpu: 12}}"},
                    Mixture{"", "{guaranteed: {nvidia.com/gpu: 12}}",
                            "{guaranteed: {nvidia.com/gpu: 8}, limit: {nvidia.com/gpu: 12}}",
                            true}));

}  // namespace
}  // namespace orslot
