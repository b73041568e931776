// Taints, device plugins and kubelets, as on a managed cluster.

#include "tests/unit/cluster/scenario.h"

namespace orslot {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

NodeSpec Tainted(NodeSpec node, const std::string& key) {
  node.taints = {{key, "present", "NoSchedule"}};
  return node;
}

TEST(PodLevel, ValuesThatAreFilledInAfterTheWebhookBindNoShape) {
  for (const auto& [written, defaulted] : std::map<std::string, std::string>{
           {"requests: {memory: 1Gi}", R"("requests": {"cpu": "2"})"},
           {"limits: {memory: 1Gi}", R"("requests": {"cpu": "2"}, "limits": {"cpu": "2"})"}}) {
    Scenario world;
    for (const char* name : {"small", "large"}) {
      NodeSpec node = NodeWith(name, 8);
      node.allocatable.Set(kMemory, Amount{8} << 30);
      node.labels["size"] = name;
      world.SetNode(node);
    }
    world.BindForeign("small", 8);
    const std::string full = world.BindForeign("large", 8);
    world.Apply({.name = "pod",
                 .request = "[{label: two, resources: {cpu: 2}, nodeSelector: {size: small}},"
                            " {label: six, resources: {cpu: 6}, nodeSelector: {size: large}}]",
                 .owner = kJob,
                 .spec = "{resources: {" + written + "}}"});
    world.api().Merge(world.PodOf("pod").ref, R"({"spec": {"resources": {)" + defaulted + "}}}");
    world.Settle();

    world.Free(full);
    world.RunFor(10s);
    EXPECT_EQ(world.Where("pod"), "six on large") << written;
  }
}

TEST(RealNodes, OnlyTheShapeWithAGpuGoesToATaintedGpuNode) {
  Scenario world;
  world.SetNode(Tainted(NodeWith("gpu-node", 32, 1), kGpu));
  world.Apply({"first", kGpuOrCpu, kJob});
  world.Apply({"second", kGpuOrCpu, kJob});
  EXPECT_EQ(world.Where("first"), "gpu on gpu-node");
  EXPECT_THAT(
      world.Why("second"),
      HasSubstr(
          "cpu: the nodes that could hold it have the taint nvidia.com/gpu=present:NoSchedule"));
  EXPECT_EQ(world.Replaced("second"), 0);
}

TEST(RealNodes, ATaintEarnsAWarningAndASizeThatNoNodeHasARefusal) {
  Scenario world;
  world.SetNode(NodeWith("small", 2));
  world.SetNode(Tainted(NodeWith("dedicated", 8), "team"));
  const AdmissionResponse fits = world.TryInVain({"pod", Only("cpu: 8")}, true);
  EXPECT_EQ(fits.refusal, "");
  EXPECT_THAT(fits.warnings, ElementsAre(HasSubstr("team=present:NoSchedule")));
  EXPECT_THAT(world.TryInVain({"pod", Only("cpu: 9")}, true).refusal,
              HasSubstr("the largest has 8"));
  const auto worker_of = [](int workers) {
    return PodTemplate{.name = "pod",
                       .request = Only("cpu: 2"),
                       .owner = kJob,
                       .annotations = {{"orslot.io/workers", std::to_string(workers)}}};
  };
  EXPECT_THAT(world.TryInVain(worker_of(5), true).warnings,
              ElementsAre(HasSubstr("could hold 1, and others have the taint team=")));
  EXPECT_THAT(world.TryInVain(worker_of(6), true).refusal, HasSubstr("could hold 5"));
}

TEST(RealNodes, APodWaitsWhileTheDevicePluginRestarts) {
  Scenario world;
  NodeSpec restarting = NodeWith("n", 8);
  restarting.unready = {{kGpu, 2 * kUnit}};
  world.SetNode(restarting);
  restarting.unready = {{kGpu, 0}};  // And then its kubelet, which forgets how many there were.
  world.SetNode(restarting);
  world.Apply({"work", Only("gpu: 2")});
  EXPECT_THAT(world.Why("work"), HasSubstr("device plugin"));
  EXPECT_EQ(world.scheduler().List()->workloads.at(0).reason, WaitReason::kCapacity);
  EXPECT_THAT(world.TryInVain({"more", Only("gpu: 3")}, true).refusal, HasSubstr("never"));
  world.SetNode(NodeWith("n", 8, 2));
  world.Settle();
  EXPECT_EQ(world.Where("work"), "only on n");
}

TEST(RealNodes, AnEvictedPodPaysForItsRunAlsoIfOrslotWasDown) {
  for (const bool down : {false, true}) {
    Scenario world;
    world.SetNode(NodeWith("n", 8));
    world.SetAllocation("team", AllocationSpec{.initial = 100 * kCredit});
    world.Apply({"work", Only("cpu: 6")});
    const std::string began = FormatTime(world.now());
    world.RunFor(1h);
    const std::string lost = "{terminated: {reason: ContainerStatusUnknown}}";
    world.Merge("work",
                "status: {phase: Failed, reason: Evicted, conditions: [{type: Ready, "
                "lastTransitionTime: '" +
                    FormatTime(world.now()) +
                    "'}], initContainerStatuses: [{state: {terminated: {startedAt: '" + began +
                    "', finishedAt: '" + began + "'}}}], containerStatuses: [{state: " + lost +
                    ", lastState: " + lost + "}]}");
    if (down) world.Restart();
    world.RunFor(1min);
    const Credits used = world.scheduler().Balances().at(0).used;
    EXPECT_TRUE(used >= 6 * kCredit && used < 6 * kCredit + kCredit / 100)
        << down << FormatCredits(used);
  }
}

TEST(RealNodes, NoMemoryLimitHasToShrink) {
  for (const char* frees : {"large", "small"}) {
    Scenario world;
    std::map<std::string, std::string> busy;
    for (const auto& [name, gibibytes] : {std::pair("large", 8), std::pair("small", 2)}) {
      NodeSpec node = NodeWith(name, 1);
      node.allocatable.Set(kMemory, Amount{gibibytes} << 30);
      world.SetNode(node);
      busy[name] = world.BindForeign(name, 1);
    }
    world.Apply(
        {.name = "work",
         .request =
             "[{label: large, resources: {memory: 8Gi}}, {label: small, resources: {memory: 2Gi}}]",
         .spec = "{containers: [{name: main, resources: {limits: {cpu: 1, memory: 1Gi}}}]}"});
    EXPECT_EQ(world.PodOf("work").requests[kMemory], Amount{2} << 30);
    world.Free(busy[frees]);
    EXPECT_EQ(world.Where("work"), frees + std::string(" on ") + frees);
  }
}

TEST(RealNodes, ABoundPodThatStillSaysThatItWaitsIsPutRightByTheNextLeader) {
  Scenario world;
  const std::string busy = world.AddFullNode("n", 8);
  world.Apply({"work", Only("cpu: 8")});
  world.End(busy);
  world.StepUntil<action::Granted>();
  world.Restart();
  EXPECT_TRUE(world.PodOf("work").said_to_wait);
  world.Settle();
  EXPECT_FALSE(world.PodOf("work").said_to_wait);
}

TEST(RealNodes, APodThatCannotBeReplacedDoesNotWaitForGpusThatNeverRegister) {
  Scenario world;
  NodeSpec node = NodeWith("n", 8);
  node.unready = {{kGpu, kUnit}};
  world.SetNode(node);
  const std::string busy = world.BindForeign("n", 8);
  world.Apply({"bare", kGpuOrCpu});
  world.Free(busy);
  EXPECT_EQ(world.Where("bare"), "cpu on n");
}

}  // namespace
}  // namespace orslot
