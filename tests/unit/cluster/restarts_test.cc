// Groups that their operator makes again as a whole.

#include <gmock/gmock.h>

#include "tests/unit/cluster/teams.h"

namespace orslot {
namespace {

// A JobSet of two workers, each of which fills a node, and a younger pod that waits.
class WholeRestart : public testing::Test {
 protected:
  void SetUp() override {
    for (const char* node : {"n0", "n1"}) world_.SetNode(NodeWith(node, 4));
    Declare(1);
    Make(0, 0);
    Make(1, 0);
    world_.RunFor(1min);
  }

  void Declare(int replicas) {
    world_.scheduler().Declare("jobsets.jobset.x-k8s.io/team/set",
                               Declaration{.stages = {2}, .replicas = replicas});
  }

  static std::string NameOf(int index, int attempt) {
    return "w" + std::to_string(index) + "-" + std::to_string(attempt);
  }

  void Make(int index, int attempt) {
    world_.Apply({.name = NameOf(index, attempt),
                  .request = Only("cpu: 4"),
                  .owner = kJob,
                  .annotations = {{"orslot.io/workers", "auto"}},
                  .labels = {{"jobset.sigs.k8s.io/jobset-name", "set"},
                             {"jobset.sigs.k8s.io/restart-attempt", std::to_string(attempt)}}});
  }

  void Lose(int index, int attempt = 0) {
    world_.Cancel(NameOf(index, attempt));
    world_.Settle();
  }

  void Compete(const std::string& request = "cpu: 4", const std::string& ns = "other") {
    world_.Apply({.name = "younger", .request = Only(request), .ns = ns});
  }

  int Running(int attempt) const {
    return static_cast<int>(!world_.Where(NameOf(0, attempt)).empty()) +
           static_cast<int>(!world_.Where(NameOf(1, attempt)).empty());
  }

  Scenario world_;
};

TEST_F(WholeRestart, KeepsTheRoomAndTheAgeWhileThePodsComeOneByOne) {
  const Time age = *world_.PodOf("w0-0").grant->waited_since;
  Compete();
  Lose(0);
  Lose(1);
  Make(0, 1);
  EXPECT_EQ(world_.Where("w0-1"), "");
  Make(1, 1);
  ASSERT_EQ(Running(1), 2);
  EXPECT_EQ(world_.PodOf("w0-1").grant->waited_since, age);
  EXPECT_EQ(world_.Where("younger"), "");
}

TEST_F(WholeRestart, CountsNoPodOfTheLastIncarnation) {
  Lose(0);
  Make(0, 1);
  world_.RunFor(1min);
  EXPECT_EQ(world_.Where("w0-1"), "");
  Lose(1);
  Make(1, 1);
  EXPECT_EQ(Running(1), 2);
}

TEST_F(WholeRestart, NeverStartsAWaitingPodOfTheLastIncarnation) {
  Lose(0);
  Lose(1);
  Compete();
  Make(0, 1);
  Make(1, 2);
  EXPECT_EQ(world_.Where("w0-1") + world_.Where("w1-2"), "");
  Make(0, 2);
  EXPECT_EQ(Running(2), 2);
  EXPECT_EQ(world_.Where("w0-1") + world_.Where("younger"), "");
}

TEST_F(WholeRestart, KeepsItsPartOfItsTeamsLimit) {
  SetTeam(world_, "team", "limit: {cpu: 8}");
  world_.SetNode(NodeWith("idle", 4));
  Compete("cpu: 4", "team");
  Lose(0);
  Lose(1);
  Make(0, 1);
  Make(1, 1);
  EXPECT_EQ(Running(1), 2);
  EXPECT_EQ(world_.Where("younger"), "");
}

TEST_F(WholeRestart, KeepsNoMoreThanItHad) {
  world_.SetNode(NodeWith("n0", 6));
  Lose(0);
  Lose(1);
  Compete("cpu: 2");
  EXPECT_EQ(world_.Where("younger"), "only on n0");
}

TEST_F(WholeRestart, TakesOtherRoomForAMemberWhoseNodeHasGone) {
  Compete();
  world_.RemoveNode(std::string(world_.PodOf("w0-0").node));
  Lose(0);
  Lose(1);
  world_.SetNode(NodeWith("new", 4));
  world_.Settle();
  Make(0, 1);
  Make(1, 1);
  EXPECT_EQ(Running(1), 2);
}

TEST_F(WholeRestart, GivesTheRoomUpIfTheGroupDoesNotComeBack) {
  Compete("cpu: 4");
  Lose(0);
  Lose(1);
  Make(0, 1);
  world_.RunFor(10s);
  EXPECT_EQ(world_.Where("younger"), "");
  world_.RunFor(5s);
  EXPECT_NE(world_.Where("younger"), "");
  EXPECT_EQ(world_.tickets(), 0);
}

TEST_F(WholeRestart, GivesItUpAtOnceWhenItsOwnerHasEnded) {
  Compete();
  Lose(0);
  Lose(1);
  Declare(0);
  world_.Settle();
  EXPECT_NE(world_.Where("younger"), "");
}

TEST_F(WholeRestart, GivesItUpInTheEndThoughItsPodsKeepBeingMadeAgain) {
  Compete();
  Lose(0);
  Lose(1);
  const Time began = world_.now();
  for (int attempt = 1; world_.Where("younger").empty(); ++attempt) {
    ASSERT_LT(world_.now() - began, 6min);
    Make(0, attempt);
    world_.RunFor(5s);
    Lose(0, attempt);
  }
  EXPECT_GT(world_.now() - began, 1min);
}

}  // namespace
}  // namespace orslot
