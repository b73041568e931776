// Waiting pods that are edited, orphaned or held back by others.

#include "tests/unit/cluster/scenario.h"

namespace orslot {
namespace {

using testing::HasSubstr;

class ChangedPod : public testing::TestWithParam<PodTemplate::Owner> {
 protected:
  Scenario world_;
  const std::string on_gpu_ = world_.AddFullNode("gpu-node", 4, 1);
  const std::string on_cpu_ = world_.AddFullNode("cpu-node", 6);
};

using EditedPod = ChangedPod;
INSTANTIATE_TEST_SUITE_P(Owners, EditedPod, testing::Values(kBare, kJob));

TEST_P(EditedPod, SaysThatAnAddedGpuShapeTakesANewPodAndKeepsItsOwn) {
  world_.Apply({"work", Only("cpu: 6"), GetParam()});
  world_.Edit("work", kGpuOrCpu);
  world_.Free(on_gpu_);
  EXPECT_THAT(world_.Why("work"), HasSubstr("gpu: it takes a new pod"));

  world_.Restart();
  world_.Free(on_cpu_);
  EXPECT_EQ(world_.Where("work"), "cpu on cpu-node");
  EXPECT_EQ(world_.Replaced("work"), 0);
}

TEST_P(EditedPod, IsResizedToAShapeThatHasChanged) {
  world_.Apply({"work", Only("cpu: 6"), GetParam()});
  world_.Edit("work", Only("cpu: 3"));
  world_.Free(on_gpu_);
  EXPECT_EQ(world_.Where("work"), "only on gpu-node");
  EXPECT_EQ(world_.PodOf("work").requests[kCpu], 3 * kUnit);
}

TEST_P(EditedPod, IsBlockedWithTheCauseUntilTheEditIsUndone) {
  world_.Apply({"work", kGpuOrCpu, GetParam()});
  // It has a GPU that the first leaves out, and lacks those that the second asks for.
  for (const auto& [request, cause] :
       {std::pair(Only("cpu: 6"), "was edited"), std::pair(Only("cpu: 4, gpu: 2"), "was edited"),
        std::pair(std::string("[{lable: a}]"), "lable")}) {
    world_.Edit("work", request);
    world_.Settle();
    EXPECT_THAT(world_.Why("work"), HasSubstr(cause));
    EXPECT_TRUE(world_.Condition("work").blocked);
  }
  world_.Free(on_gpu_);
  EXPECT_EQ(world_.tickets(), 0);

  world_.Edit("work", kGpuOrCpu);
  world_.Settle();
  EXPECT_EQ(world_.Where("work"), "gpu on gpu-node");
}

TEST_P(EditedPod, WhileItsBindingIsBeingWrittenKeepsItsTicket) {
  world_.RemoveNode("gpu-node");
  world_.binds_stalled = true;
  world_.Free(on_cpu_);
  world_.Apply({"work", kGpuOrCpu, GetParam()});
  const Pod before = world_.PodOf("work");
  Scheduler& scheduler = world_.scheduler();
  ASSERT_EQ(scheduler.Bind(before.ref.uid, "cpu-node").kind, BindDecision::Kind::kBind);
  world_.SetNode(NodeWith("other", 8));
  world_.Edit("work", "[{lable: a}]");
  world_.Settle();

  const std::vector<std::string_view> other = {"other"};
  EXPECT_THAT(scheduler.Prioritize(before, other), testing::ElementsAre(10));
  scheduler.Filter(before, other);
  EXPECT_EQ(scheduler.TicketOf(before.ref.uid).value().node, "cpu-node");
  scheduler.Bound(before.ref.uid, Outcome::kFailed);
  EXPECT_EQ(world_.tickets(), 0);
}

using Orphan = ChangedPod;
INSTANTIATE_TEST_SUITE_P(Owners, Orphan, testing::Values(kJob, kStatefulSet));

TEST_P(Orphan, IsNotEvenConsideredForReplacement) {
  world_.Apply({"work", kGpuOrCpu, GetParam()});
  world_.Orphan("work");
  world_.Settle();
  world_.Free(on_cpu_);
  EXPECT_EQ(world_.Count<action::Replace>(), 0);
  world_.Free(on_gpu_);
  EXPECT_EQ(world_.Where("work"), "gpu on gpu-node");
}

TEST_P(Orphan, IsSparedWhenTheWatchHasNotShownItAndItsRoomGoesToOthers) {
  world_.Apply({"work", kGpuOrCpu, GetParam()});
  world_.Apply({"younger", Only("cpu: 6")});
  world_.End(on_cpu_);
  world_.StepUntil<action::Replace>();
  world_.watch_stalled = true;
  world_.Orphan("work");
  world_.Settle();
  EXPECT_EQ(world_.Replaced("work"), 0);
  EXPECT_EQ(world_.Where("younger"), "only on cpu-node");
}

TEST_P(Orphan, ThatAKilledLeaderHadMarkedLosesTheMarkAndStarts) {
  world_.Apply({"work", kGpuOrCpu, GetParam()});
  world_.Refuse("DELETE", "", 500);
  world_.End(on_cpu_);
  while (!world_.PodOf("work").pending->replacing) world_.Step(false);
  world_.Orphan("work");
  world_.Merge("work", "{metadata: {ownerReferences: null}}");
  world_.Restart();
  world_.StopRefusing();
  world_.RunFor(1min);
  EXPECT_FALSE(world_.PodOf("work").pending->replacing);
  world_.Free(on_gpu_);
  EXPECT_EQ(world_.Where("work"), "gpu on gpu-node");
}

TEST(AnotherGate, IsReportedAndStopsTheWaitTimeoutAlsoAcrossARestart) {
  Scenario world({.wait_timeout = 1min});
  world.AddFullNode("n", 4);
  world.Apply(
      {.name = "work", .request = Only("cpu: 4"), .spec = "{schedulingGates: [{name: a.b/c}]}"});
  world.RunFor(10min);
  EXPECT_TRUE(world.Condition("work").blocked);

  world.Merge("work", "{spec: {schedulingGates: [{name: orslot.io/queue}]}}");
  world.RunFor(30s);
  world.Restart();
  world.RunFor(25s);
  EXPECT_EQ(world.PodOf("work").phase, Pod::Phase::kLive);
  world.RunFor(10s);
  EXPECT_THAT(world.PodOf("work").failure, HasSubstr("WaitTimeout: Waited 1m"));
}

TEST(TheCondition, KeepsItsTransitionTimeWhenOnlyItsMessageChanges) {
  Scenario world;
  world.AddFullNode("n", 4);
  world.Apply({"work", Only("cpu: 4")});
  const AdmittedCondition first = world.Condition("work");
  world.RunFor(1min);
  world.Restart();
  world.RemoveNode("n");
  world.Settle();
  EXPECT_NE(world.Why("work"), first.message);
  EXPECT_EQ(world.Condition("work").since, first.since);
}

TEST(ALaterRelease, HasItsWaitingPodBlockedAndItsGrantTakenForTheWholeNode) {
  Scenario world;
  world.SetNode(NodeWith("n", 8, 0, 2));
  world.Apply({"running", Only("gpu: 0.5")});
  world.Merge("running", R"({metadata: {annotations: {orslot.io/grant: '{"v": 2, "uid": ")" +
                             world.PodOf("running").ref.uid + R"("}'}}})");
  world.Settle();
  world.Apply({"work", Only("gpu: 1")});
  EXPECT_EQ(world.Where("work"), "");
  EXPECT_EQ(world.Count<action::Notice>(), 1);

  world.Merge("work", R"({metadata: {annotations: {orslot.io/state: '{"v": 2}'}}})");
  world.Settle();
  EXPECT_THAT(world.Why("work"), HasSubstr("later release"));
}

TEST(AnEditedPod, ThatHasClaimedDevicesIsNotBoundInAShapeWithout) {
  Scenario world;
  world.SetDriver("n", 2);
  world.SetNode(NodeWith("n", 8));
  world.Settle();
  const std::string rival = world.BindForeign("n", 1, 0, /*rival=*/true);
  world.Apply({.name = "work", .request = Only("cpu: 1, gpu: 2"), .spec = World::kShunsRivals});
  ASSERT_EQ(world.claims().size(), 1);
  world.Edit("work", Only("cpu: 1"));
  world.Settle();
  world.Free(rival);
  world.RunFor(6min);
  ASSERT_EQ(world.Where("work"), "");
  EXPECT_THAT(world.Why("work"), testing::HasSubstr("undo the edit"));
}

TEST(AMember, WhoseRequestWasUnreadableAsItWasBoundIsStillEvictedWithItsGroup) {
  Scenario world;
  for (const char* node : {"a", "b"}) world.SetNode(NodeWith(node, 4));
  for (const char* name : {"w0", "w1"}) world.Apply(Member(name, Only("cpu: 4"), 2, kJob));
  Pod alone = world.PodOf("w0");
  alone.member = nullptr;
  world.scheduler().RemovePod(alone.ref.uid);
  world.scheduler().SetPod(alone);
  world.scheduler().SetPod(world.PodOf("w0"));

  world.Apply({.name = "urgent", .request = Only("cpu: 4"), .priority = 1});

  EXPECT_EQ(world.Evicted("w0"), 1);
  EXPECT_EQ(world.Evicted("w1"), 1);
}

}  // namespace
}  // namespace orslot
