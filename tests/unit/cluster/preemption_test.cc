// Eviction by priority.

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

TEST(Preemption, ByKubeSchedulerIsVetoedForOurPodsAndForPartOfAGroup) {
  Scenario world;
  for (const char* node : {"a", "b", "c"}) world.SetNode(NodeWith(node, 4));
  world.Apply({"lone", Only("cpu: 4"), kJob});
  for (const char* name : {"w0", "w1"}) world.Apply(Member(name, Only("cpu: 4"), 2, kJob));
  std::vector<Victims> candidates;
  for (const char* work : {"lone", "w0"})
    candidates.push_back({world.PodOf(work).node, {world.PodOf(work).ref.uid}});

  const Pod plain =
      ReadPod(R"({"metadata": {"name": "plain"}, "spec": {"priority": 1, "containers": [{}]}})");
  EXPECT_THAT(world.scheduler().Preempt(plain, candidates), ElementsAre(true, false));
  EXPECT_THAT(world.scheduler().Preempt(ReadPod(Urgent(Only("cpu: 4")).ToJson()), candidates),
              ElementsAre(false, false));
}

TEST(Preemption, ByKubeSchedulerPassesOverANodeWithNoVictims) {
  Scenario world;
  for (const char* node : {"a", "b"}) world.SetNode(NodeWith(node, 4));
  const std::vector<Victims> candidates = {{"a", {world.BindForeign("a", 4)}}, {"b", {}}};
  const Pod plain =
      ReadPod(R"({"metadata": {"name": "plain"}, "spec": {"priority": 1, "containers": [{}]}})");
  EXPECT_THAT(world.scheduler().Preempt(plain, candidates), ElementsAre(true, false));

  world.scheduler().Preempt(ReadPod(Urgent(Only("cpu: 4")).ToJson()),
                            std::span(candidates).last(1));
  EXPECT_EQ(world.scheduler().Summary().pods, 0);
}

TEST(Preemption, GoesOnAfterAVainRoundOnceAPodOfThatNodeHasEnded) {
  Scenario world;
  world.SetNode(NodeWith("n", 4));
  const std::string rival = world.BindForeign("n", 0, 0, /*rival=*/true);
  world.Apply({"low", Only("cpu: 4"), kJob});
  PodTemplate urgent = Urgent(Only("cpu: 4"));
  urgent.spec = World::kShunsRivals;
  world.Apply(urgent);
  world.RunFor(1h);
  world.Free(rival);
  world.RunFor(6min);
  EXPECT_EQ(world.Where("urgent"), "only on n");
}

TEST(Preemption, HasOneVainRoundAtMostAlsoAcrossARestart) {
  Scenario world;
  for (const std::string node : {"a", "b"}) {
    world.SetNode(NodeWith(node, 4));
    world.BindForeign(node, 0, 0, /*rival=*/true);
    world.Apply({"low-" + node, Only("cpu: 4"), kJob});
  }
  PodTemplate urgent = Urgent(Only("cpu: 4"));
  urgent.spec = World::kShunsRivals;
  world.Apply(urgent);
  world.RunFor(1h);
  EXPECT_THAT(world.Why("urgent"),
              testing::HasSubstr("room that was cleared for it: no node fits"));
  world.Restart();
  world.RunFor(1h);
  EXPECT_EQ(world.Evicted("low-a") + world.Evicted("low-b"), 1);
}

}  // namespace
}  // namespace orslot
