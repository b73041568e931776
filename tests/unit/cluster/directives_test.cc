// Holds and Bumps, and the pace at which waiting pods are told of changes.

#include <gmock/gmock.h>

#include "tests/unit/cluster/scenario.h"

namespace orslot {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

constexpr auto kHold = Directive::Kind::kHold;
constexpr auto kBump = Directive::Kind::kBump;

TopOwner TopOwnerOf(const Scenario& world, const std::string& work) {
  return world.PodOf(work).pending->top_owner;
}

std::vector<std::string> Order(Scenario& world) {
  QueueListing listing = *world.scheduler().List();
  listing.Sort();
  std::vector<std::string> names;
  for (const WaitingWorkload& workload : listing.workloads)
    names.push_back(workload.top_owner.name);
  return names;
}

TEST(AHold, OutlastsItsPodAndARestart) {
  Scenario world;
  const std::string filler = world.AddFullNode("n1", 8);
  world.Apply({.name = "train", .request = kGpuOrCpu, .owner = kJob});
  const TopOwner job = TopOwnerOf(world, "train");
  world.Direct(kHold, job);
  world.Free(filler);
  world.Delete("train");
  world.Settle();
  world.Restart();
  world.Settle();

  EXPECT_EQ(world.Where("train"), "");
  EXPECT_THAT(world.Why("train"), HasSubstr("on hold"));
  EXPECT_EQ(world.scheduler().Waiting().pods.begin()->first.second, WaitReason::kHeld);
  world.Withdraw(kHold, job);
  world.Settle();
  EXPECT_EQ(world.Where("train"), "cpu on n1");
}

TEST(AHold, StopsTheWaitTimeoutAndKeepsNoNodeReserved) {
  Scenario world({.starvation_after = 1s});
  const std::string filler = world.AddFullNode("n1", 8);
  world.Apply(
      {.name = "a", .request = Only("cpu: 8"), .annotations = {{"orslot.io/wait-timeout", "1m"}}});
  ASSERT_EQ(world.scheduler().Summary().reserved_nodes, 1);

  world.Direct(kHold, {"Pod", "a"});
  world.RunFor(5min);
  EXPECT_EQ(world.scheduler().Summary().reserved_nodes, 0);
  world.Withdraw(kHold, {"Pod", "a"});
  world.Free(filler);
  EXPECT_EQ(world.Where("a"), "only on n1");
}

TEST(AHold, KeepsAWholeGroupBackAndNoOtherNamespacesPod) {
  Scenario world;
  world.SetNode(NodeWith("n1", 8));
  world.Direct(kHold, {"Group", "group"});
  world.Direct(kHold, {"Pod", "lone"}, "other");
  world.Apply(Member("w0", Only("cpu: 2"), 2));
  world.Apply(Member("w1", Only("cpu: 2"), 2));
  world.Apply({.name = "lone", .request = Only("cpu: 8")});

  EXPECT_EQ(world.Where("w0") + world.Where("w1"), "");
  EXPECT_EQ(world.Where("lone"), "only on n1");
}

TEST(ABump, GoesFirstAmongItsPriorityAndTheLatestFirst) {
  Scenario world;
  const std::string filler = world.AddFullNode("n1", 8);
  world.Apply({.name = "urgent",
               .request = Only("cpu: 8"),
               .priority = 5,
               .spec = "{preemptionPolicy: Never}"});
  for (const char* name : {"a", "b", "c", "d"})
    world.Apply({.name = name, .request = Only("cpu: 8")});
  world.Direct(kHold, {"Pod", "a"});
  world.Direct(kBump, {"Pod", "d"});
  world.Settle();
  world.Direct(kBump, {"Pod", "c"});
  world.Restart();
  world.Settle();

  EXPECT_THAT(Order(world), ElementsAre("urgent", "c", "d", "b", "a"));
  world.Free(filler);
  world.Free(world.works().at("urgent").uid);
  EXPECT_EQ(world.Where("c"), "only on n1");
}

TEST(ABump, BeatsFairShareAndPassesToASuccessor) {
  Scenario world;
  world.SetAllocation("funded", AllocationSpec{.initial = 1000 * kCredit});
  const std::string filler = world.AddFullNode("n1", 6);
  world.AddFullNode("gpu", 4, 1);
  world.Apply({.name = "rich", .request = Only("cpu: 6"), .ns = "funded"});
  world.Apply({.name = "late", .request = kGpuOrCpu, .owner = kJob});
  world.Direct(kBump, TopOwnerOf(world, "late"));
  world.Delete("late");
  world.Settle();
  world.Free(filler);

  EXPECT_EQ(world.Where("late"), "cpu on n1");
  EXPECT_EQ(world.Replaced("late"), 1);
}

TEST(Conditions, AreRewrittenAtABoundedPaceAndNamespacesTakeTurns) {
  Scenario world;
  world.after_step = nullptr;
  world.AddFullNode("n1", 8);
  for (int i = 0; i < 300; ++i)
    world.Submit({.name = "p" + std::to_string(i), .request = Only("cpu: 8")});
  world.Submit({.name = "quiet", .request = Only("cpu: 8"), .ns = "z"});
  world.RunFor(10s);
  ASSERT_EQ(world.Count<action::Report>(), 301);

  const auto move_all = [&](Time start) {
    for (const auto& [name, work] : world.works()) world.scheduler().Expect(work.uid, {start});
  };
  for (int second = 0; second < 20; ++second) {
    move_all(ParseTime("2031-01-01") + second * 1h);
    world.RunFor(1s);
  }
  EXPECT_LE(world.Count<action::Report>(), 301 + 100 + 2 * 20);
  move_all(ParseTime("2032-01-01"));
  world.RunFor(2s);
  EXPECT_THAT(world.Why("quiet"), HasSubstr("2032-01-01T00:00:00Z"));
  world.RunFor(3min);
  for (const auto& [name, work] : world.works()) EXPECT_THAT(world.Why(name), HasSubstr("2032"));
}

}  // namespace
}  // namespace orslot
