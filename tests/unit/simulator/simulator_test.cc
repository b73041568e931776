#include "simulator/random.h"
#include "simulator/results.h"
#include "tests/unit/simulator/support.h"

namespace orslot {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

constexpr std::string_view kGpuOrCpu =
    "[{label: gpu, resources: {cpu: 1, gpu: 1}, duration: 100},"
    " {label: cpu, resources: {cpu: 3}, duration: 300}]";
constexpr std::string_view kPodHeader = "name,cpu_milli,memory_mib,num_gpu,gpu_milli\n";

std::string SmallBehindLarge() {
  return JobLine("a", 0, Cores(2, 100)) + JobLine("b", 10, Cores(4, 100)) +
         JobLine("c", 20, Cores(2, 50));
}

TEST(Replay, MeasuresAScheduleThatCanBeWorkedOutByHand) {
  const Simulated run(NodeYaml("n", 4), SmallBehindLarge());

  EXPECT_THAT(run.Grants(), ElementsAre("cpu n 0-100", "cpu n 100-200", "cpu n 20-70"));
  EXPECT_DOUBLE_EQ(run.replay.completion.mean, (100 + 190 + 50) / 3.0);
  EXPECT_DOUBLE_EQ(run.replay.wait.worst, 90);
  EXPECT_DOUBLE_EQ(run.replay.slowdown.p99, 1.9);
  EXPECT_DOUBLE_EQ(run.replay.use.at("cpu"), (200 + 400 + 100) / 800.0);
}

TEST(Replay, InStrictOrderNobodyOvertakes) {
  EXPECT_THAT(Simulated(NodeYaml("n", 4), SmallBehindLarge(), "order=strict").Grants(),
              ElementsAre("cpu n 0-100", "cpu n 100-200", "cpu n 200-250"));
}

TEST(Replay, AWaitingJobIsReplacedToTakeTheShapeThatFrees) {
  const std::string jobs = JobLine("a", 0, kGpuOrCpu) +
                           JobLine("b", 1, kGpuOrCpu, R"("runFraction": 0.1)") +
                           JobLine("c", 2, kGpuOrCpu);
  const Simulated run(NodeYaml("n", 4, 1), jobs);

  EXPECT_THAT(run.Grants(), ElementsAre("gpu n 0-100", "cpu n 1-31", "cpu n 31-331"));
  EXPECT_EQ(run.replay.fates[2].replacements, 1);
  EXPECT_THAT(Simulated(NodeYaml("n", 4, 1), jobs, "shapes=first").Grants(),
              ElementsAre("gpu n 0-100", "gpu n 100-110", "gpu n 110-210"));
}

TEST(Replay, WorkersStartTogether) {
  const std::string group = R"("annotations": {"orslot.io/workers": "2"})";
  const Simulated run(NodeYaml("n-1", 4) + NodeYaml("n-2", 4),
                      JobLine("a", 0, Cores(4, 100)) + JobLine("b", 1, Cores(4, 10), group) +
                          JobLine("c", 200, Cores(4, 10), group));

  EXPECT_THAT(run.Grants(),
              testing::UnorderedElementsAre("cpu n-1 0-100", "cpu n-1 100-110", "cpu n-2 100-110",
                                            "cpu n-1 200-210", "cpu n-2 200-210"));
}

TEST(Replay, AJobTakesTheNumberOfWorkersThatFreesFirst) {
  const std::string either =
      "[{label: gpu, workers: 2, resources: {gpu: 1}, duration: 10},"
      " {label: cpu, workers: {min: 3, max: 9}, resources: {cpu: 2}, duration: 30}]";
  const Simulated run(
      NodeYaml("a", 0, 2) + NodeYaml("b", 8),
      JobLine("first", 0, either) + JobLine("second", 1, either) + JobLine("third", 2, either));

  EXPECT_THAT(run.Grants(), ElementsAre("gpu a 0-10", "cpu b 1-31", "gpu a 10-20"));
  EXPECT_EQ(run.replay.fates[1].last().workers, 4);
  EXPECT_EQ(run.replay.fates[1].last().held[kCpu], 8 * kUnit);
}

TEST(Replay, AJobWaitsForItsBalanceToAccrue) {
  const Simulated run(
      NodeYaml("n", 4) + "---\n{kind: Allocation, metadata: {name: default}, spec: {rate: 1}}",
      JobLine("a", 0, Cores(2, 3600)));

  EXPECT_THAT(run.Grants(), ElementsAre("cpu n 7200-10800"));
  EXPECT_NEAR(run.replay.namespaces.at("default").balance.value_or(0), 1, 1e-3);
}

TEST(Replay, EndsAndAccountsForJobsThatNeverRun) {
  const std::string server =
      "---\n{kind: Pod, metadata: {name: server}, spec: {nodeName: n, containers: "
      "[{name: main, resources: {requests: {cpu: 3}}}]}}";
  const Simulated run(NodeYaml("n", 4) + server,
                      JobLine("large", 0, Cores(5, 10)) + JobLine("blocked", 0, Cores(2, 10)) +
                          JobLine("impatient", 0, Cores(2, 10),
                                  R"("annotations": {"orslot.io/wait-timeout": "2h"})"));

  EXPECT_EQ(run.replay.fates[0].stage, Fate::Stage::kRefused);
  EXPECT_EQ(run.replay.fates[1].stage, Fate::Stage::kWaiting);
  EXPECT_EQ(run.replay.fates[2].stage, Fate::Stage::kTimedOut);
  EXPECT_THAT(LogOf(run.replay), HasSubstr("can never run"));
  EXPECT_THAT(ToHtml(ReportOf({&run.replay, 1})), Not(HasSubstr("nan")));
}

TEST(Replay, RandomJobsAllFinishAndNeverOverfillANode) {
  Random random(1);
  std::string jobs;
  for (size_t i = 0; i < 60; ++i) {
    const std::string shapes = fmt::format(
        "[{{label: gpu, resources: {{cpu: 1, gpu: {}}}, duration: {}}},"
        " {{label: cpu, resources: {{cpu: {}}}, duration: {}}}]",
        1 + random.Below(2), 1 + random.Below(900), 1 + random.Below(4), 1 + random.Below(3000));
    jobs += JobLine(fmt::format("j{}", i), static_cast<int>(random.Below(2000)), shapes,
                    fmt::format(R"("runFraction": {}e-1)", random.Below(15)));
  }
  for (const char* changes : {"", "select=fastest", "select=cheapest", "order=strict"}) {
    const Simulated run(NodeYaml("a", 4, 2) + NodeYaml("b", 4, 1), jobs, changes);
    ASSERT_EQ(run.replay.Count(Fate::Stage::kFinished), 60) << changes;
    for (const Fate& fate : run.replay.fates) {
      const Fate::Run& own = fate.last();
      Resources held;
      for (const Fate& each : run.replay.fates) {
        const Fate::Run& other = each.last();
        if (other.node == own.node && other.start <= own.start && own.start < other.end) {
          held += other.held;
        }
      }
      EXPECT_GE(own.start, fate.job->arrival);
      EXPECT_LE(held[kCpu], 4 * kUnit);
      EXPECT_LE(held["nvidia.com/gpu"], (own.node == "a" ? 2 : 1) * kUnit);
    }
  }
}

TEST(Packing, DrawsUntilEnoughIsAskedForAndRepeatsBySeed) {
  const Cluster cluster = ParseSimulatedCluster(
      "sn,cpu_milli,memory_mib,gpu,model\na,64000,1024,5,T4\nb,64000,1024,5,T4\n", {});
  const auto pack = [&](const std::string& pods, uint64_t seed) {
    const Workload workload = ParseWorkload(std::string(kPodHeader) + pods, {});
    return RunPacking(cluster, workload, {}, {1.3, seed}).runs[0];
  };

  const PackingRun shares = pack("p,1000,1,1,600\n", 1);  // One to a card.
  EXPECT_EQ(shares.pods, 22);
  EXPECT_EQ(shares.placed, 10);
  EXPECT_DOUBLE_EQ(shares.allocated[130], 0.6);

  const std::string mixed = "p,1000,1,1,600\nq,1000,1,1,130\nr,1000,1,2,1000\n";
  EXPECT_EQ(pack(mixed, 1).allocated, pack(mixed, 1).allocated);
  EXPECT_NE(pack(mixed, 1).allocated, pack(mixed, 2).allocated);
  EXPECT_THAT([&] { pack("p,1000,1,0,0\n", 1); }, Refuses("needs jobs whose first shape has"));
}

TEST(Workload, ReadsATableAsASpreadsheetSavesIt) {
  const Workload workload = ParseWorkload(
      "\xEF\xBB\xBFPods;;\r\n\r\nName;CPU_milli;memory_mib;num_gpu;gpu_milli;gpu_spec;\r\n"
      "\"a;\"\"b\"\"\"; 1.5E+03 ;2.0;1;250;T4|T4|A10;\r\n;;;;;;\r\n",
      {});

  ASSERT_EQ(workload.size(), 1);
  EXPECT_EQ(workload[0].pod.ref.name, "a;\"b\"");
  EXPECT_EQ(workload[0].request().shapes[0].resources.ToString(),
            "cpu=1500m, memory=2Mi, nvidia.com/gpu=250m");
  EXPECT_THAT(workload[0].pod.requirements->constraints.affinity[0][0].values,
              ElementsAre("A10", "T4"));
}

TEST(Workload, NamesTheLineOfABadRow) {
  const std::string job = JobLine("a", 0, Cores(1, 1));
  const std::string header(kPodHeader);
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"\n", "it has no job"},
      {job + "\n{\"name\": ", "line 3: "},
      {job + job, "line 2: \"a\" is given twice"},
      {job + JobLine("b", -1, Cores(1, 1)), "line 2: arrival"},
      {JobLine("a", 0, Cores(1, 1), R"("runfraction": 1)"), "did you mean \"runFraction\""},
      {JobLine("a", 0, "[{label: x, resources: {cpu: 1}}]"), "line 1: nothing says how long"},
      {"[" + job + "]", "one JSON object a line"},
      {"name,cpu_milli\n", "no column \"memory_mib\""},
      {header + "a,1,1,1,1000\nb,1.000,1,1,1000\n", "line 3: cpu_milli"},
      {header + "a,12,000,1,1,1000\n", "line 2: 6 cells"},
      {header + "a,1,1,0,0\nTotal,1,1,0,0\n", "line 3: remove this row of totals"},
      {JobLine("a", 0, Cores(1, 1), R"("namespace": "A")"), "namespace: expected lower-case"},
      {header + "a,1,1,2,500\n", "line 2: gpu_milli must be 1000"},
      {header + "\"a,1,1,1,500\n", "line 2: a quote is never closed"}};
  for (const auto& bad : cases) {
    EXPECT_THAT([&] { RequireRunTimes(ParseWorkload(bad.first, {})); }, Refuses(bad.second));
  }
}

TEST(Setting, RefusesWhatItDoesNotKnow) {
  EXPECT_THAT([] { SettingOf("ordre=strict"); }, Refuses("did you mean \"order\""));
  EXPECT_THAT([] { SettingOf("placement=bestfit"); }, Refuses("did you mean \"best-fit\""));
  EXPECT_THAT([] { SettingOf("strict"); }, Refuses("expected KEY=VALUE"));
}

TEST(Report, KeepsNamesAsText) {
  const Simulated run(NodeYaml("n", 4), JobLine("<b>\\u001b[2J", 0, Cores(9, 1)));
  const Report report = ReportOf({&run.replay, 1});

  EXPECT_THAT(ToHtml(report), HasSubstr("&#60;b&#62;"));
  EXPECT_THAT(ToText(report), HasSubstr("<b>?[2J"));
}

// The placement policies. Pods arrive in the order given, and stay.

std::vector<std::string> NodesOf(const std::string& nodes, const std::vector<std::string>& pods,
                                 std::string_view changes = "") {
  std::string jobs = "name,cpu_milli,memory_mib,num_gpu,gpu_milli,gpu_spec,deletion_time\n";
  for (size_t i = 0; i < pods.size(); ++i) jobs += fmt::format("p{},{},100\n", i, pods[i]);
  const Simulated run("sn,cpu_milli,memory_mib,gpu,model\n" + nodes, jobs, changes);
  std::vector<std::string> chosen;
  for (const Fate& fate : run.replay.fates) chosen.push_back(fate.last().node);
  return chosen;
}

TEST(Placement, TheSimplePoliciesRankByRoomLeft) {
  const std::string nodes = "middle,8000,8,0,\nsmall,4000,8,0,\nlarge,16000,8,0,\n";
  EXPECT_THAT(NodesOf(nodes, {"2000,1,0,0,"}, "placement=first-fit"), ElementsAre("middle"));
  EXPECT_THAT(NodesOf(nodes, {"2000,1,0,0,"}, "placement=best-fit"), ElementsAre("small"));
  EXPECT_THAT(NodesOf(nodes, {"2000,1,0,0,"}, "placement=spread"), ElementsAre("large"));
}

TEST(Placement, TheDefaultLeavesGpusTheCoresAndMemoryThatItHasSeenThemNeed) {
  const std::string nodes = "tight,16000,16,2,T4\nroomy,64000,64,2,T4\n";
  for (const char* other : {"6000,1,0,0,", "100,6,0,0,"}) {
    EXPECT_THAT(NodesOf(nodes, {"8000,8,1,1000,", other}), ElementsAre("tight", "roomy"));
    EXPECT_THAT(NodesOf(nodes, {"2000,2,1,1000,", other}), ElementsAre("tight", "tight"));
  }
}

TEST(Placement, TheDefaultPrefersTheCardThatAShareFills) {
  EXPECT_THAT(NodesOf("a,8000,8,1,T4\nb,8000,8,1,T4\n", {"1,1,1,500,", "1,1,1,700,", "1,1,1,300,"}),
              ElementsAre("a", "b", "b"));
}

TEST(Placement, TheDefaultSparesTheModelThatOthersAreTiedTo) {
  const std::string nodes = "t4,8000,8,4,T4\na10,8000,8,4,A10\ncpu,8000,8,0,\n";
  EXPECT_THAT(NodesOf(nodes, {"1,1,1,1000,", "1,1,1,1000,T4", "1,1,1,1000,", "1,1,0,0,"}),
              ElementsAre("t4", "t4", "a10", "cpu"));
}

// select: fastest.

std::string FastOrSlow(int fast, int slow) {
  return fmt::format(
      "[{{label: fast, resources: {{gpu: 1}}, nodeSelector: {{nvidia.com/gpu.product: fast}}, "
      "duration: {}}}, {{label: slow, resources: {{gpu: 1}}, nodeSelector: "
      "{{nvidia.com/gpu.product: slow}}, duration: {}}}]",
      fast, slow);
}

std::string LastGrantByFastest(const std::string& jobs) {
  const std::string nodes = NodeYaml("fast", 4, 1) + NodeYaml("slow", 4, 1);
  return Simulated(nodes, jobs, "select=fastest").Grants().back();
}

TEST(Fastest, WaitsForABetterShapeOnlyIfThatEndsSooner) {
  const std::string first = JobLine("a", 0, FastOrSlow(100, 9000));
  EXPECT_EQ(LastGrantByFastest(first + JobLine("b", 10, FastOrSlow(100, 1000))),
            "fast fast 100-200");
  EXPECT_EQ(LastGrantByFastest(first + JobLine("b", 10, FastOrSlow(100, 150))), "slow slow 10-160");
}

// Four runs on the fast node take less time than one on the slow, and five take more.
TEST(Fastest, ASweepTakesTheSlowShapeWhileItsLastPodWouldFinishLater) {
  const auto grants = [](int pods, int seconds_apart) {
    std::string jobs;
    for (int i = 0; i < pods; ++i)
      jobs += JobLine(fmt::format("p{}", i), i * seconds_apart, FastOrSlow(100, 450));
    return Simulated(NodeYaml("fast", 4, 1) + NodeYaml("slow", 4, 1), jobs, "select=fastest")
        .Grants();
  };
  const auto slow = testing::StartsWith("slow");
  EXPECT_THAT(grants(4, 0), testing::Each(testing::Not(slow)));
  EXPECT_THAT(grants(5, 0), testing::Contains("slow slow 0-450"));
  EXPECT_THAT(grants(5, 1), testing::Contains("slow slow 4-454"));
  EXPECT_THAT(grants(22, 0), testing::IsSupersetOf(
                                 {"slow slow 0-450", "slow slow 450-900", "slow slow 900-1350"}));
}

TEST(Fastest, StopsWaitingForAPodThatOverruns) {
  EXPECT_EQ(LastGrantByFastest(JobLine("a", 0, FastOrSlow(100, 9000), R"("runFraction": 50)") +
                               JobLine("b", 10, FastOrSlow(100, 1000))),
            "slow slow 100-1100");
}

TEST(Fastest, LeavesABusyModelToThoseWhoGainMoreFromIt) {
  const std::string busy = JobLine("a", 0, FastOrSlow(900, 9000));
  const std::string indifferent = JobLine("b", 1000, FastOrSlow(100, 120));
  EXPECT_EQ(LastGrantByFastest(indifferent), "fast fast 1000-1100");
  EXPECT_EQ(LastGrantByFastest(busy + indifferent), "slow slow 1000-1120");
  EXPECT_EQ(LastGrantByFastest(busy + JobLine("b", 1000, FastOrSlow(100, 400))),
            "fast fast 1000-1100");
}

}  // namespace
}  // namespace orslot
