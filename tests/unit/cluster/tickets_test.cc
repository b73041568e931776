// How a ticket ends when it does not end in a bind.

#include "tests/unit/cluster/scenario.h"

namespace orslot {
namespace {

using testing::HasSubstr;

const std::string kCard = Only("gpu: 1");

TEST(ATicket, WhosePodNeverComesEndsAfterFiveSeconds) {
  Scenario world;
  world.SetNode(NodeWith("n", 8, 1));
  EXPECT_FALSE(world.TryInVain({"ghost", kCard}, /*dry_run=*/false).gated);
  world.Apply({"next", kCard});
  EXPECT_EQ(world.Where("next"), "");
  world.RunFor(4s);
  EXPECT_EQ(world.Where("next"), "only on n");
}

TEST(ATicket, OutlastsFilterByTenSecondsOrWithAVolumeByTenMinutes) {
  for (const auto& [spec, lasts] :
       {std::pair("{}", 10s),
        std::pair("{volumes: [{persistentVolumeClaim: {claimName: home}}]}", 600s)}) {
    Scenario world;
    world.AddVolume("team", "home", "n");
    world.SetNode(NodeWith("n", 8, 0, 1));
    world.binds_stalled = true;
    world.Apply({.name = "slow", .request = kCard, .spec = spec});
    world.Submit({"rival", kCard});
    world.RunFor(lasts - 2s);
    EXPECT_TRUE(world.PodOf("rival").pending->gated) << spec;
    world.RunFor(1s);
    EXPECT_FALSE(world.PodOf("rival").pending->gated) << spec;
  }
}

TEST(ATicket, WithAVolumeEndsOnceKubeSchedulerRefusesThePodAgain) {
  Scenario world;
  world.SetNode(NodeWith("n", 8, 0, 1));
  world.binds_stalled = true;
  world.Apply({.name = "slow", .request = kCard, .spec = "{volumes: [{ephemeral: {}}]}"});
  world.Merge("slow", "{status: {conditions: [{type: PodScheduled, reason: Unschedulable}]}}");
  world.Settle();
  EXPECT_EQ(world.tickets(), 0);
}

TEST(ATicket, GoesToOthersWhileItsPodsWritesFail) {
  for (const auto& [method, path] :
       {std::pair("POST", "/first/binding"), std::pair("PATCH", "/first")}) {
    Scenario world;
    const std::string busy = world.AddFullNode("n", 8, 1);
    world.Apply({"first", kCard});
    world.Apply({"second", kCard});
    world.Refuse(method, path, 403);
    world.End(busy);
    for (int step = 0; step < 3000; ++step) world.Step(false);
    EXPECT_EQ(world.Where("second"), "only on n") << method;
  }
}

TEST(ATicket, MovesWhenItsNodeGoesOrAnotherSchedulerTakesItsRoom) {
  Scenario world;
  for (const char* node : {"a", "b", "c"}) world.SetNode(NodeWith(node, 4));
  const std::string id = world.TryInVain({"work", Only("cpu: 4")}, /*dry_run=*/false).record.id;
  world.RemoveNode("a");
  EXPECT_EQ(world.scheduler().TicketOf(id).value().node, "b");
  world.BindForeign("b", 1);
  EXPECT_EQ(world.scheduler().TicketOf(id).value().node, "c");
  world.BindForeign("c", 1);
  EXPECT_EQ(world.tickets(), 0);
}

TEST(ATicket, IsNotEndedByTheLateAnswerToAnEarlierAction) {
  Scenario world;
  const std::string busy = world.AddFullNode("n", 4);
  world.Apply({"work", Only("cpu: 4")});
  world.End(busy);
  world.StepUntil<action::Ungate>();
  const auto ungate = std::get<action::Ungate>(world.actions().back());
  world.scheduler().Changed(ungate.pod.uid, ungate.id - 1, Outcome::kFailed);
  EXPECT_EQ(world.tickets(), 1);
  world.scheduler().Changed(ungate.pod.uid, ungate.id, Outcome::kFailed);
  EXPECT_EQ(world.tickets(), 0);
}

TEST(AResizeThatIsRefused, IsFollowedByAReplacement) {
  Scenario world;
  world.AddFullNode("large", 8);
  const std::string busy = world.AddFullNode("small", 2);
  world.Apply({"work", "[{label: a, resources: {cpu: 8}}, {label: b, resources: {cpu: 2}}]", kJob});
  world.Refuse("PATCH", "/resize", 422);
  world.Free(busy);
  EXPECT_EQ(world.Where("work"), "b on small");
  EXPECT_EQ(world.Replaced("work"), 1);
}

class RefusedPod : public testing::Test {
 protected:
  RefusedPod() {
    world_.SetNode(NodeWith("gpu-node", 5, 1));
    world_.SetNode(NodeWith("cpu-node", 7));
    on_gpu_ = world_.BindForeign("gpu-node", 1, 0, /*rival=*/true);
    world_.BindForeign("cpu-node", 1, 0, /*rival=*/true);
    world_.Submit(
        {.name = "work", .request = kGpuOrCpu, .owner = kJob, .spec = World::kShunsRivals});
    world_.RunFor(20s);
  }

  Scenario world_;
  std::string on_gpu_;
};

TEST_F(RefusedPod, TriesEachShapeOnceAndThenHoldsNothing) {
  EXPECT_THAT(world_.Why("work"), HasSubstr("gpu: kube-scheduler has refused it"));
  EXPECT_EQ(world_.Replaced("work"), 1);
  EXPECT_EQ(world_.tickets(), 0);
}

TEST_F(RefusedPod, GoesBackToAShapeWithinSecondsOfItsRivalsEnd) {
  world_.RunFor(1h);  // It uses up its replacements.
  const int replaced = world_.Replaced("work");
  EXPECT_EQ(replaced, 4);
  world_.End(on_gpu_);
  world_.RunFor(3s);
  EXPECT_EQ(world_.Where("work"), "gpu on gpu-node");
}

TEST_F(RefusedPod, InAnotherShapeGoesBackToo) {
  world_.End(on_gpu_);
  world_.RunFor(3s);
  EXPECT_EQ(world_.Where("work"), "gpu on gpu-node");
}

TEST_F(RefusedPod, DoesNotShunANewNodeThatGetsAnOldOnesId) {
  const std::string uid = world_.PodOf("work").ref.uid;
  world_.RemoveNode("cpu-node");
  world_.RunFor();
  world_.scheduler().SetNode(NodeWith("new", 6));
  world_.scheduler().RunToRest();
  EXPECT_EQ(world_.scheduler().TicketOf(uid).value().node, "new");
}

TEST(ATicket, WithAClaimOutlastsOneMistakenRefusal) {
  Scenario world;
  world.SetDriver("n", 1);
  world.SetNode(NodeWith("n", 8));
  world.Settle();
  world.vain_tries = 1;
  world.Apply({"work", Only("cpu: 1, gpu: 1")});
  EXPECT_EQ(world.vain_tries, 0);
  EXPECT_EQ(world.Where("work"), "only on n");
}

}  // namespace
}  // namespace orslot
