// A long queue in which every request is different.

#include <fmt/format.h>
#include <gmock/gmock.h>

#include "policies/tuning.h"
#include "tests/unit/cluster/teams.h"

namespace orslot {
namespace {

using namespace std::chrono_literals;

constexpr int kWaiting = 400;
static_assert(kWaiting > kLongestStretch);

class DeepQueueTest : public testing::Test {
 protected:
  void SetUp() override {
    world_.SetNode({.name = "n", .allocatable = {{"cpu", 8 * kUnit}, {"pods", kKubeletPods}}});
  }

  // No two requests are alike. Only the last pod is small.
  void SubmitAll() {
    for (int i = 0; i < kWaiting; ++i) {
      world_.Submit({fmt::format("p{}", i),
                     fmt::format("[{{label: a, resources: {{cpu: {}}}, duration: {}s}}]",
                                 i == kWaiting - 1 ? 1 : 4, 3600 + i / 2.0)});
      world_.RunFor(1ms);
    }
  }

  std::set<std::string> Running() const {
    std::set<std::string> names;
    for (const auto& [uid, object] : world_.objects()) {
      if (!object.pod.node.empty() && object.pod.phase == Pod::Phase::kLive)
        names.insert(object.work);
    }
    return names;
  }

  void End(const std::string& work) { world_.End(world_.works().at(work).uid); }

  static AllocationSpec Limit(int cores) {
    return {.has_credits = false, .team_quota = {.limit = {{{}, {{"cpu", cores * kUnit}}}}}};
  }

  World world_{{.reserved_share = 0, .explain_waits = false}};
};

TEST(WhatAReservationLeaves, GoesToTheOldestThatItBarred) {
  World world({.starvation_after = 1s});
  world.SetNode({.name = "n", .allocatable = {{"cpu", 8 * kUnit}, {"pods", kKubeletPods}}});
  const std::string filler = world.BindForeign("n", 8);
  const auto submit = [&](PodTemplate pod, int cores) {
    pod.request = fmt::format("[{{label: a, resources: {{cpu: {}}}}}]", cores);
    world.Submit(pod);
    world.RunFor(2s);
  };
  submit({.name = "holder", .ns = "b"}, 4);
  submit({.name = "older", .ns = "a"}, 4);
  for (const char* name : {"w0", "w1"})
    submit({.name = name, .ns = "b", .group = "g", .workers = 2}, 2);

  world.End(filler);
  world.RunFor(2s);
  EXPECT_EQ(world.PodOf("holder").node, "n");
  EXPECT_EQ(world.PodOf("older").node, "n");
}

TEST_F(DeepQueueTest, FreedRoomGoesToTheFirstThatFitsHoweverFarBack) {
  SubmitAll();
  End("p0");
  world_.RunFor();
  EXPECT_THAT(Running(), testing::ElementsAre("p1", "p2"));

  world_.SetNode({.name = "n", .allocatable = {{"cpu", 9 * kUnit}, {"pods", kKubeletPods}}});
  world_.RunFor();
  EXPECT_THAT(Running(), testing::ElementsAre("p1", "p2", "p399"));
}

TEST_F(DeepQueueTest, CreditsGoToTheFirstThatTheyCoverAsSoonAsTheyDo) {
  world_.SetAllocation("team", AllocationSpec{.rate = 4 * kCreditAnHour});
  SubmitAll();
  world_.RunFor(15min);
  EXPECT_THAT(Running(), testing::IsEmpty());
  world_.RunFor(1min);
  EXPECT_THAT(Running(), testing::ElementsAre("p399"));
  world_.RunFor(59min);
  EXPECT_THAT(Running(), testing::ElementsAre("p399"));
  world_.RunFor(2min);
  EXPECT_THAT(Running(), testing::ElementsAre("p0", "p399"));
}

TEST_F(DeepQueueTest, UnderALimitTheFirstThatFitsGoesAtOnceHoweverFarBack) {
  world_.SetAllocation("team", Limit(4));
  SubmitAll();
  End("p0");
  world_.RunFor();
  EXPECT_THAT(Running(), testing::ElementsAre("p1"));

  world_.SetAllocation("team", Limit(5));
  world_.RunFor();
  EXPECT_THAT(Running(), testing::ElementsAre("p1", "p399"));
  EXPECT_THAT(world_.offences(), testing::IsEmpty());
}

TEST_F(DeepQueueTest, AGroupBehindHundredsThatDoNotFitGoesBeforeAYoungerPod) {
  const std::string small = world_.BindForeign("n", 2);
  world_.BindForeign("n", 6);
  for (int i = 0; i < kWaiting; ++i) {
    SubmitGroup(world_, {fmt::format("g{}", i), Only(i == kWaiting - 1 ? "cpu: 1" : "cpu: 2")}, 2);
    world_.RunFor(1ms);
  }
  world_.Submit({"younger", Only("cpu: 2")});
  world_.RunFor(1s);
  world_.End(small);
  world_.RunFor();
  EXPECT_THAT(Running(), testing::ElementsAre("", "g399-0", "g399-1"));
}

TEST(VainSearchesForVictims, CeaseOnceNothingChanges) {
  World world({.reserved_share = 0, .explain_waits = false});
  std::vector<std::string> small;
  for (int i = 0; i < 400; ++i) {  // So many that a search is followed by a rest.
    const std::string node = fmt::format("n{}", i);
    world.SetNode(NodeWith(node, 8, 4));
    world.BindForeign(node, 1, 3);
    if (i < 20) small.push_back(world.BindForeign(node, 1));
  }
  SetTeam(world, "a", "guaranteed: {gpu: 4}");
  PodTemplate low = Gpus("b-low", 1);
  low.priority = -1;
  world.Submit(low);
  world.Submit(Gpus("a-large", 4));  // It may look by its guarantee, and by its priority.
  world.RunFor(1s);

  for (const std::string& uid : small) world.End(uid);
  world.RunFor(2s);

  EXPECT_EQ(world.PodOf("a-large").node, "");
  EXPECT_GT(world.scheduler().next_run(), world.now() + 1s);
}

}  // namespace

}  // namespace orslot
