// Running groups that lose a member.

#include <gmock/gmock.h>

#include "tests/unit/cluster/scenario.h"

namespace orslot {
namespace {

// Three workers, each of which fills a node.
class Recovery : public testing::Test {
 protected:
  void Start(PodTemplate::Owner owner = kJob) {
    for (const char* name : {"w0", "w1", "w2"}) {
      world_.SetNode(NodeWith(std::string("n") + name, 4));
      world_.Submit(Member(name, Only("cpu: 4"), 3, owner));
    }
    world_.RunFor(5s);
  }

  void LoseNodeOf(const std::string& work) {
    world_.RemoveNode(std::string(world_.PodOf(work).node));
  }

  int Evicted() const { return world_.works().at("w1").evicted + world_.works().at("w2").evicted; }

  Scenario world_{{.group_recovery_timeout = 1min}};
};

TEST_F(Recovery, KeepsALostMembersRoomOnlyForAWhile) {
  Start();
  world_.Apply({"other", Only("cpu: 4")});
  world_.Cancel("w0");
  world_.RunFor(14s);
  EXPECT_EQ(world_.Where("other"), "");
  world_.RunFor(2s);
  EXPECT_NE(world_.Where("other"), "");
  world_.RunFor(5min);
  EXPECT_EQ(Evicted(), 0);  // No successor waits.
}

TEST_F(Recovery, KeepsNoRoomOnceTheWholeGroupHasGone) {
  Start();
  world_.Apply({"other", Only("cpu: 4")});
  for (const char* name : {"w0", "w1", "w2"}) world_.Cancel(name);
  world_.Settle();
  EXPECT_NE(world_.Where("other"), "");
}

TEST_F(Recovery, PutsASuccessorAheadOfItsPriorityButNotOfAHigherOne) {
  Start();
  world_.Apply({.name = "older", .request = Only("cpu: 4"), .ns = "other"});
  world_.Apply({.name = "urgent",
                .request = Only("cpu: 4"),
                .priority = 1,
                .spec = "{preemptionPolicy: Never}"});
  LoseNodeOf("w0");
  world_.Settle();
  world_.SetNode(NodeWith("first", 4));
  world_.Settle();
  world_.SetNode(NodeWith("second", 4));
  world_.Settle();
  EXPECT_EQ(world_.Where("urgent"), "only on first");
  EXPECT_EQ(world_.Where("w0"), "only on second");
}

TEST_F(Recovery, EvictsTheRestOnceAndThenWaitsForAll) {
  Start();
  LoseNodeOf("w0");
  world_.RunFor(59s);
  EXPECT_EQ(Evicted(), 0);
  world_.RunFor(10min);
  EXPECT_EQ(Evicted(), 2);
  EXPECT_EQ(world_.Where("w0") + world_.Where("w1") + world_.Where("w2"), "");
}

TEST_F(Recovery, EvictsNobodyWhenTheSuccessorHasStarted) {
  Start();
  LoseNodeOf("w0");
  world_.RunFor(50s);
  world_.SetNode(NodeWith("spare", 4));
  world_.RunFor(10min);
  EXPECT_EQ(Evicted(), 0);
}

TEST_F(Recovery, EvictsNoPodThatNothingWouldMakeAgain) {
  Start(kBare);
  LoseNodeOf("w0");
  world_.RunFor(10min);
  EXPECT_EQ(world_.Count<action::Evict>(), 0);
}

TEST_F(Recovery, StartsEachSuccessorWithoutWaitingForAnother) {
  Start(kBare);
  LoseNodeOf("w0");
  LoseNodeOf("w1");
  world_.SetNode(NodeWith("spare", 4));
  world_.Settle();
  EXPECT_EQ(world_.Where("w0") + world_.Where("w1"), "only on spare");
  world_.Restart();
  world_.SetNode(NodeWith("spare", 8));
  world_.Settle();
  EXPECT_EQ(world_.Where("w0") + world_.Where("w1"), "only on spareonly on spare");
}

TEST_F(Recovery, CountsASuccessThatHasGoneThroughEveryLaterLoss) {
  Start(kBare);
  world_.Free(world_.PodOf("w0").ref.uid);
  world_.Delete("w0");
  for (int loss = 0; loss < 4; ++loss) {
    if (loss == 2) world_.Restart();
    world_.Delete("w1");
    world_.Settle();
    EXPECT_NE(world_.Where("w1"), "") << loss;
  }
}

TEST_F(Recovery, KeepsTheRoomAlsoFromAPodThatHasReservedIt) {
  Start();
  world_.Apply({"starving", Only("cpu: 4")});
  world_.RunFor(11min);
  for (const char* name : {"w0", "w1", "w2"}) {
    world_.Cancel(name);
    world_.Settle();
    world_.Apply(Member(std::string(name) + "-again", Only("cpu: 4"), 3, kJob));
  }
  EXPECT_EQ(world_.Where("starving"), "");
}

// Its members are in the JobSet "set", whose group the test declares.
class Declared : public Recovery {
 protected:
  void Declare(Declaration declaration) {
    world_.scheduler().Declare("jobsets.jobset.x-k8s.io/team/set", std::move(declaration));
  }

  void Apply(const std::string& name, const std::string& part = "a") {
    world_.Apply({.name = name,
                  .request = Only("cpu: 4"),
                  .owner = kJob,
                  .annotations = {{"orslot.io/workers", "auto"}},
                  .labels = {{"jobset.sigs.k8s.io/jobset-name", "set"},
                             {"jobset.sigs.k8s.io/replicatedjob-name", part}}});
  }
};

TEST_F(Declared, AGroupThatShrinksAndGrowsAgainHasLostNobody) {
  world_.SetNode(NodeWith("n", 12));
  Declare({{3}});
  for (const char* name : {"w0", "w1", "w2"}) Apply(name);
  Declare({{2}});
  world_.Cancel("w0");
  world_.Apply({"other", Only("cpu: 4")});
  Declare({{3}});
  Apply("w3");
  world_.RunFor(10min);
  EXPECT_NE(world_.Where("other"), "");
  EXPECT_EQ(Evicted(), 0);
}

TEST_F(Declared, EachStageStartsWholeHoweverManyOfTheLastHaveSucceeded) {
  const Declaration staged{{1, 3}, 0, {{"a", 0}, {"b", 1}}};
  world_.SetNode(NodeWith("n", 12));
  Declare(staged);
  for (const char* name : {"a0", "a1"}) {
    Apply(name);
    ASSERT_NE(world_.Where(name), "");
    world_.Free(world_.PodOf(name).ref.uid);
  }
  world_.Delete("a0");
  const std::string busy = world_.BindForeign("n", 4);
  for (const char* name : {"b0", "b1", "b2"}) Apply(name, "b");
  world_.Delete("a1");
  world_.Restart();
  Declare(staged);
  world_.Settle();
  EXPECT_EQ(world_.Where("b0") + world_.Where("b1") + world_.Where("b2"), "");
  world_.Free(busy);
  EXPECT_NE(world_.Where("b2"), "");
}

}  // namespace
}  // namespace orslot
