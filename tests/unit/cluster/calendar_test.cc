// Maintenance, and rules that hold between two dates. A World begins at 2030-01-01T00:00:00Z.

#include "tests/unit/cluster/teams.h"

namespace orslot {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

Time At(const std::string& hour) { return ParseTime("2030-01-01T" + hour + ":00:00Z"); }

PodTemplate Bare(PodTemplate pod) {
  pod.owner = kBare;
  return pod;
}

class Dated : public TeamsTest {
 protected:
  void RunUntil(Time time) { world_->RunFor(time - world_->now()); }
};

class Maintenance : public Dated {
 protected:
  void Book(const std::string& name) {
    NodeSpec node = world_->nodes().at(name);
    node.maintenance = {{At("08"), At("16")}};
    world_->SetNode(node);
  }
};

TEST_F(Maintenance, AdmitsWhatEndsInTimeAndNotWhatSaysItWouldNot) {
  Build(1, 4);
  Book("n0");
  world_->Apply(Gpus("a-long", 1, {{"orslot.io/time-limit", "9h"}}));
  world_->Apply(Bare(Gpus("a-notebook", 1)));
  world_->Apply(Bare(Gpus("a-short", 1, {{"orslot.io/time-limit", "7h"}})));
  world_->Apply(Gpus("a-saves", 1, {{"orslot.io/duration", "9h"}, {"orslot.io/checkpoint", "1h"}}));
  world_->Apply(Gpus("a-unknown", 1));
  for (const char* work : {"a-short", "a-saves", "a-unknown"}) EXPECT_TRUE(Runs(work)) << work;
  EXPECT_THAT(
      world_->Why("a-long"),
      HasSubstr(
          "maintenance from 2030-01-01T08:00:00Z to 2030-01-01T16:00:00Z, and it may run for 9h"));
  EXPECT_THAT(world_->Why("a-notebook"), HasSubstr("is not preemptible and has no time limit"));
}

TEST_F(Maintenance, IsWhereOtherWorkGoesLast) {
  Build(2, 2);
  Book("n0");
  world_->Apply(Gpus("a-short", 1, {{"orslot.io/duration", "1h"}}));
  ASSERT_EQ(world_->Where("a-short"), "only on n0");
  for (const char* work : {"a-1", "a-2", "a-3"}) world_->Apply(Gpus(work, 1));
  EXPECT_EQ(world_->Where("a-1"), "only on n1");
  EXPECT_EQ(world_->Where("a-2"), "only on n1");
  EXPECT_EQ(world_->Where("a-3"), "only on n0");
}

TEST_F(Maintenance, EvictsWhatComesBackAndOpensAgainByItself) {
  Build(1, 2);
  world_->Apply(Bare(Gpus("a-notebook", 1)));
  world_->Apply(Gpus("a-job", 1));
  world_->Apply(Gpus("a-younger", 1));
  Book("n0");
  RunUntil(At("08") - 1s);
  EXPECT_THAT(Victims(), IsEmpty());
  world_->RunFor(5s);
  EXPECT_THAT(Victims(), ElementsAre("a-job"));
  EXPECT_THAT(world_->Transcript(), HasSubstr("NotEvicted: 1"));

  RunUntil(At("16") - 1s);
  EXPECT_FALSE(Runs("a-job") || Runs("a-younger"));
  EXPECT_THAT(world_->Why("a-job"), HasSubstr("under maintenance until 2030-01-01T16:00:00Z"));
  world_->RunFor(5s);
  EXPECT_TRUE(Runs("a-job"));
}

TEST_F(Maintenance, ThatBeginsWhileOrslotIsDownTakesAGroupWhole) {
  Build(2, 1);
  SubmitGroup(*world_, Gpus("a-pair", 1), 2);
  world_->Settle();
  Book("n0");
  world_->Restart(9h);
  world_->RunFor(1min);
  EXPECT_THAT(Victims(), ElementsAre("a-pair-0", "a-pair-1"));
}

TEST_F(Maintenance, TakesEachMemberToLastAsLongAsItsGroup) {
  Build(2, 1);
  Book("n0");
  for (const char* limit : {"1h", "20h"}) {
    PodTemplate member = Gpus(std::string("a-") + limit, 1, {{"orslot.io/time-limit", limit}});
    member.group = "pair";
    member.workers = 2;
    world_->Apply(member);
  }
  EXPECT_FALSE(Runs("a-1h"));
  RunUntil(At("16") + 5s);
  for (const char* work : {"a-1h", "a-20h"})
    EXPECT_EQ(world_->PodOf(work).grant.value().limit, 20h);
}

TEST_F(Maintenance, ThatIsCalledOffLetsWaitingWorkStart) {
  Build(1, 1);
  Book("n0");
  world_->Apply(Gpus("a-long", 1, {{"orslot.io/duration", "9h"}}));
  ASSERT_FALSE(Runs("a-long"));
  world_->SetNode(NodeWith("n0", 8, 1));
  world_->Settle();
  EXPECT_TRUE(Runs("a-long"));
}

TEST_F(Maintenance, IsNoPlaceToEvictForOneThatCouldNotStay) {
  Build(1, 1);
  Team("a", "guaranteed: {gpu: 1}");
  world_->Apply(Gpus("b-guest", 1));
  Book("n0");
  world_->Apply(Gpus("a-long", 1, {{"orslot.io/duration", "9h"}}));
  world_->RunFor(1h);
  EXPECT_THAT(Victims(), IsEmpty());
}

TEST_F(Maintenance, LeavesAStarvingPodANodeThatItCanUse) {
  Build(2, 2);
  for (const char* work : {"a-0", "a-1"})
    world_->Apply(Gpus(work, 1, {{"orslot.io/duration", "2h"}}));
  for (const char* work : {"a-2", "a-3"})
    world_->Apply(Gpus(work, 1, {{"orslot.io/duration", "3h"}}));
  Book("n0");
  world_->Apply(Gpus("a-large", 2, {{"orslot.io/duration", "7h"}}));
  world_->RunFor(15min);
  EXPECT_FALSE(world_->scheduler().Nodes().nodes.at(0).reserved);
  EXPECT_TRUE(world_->scheduler().Nodes().nodes.at(1).reserved);
}

const std::string kFrom8To16 = "start: '2030-01-01T08:00:00Z', end: '2030-01-01T16:00:00Z'";

class DatedGuarantee : public Dated {
 protected:
  void SetUp() override {
    Build(1, 2);
    Team("a", "guaranteed: [{resources: {gpu: 2}, " + kFrom8To16 + "}]");
  }
};

TEST_F(DatedGuarantee, GivesTheRoomAtItsStartAndNotBefore) {
  world_->grace_period = 30s;
  world_->Apply(Gpus("b-guest", 2));
  world_->Apply(Gpus("b-older", 2));
  world_->Apply(Gpus("a-paper", 2));
  RunUntil(At("08") - 1s);
  EXPECT_THAT(Victims(), IsEmpty());
  RunUntil(At("08") + 32s);
  EXPECT_TRUE(Runs("a-paper"));
}

TEST_F(DatedGuarantee, GivesNothingAfterItsEnd) {
  Team("b", "guaranteed: [{resources: {gpu: 2}, start: '2030-01-01T17:00:00Z'}]");
  RunUntil(At("09"));
  world_->Apply(Gpus("a-paper", 1));
  world_->Apply(Gpus("c-guest", 1));
  RunUntil(At("16"));
  world_->Apply(Gpus("a-late", 1));
  world_->RunFor(30min);
  EXPECT_THAT(Victims(), IsEmpty());

  world_->Apply(Gpus("b-next", 2));
  RunUntil(At("17") + 5s);
  EXPECT_THAT(Victims(), ElementsAre("a-paper", "c-guest"));
}

TEST_F(DatedGuarantee, KeepsWhatCannotBeReclaimedOutOfItsWay) {
  world_->Apply(Bare(Gpus("b-notebook", 1)));
  world_->Apply(Bare(Gpus("b-short", 1, {{"orslot.io/time-limit", "7h"}})));
  EXPECT_THAT(world_->Why("b-notebook"), HasSubstr("when a dated guarantee needs the room"));
  EXPECT_TRUE(Runs("b-short"));

  RunUntil(At("16") + 5s);
  EXPECT_TRUE(Runs("b-notebook"));
}

TEST_F(DatedGuarantee, DoesNotRestOnADurationThatNothingEnforces) {
  world_->Apply(Bare(Gpus("b-notebook", 1, {{"orslot.io/duration", "1m"}})));
  EXPECT_FALSE(Runs("b-notebook"));
}

TEST_F(DatedGuarantee, LetsAPodThatEndsBeforeItReserve) {
  world_->Apply(Gpus("c-small", 1));
  world_->Apply(Bare(Gpus("b-large", 2, {{"orslot.io/time-limit", "1h"}})));
  world_->RunFor(15min);
  world_->Apply(Gpus("c-next", 1));
  world_->Free(world_->PodOf("c-small").ref.uid);
  EXPECT_TRUE(Runs("b-large"));
}

TEST_F(DatedGuarantee, IsNotBlockedByOneThatEndsBeforeIt) {
  Team("b", "guaranteed: [{resources: {gpu: 2}, end: '2030-01-01T08:00:00Z'}]");
  world_->Apply(Bare(Gpus("b-notebook", 1)));
  EXPECT_FALSE(Runs("b-notebook"));
  EXPECT_TRUE(ViewOf(*world_, "a").guarantee_fits);
  EXPECT_EQ(ViewOf(*world_, "a").guaranteed[kGpu], 0);
  EXPECT_EQ(ViewOf(*world_, "b").guaranteed[kGpu], 2 * kUnit);
}

TEST_F(Dated, ALimitBindsOnlyBetweenItsDates) {
  Build(1, 4);
  Team("a", "limit: [{resources: {gpu: 1}, " + kFrom8To16 + "}]");
  world_->Apply(Gpus("a-early", 2));
  RunUntil(At("09"));
  world_->Apply(Gpus("a-late", 2));
  EXPECT_TRUE(Runs("a-early"));
  EXPECT_FALSE(Runs("a-late"));
  RunUntil(At("16") + 5s);
  EXPECT_TRUE(Runs("a-late"));
}

}  // namespace
}  // namespace orslot
