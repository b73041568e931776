// Eviction by priority, whether orslot or kube-scheduler chooses the victims.

#include "tests/unit/cluster/scenario.h"

namespace orslot {
namespace {

using testing::ElementsAre;

PodTemplate Urgent(const std::string& request, PodTemplate::Owner owner = kBare) {
  return {.name = "urgent", .request = request, .owner = owner, .priority = 1};
}

TEST(Preemption, GivesTheVictimsRoomToThePreemptorAndNotToOlderPods) {
  Scenario world;
  world.SetNode(NodeWith("n", 4));
  world.Apply({"low", Only("cpu: 4")});
  world.Apply({"older", Only("cpu: 1")});
  world.Apply(Urgent(Only("cpu: 4")));
  EXPECT_EQ(world.Where("urgent"), "only on n");
  EXPECT_EQ(world.works().at("low").evicted, 1);
}

TEST(Preemption, ReplacesThePodIfOnlyAnotherShapeHasVictims) {
  Scenario world;
  world.SetNode(NodeWith("gpu-node", 4, 1));
  world.SetNode(NodeWith("cpu-node", 6));
  world.Apply({.name = "equal", .request = Only("cpu: 4, gpu: 1"), .priority = 1});
  world.Apply({"low", Only("cpu: 6")});
  world.Apply(Urgent(kGpuOrCpu, kJob));
  EXPECT_EQ(world.Where("urgent"), "cpu on cpu-node");
}

TEST(Preemption, IsNotForAPodThatCannotPay) {
  Scenario world;
  world.SetNode(NodeWith("n", 4));
  world.Apply({"low", Only("cpu: 4")});
  world.SetAllocation("poor", AllocationSpec{.rate = 1});
  world.Apply({.name = "poor", .request = Only("cpu: 4"), .ns = "poor", .priority = 1});
  world.RunFor(1min);
  EXPECT_EQ(world.Evicted("low"), 0);
}

TEST(Preemption, IsNotForAPodThatHasAShapeThatFits) {
  Scenario world;
  world.SetNode(NodeWith("gpu-node", 4, 1));
  world.SetNode(NodeWith("cpu-node", 6));
  world.Apply({"low", Only("cpu: 4, gpu: 1")});
  world.Apply(Urgent(kGpuOrCpu, kJob));
  EXPECT_EQ(world.Where("urgent"), "cpu on cpu-node");
  EXPECT_EQ(world.Evicted("low"), 0);
}

TEST(Preemption, IsNotForAPinnedPodThatFitsOnAnotherNode) {
  Scenario world({.pin_to_node = true});
  for (const char* node : {"a", "b"}) world.SetNode(NodeWith(node, 4));
  world.watch_stalled = true;
  const std::string unseen = world.BindForeign("a", 4);
  world.Apply(Urgent(Only("cpu: 4"), kJob));
  world.watch_stalled = false;
  world.RunFor(1min);
  EXPECT_EQ(world.Where("urgent"), "only on b");
  EXPECT_TRUE(world.objects().contains(unseen));
}

TEST(Preemption, ClearsOneSharedCard) {
  Scenario world;
  world.SetNode(NodeWith("n", 4, 0, 2));
  world.Apply({"old", Only("gpu: 0.75"), kJob});
  world.RunFor(1min);
  world.Apply({"young", Only("gpu: 0.75"), kJob});
  world.Apply(Urgent(Only("gpu: 0.5")));
  EXPECT_EQ(world.Where("urgent"), "only on n");
  EXPECT_EQ(world.Evicted("old"), 0);
  EXPECT_EQ(world.Evicted("young"), 1);
}

TEST(Preemption, TakesALonePodBeforeAGroupAndAGroupOnlyWhole) {
  Scenario world;
  for (const char* node : {"a", "b", "c"}) world.SetNode(NodeWith(node, 8, 8));
  world.Apply({"lone", Only("gpu: 8"), kJob});
  for (const char* name : {"w0", "w1"}) world.Apply(Member(name, Only("gpu: 8"), 2, kJob));
  world.RunFor(1h);
  world.Apply(Urgent(Only("gpu: 1")));
  EXPECT_EQ(world.Evicted("lone"), 1);
  EXPECT_EQ(world.Evicted("w0") + world.Evicted("w1"), 0);

  world.Cancel("lone");
  world.Apply({.name = "large", .request = Only("gpu: 8"), .priority = 1});
  EXPECT_NE(world.Where("large"), "");
  EXPECT_EQ(world.Evicted("w0") + world.Evicted("w1"), 2);
  EXPECT_EQ(world.Where("w0") + world.Where("w1"), "");
}

TEST(Preemption, ServesAGroupOnlyIfAllOfItThenStarts) {
  for (const int workers : {2, 3}) {
    Scenario world;
    for (const char* node : {"a", "b"}) {
      world.SetNode(NodeWith(node, 4));
      world.Apply({std::string("low-") + node, Only("cpu: 4"), kJob});
    }
    world.SetNode(NodeWith("c", 4));
    world.Apply({.name = "equal", .request = Only("cpu: 4"), .priority = 1});
    for (int i = 0; i < workers; ++i) {
      PodTemplate member = Member("w" + std::to_string(i), Only("cpu: 4"), workers, kJob);
      member.priority = 1;
      world.Apply(member);
    }
    EXPECT_EQ(world.Where("w0").empty(), workers == 3);
    EXPECT_EQ(world.Evicted("low-a") + world.Evicted("low-b"), workers == 3 ? 0 : 2);
  }
}

TEST(Preemption, ByKubeSchedulerNeverTakesPartOfAGroup) {
  Scenario world;
  for (const char* node : {"a", "b"}) world.SetNode(NodeWith(node, 4));
  for (const char* name : {"w0", "w1"}) world.Apply(Member(name, Only("cpu: 4"), 2, kJob));
  PodTemplate urgent = Urgent(Only("cpu: 4"));
  urgent.spec = World::kShunsRivals;
  world.Apply(urgent);
  EXPECT_NE(world.Where("urgent"), "");
  EXPECT_EQ(world.Evicted("w0"), 1);
  EXPECT_EQ(world.Evicted("w1"), 1);
}

TEST(Preemption, ComesAtOnceForAnObstacleThatOnlyKubeSchedulerSees) {
  Scenario world;
  world.SetNode(NodeWith("n", 8));
  world.BindForeign("n", 1, 0, /*rival=*/true);
  PodTemplate urgent = Urgent(Only("cpu: 1"));
  urgent.spec = World::kShunsRivals;
  world.Submit(urgent);
  world.RunFor(500ms);
  EXPECT_EQ(world.Where("urgent"), "only on n");
}

TEST(Preemption, ForSuchAnObstacleGivesWayToAShapeThatFits) {
  Scenario world;
  world.SetNode(NodeWith("gpu-node", 5, 1));
  world.SetNode(NodeWith("cpu-node", 6));
  const std::string rival = world.BindForeign("gpu-node", 1, 0, /*rival=*/true);
  PodTemplate urgent = Urgent(kGpuOrCpu, kJob);
  urgent.spec = World::kShunsRivals;
  world.Apply(urgent);
  EXPECT_EQ(world.Where("urgent"), "cpu on cpu-node");
  EXPECT_TRUE(world.objects().contains(rival));
}

// These play kube-scheduler by hand, on a Scheduler that hears of nothing else.
class PreemptionRace : public testing::Test {
 protected:
  PreemptionRace() {
    world_.SetNode(NodeWith("n", 4));
    world_.Apply({"low", Only("cpu: 4")});
    low_ = world_.PodOf("low").ref.uid;
    PodTemplate urgent = Urgent(Only("cpu: 4"));
    urgent.spec = World::kShunsRivals;  // So kube-scheduler chooses its victims.
    world_.Submit(urgent);
    world_.StepUntil<action::Ungate>();
    while (world_.PodOf("urgent").pending->gated) world_.Step(false);
    urgent_ = world_.PodOf("urgent");
    scheduler_.SetPod(urgent_);
  }

  std::vector<bool> Preempt() {
    return scheduler_.Preempt(urgent_, std::vector<Victims>{{"n", {low_}}});
  }
  int Filter() {
    return scheduler_.Filter(urgent_, std::vector<std::string_view>{"n"}).verdicts.at(0);
  }

  void Nominate() {
    Pending nominated = *urgent_.pending;
    nominated.nominated = "n";
    urgent_.pending = std::make_shared<Pending>(nominated);
    scheduler_.SetPod(urgent_);
  }

  Scenario world_;
  Scheduler& scheduler_ = world_.scheduler();
  std::string low_;
  Pod urgent_;
};

TEST_F(PreemptionRace, TheRoomStaysThePreemptorsIfFilterComesBeforeTheVictimsEnd) {
  EXPECT_THAT(Preempt(), ElementsAre(true));
  Nominate();

  EXPECT_NE(Filter(), Filtered::kPasses);
  EXPECT_TRUE(scheduler_.TicketOf(urgent_.ref.uid));
  EXPECT_THAT(Preempt(), ElementsAre(false));
  scheduler_.RemovePod(low_);
  EXPECT_THAT(scheduler_.RunToRest(),
              testing::Contains(testing::VariantWith<action::Wake>(testing::_)));
  EXPECT_EQ(Filter(), Filtered::kPasses);
}

TEST_F(PreemptionRace, ThePodMayPreemptAgainIfFilterIsOfferedOnlyOtherNodes) {
  scheduler_.SetNode(NodeWith("small", 1));
  Nominate();
  scheduler_.Filter(urgent_, std::vector<std::string_view>{"small"});
  EXPECT_EQ(scheduler_.TicketOf(urgent_.ref.uid).value().node, "n");
  EXPECT_THAT(Preempt(), ElementsAre(true));
}

TEST_F(PreemptionRace, NobodyIsEvictedOnALookFromBeforeRoomCame) {
  scheduler_.SetNode(NodeWith("new", 4));
  scheduler_.RunToRest();
  EXPECT_THAT(Preempt(), ElementsAre(false));
}

}  // namespace
}  // namespace orslot
