// Which limit a pod has, and when it is ended.

#include "tests/unit/cluster/teams.h"

namespace orslot {
namespace {

using testing::HasSubstr;

const Labels kAnHour = {{"orslot.io/time-limit", "1h"}};

class TimeLimit : public TeamsTest {
 protected:
  void SetUp() override { Build(2, 1); }

  bool Ended(const std::string& work) const {
    return world_->PodOf(work).deadline == action::EndRun::kDeadline;
  }
  Time StartOf(const std::string& work) const { return world_->PodOf(work).started.value(); }
  // A start is known only to the second, and a limit may be late by that much.
  void ExpectEnd(const std::vector<std::string>& works, Time due) {
    world_->RunFor(due - world_->now());
    for (const std::string& work : works) EXPECT_FALSE(Ended(work)) << work;
    world_->RunFor(2s);
    for (const std::string& work : works) EXPECT_TRUE(Ended(work)) << work;
  }
  std::optional<Duration> LimitOf(PodTemplate pod) {
    pod.name += std::to_string(world_->works().size());
    world_->Apply(pod);
    const std::optional<Duration> limit = world_->PodOf(pod.name).grant.value().limit;
    world_->Cancel(pod.name);
    return limit;
  }
  int Told(const std::string& reason) const {
    return std::ranges::count_if(world_->actions(), [&](const Action& action) {
      const auto* notice = std::get_if<action::Notice>(&action);
      return notice != nullptr && notice->reason == reason;
    });
  }
  void Start(const std::string& work) {
    world_->Merge(work,
                  "{status: {phase: Running, startTime: '" + FormatTime(world_->now()) + "'}}");
    world_->Settle();
  }
};

PodTemplate Slow(PodTemplate pod) {
  pod.request = "[{label: slow, speed: 0.25, resources: {gpu: 1}}]";
  return pod;
}

TEST_F(TimeLimit, CountsFromTheStartAndNotFromTheWait) {
  world_->Apply(Gpus("a-first", 1));
  world_->Apply(Gpus("a-second", 1));
  world_->Apply(Gpus("a-job", 1, kAnHour));
  world_->RunFor(2h);
  world_->Free(world_->PodOf("a-first").ref.uid);

  world_->RunFor(49min);
  EXPECT_EQ(Told("TimeLimitSoon"), 0);
  world_->RunFor(2min);
  EXPECT_EQ(Told("TimeLimitSoon"), 1);
  ExpectEnd({"a-job"}, StartOf("a-job") + 1h);
  EXPECT_EQ(Told("TimeLimit"), 1);
  EXPECT_FALSE(Ended("a-second"));
}

TEST_F(TimeLimit, IsShownAsTheEndAlsoOnceItHasPassed) {
  world_->Apply(Gpus("a-job", 1, kAnHour));
  const Time due = StartOf("a-job") + 1h;
  ExpectEnd({"a-job"}, due);
  const Time shown = world_->scheduler().Running("a").workloads.at(0).end;
  EXPECT_TRUE(shown >= due && shown <= due + 2s) << FormatTime(shown);
}

TEST_F(TimeLimit, OutlastsARestart) {
  world_->Apply(Gpus("a-job", 1, kAnHour));
  world_->RunFor(30min);
  world_->Restart(10min);
  ExpectEnd({"a-job"}, StartOf("a-job") + 1h);
}

TEST_F(TimeLimit, ThatPassesWhileOrslotIsDownIsEnforcedOnItsReturn) {
  world_->Apply(Gpus("a-job", 1, kAnHour));
  world_->Restart(2h);
  world_->Settle();
  EXPECT_TRUE(Ended("a-job"));
}

TEST_F(TimeLimit, IsThePodsOwnOrItsTeamsDefaultOrItsMax) {
  EXPECT_EQ(LimitOf(Gpus("a-job", 1)), std::nullopt);
  Team("a", "timeLimit: {max: 3d}");
  EXPECT_EQ(LimitOf(Gpus("a-job", 1)), 72h);
  Team("a", "timeLimit: {default: 4h, max: 3d}");
  EXPECT_EQ(LimitOf(Gpus("a-job", 1)), 4h);
  EXPECT_EQ(LimitOf(Gpus("a-job", 1, kAnHour)), 1h);
  EXPECT_EQ(LimitOf(Gpus("a-job", 1, {{"orslot.io/duration", "2h"}})), 4h);
  EXPECT_EQ(LimitOf(Gpus("a-job", 1, {{"orslot.io/duration", "9h"}})), 9h);
  EXPECT_EQ(LimitOf(Gpus("a-job", 1, {{"orslot.io/duration", "9d"}})), 72h);
}

TEST_F(TimeLimit, OfATeamDoesNotBindAService) {
  Team("a", "timeLimit: {default: 4h, max: 3d}");
  PodTemplate server = Gpus("a-server", 1);
  server.owner = kStatefulSet;
  EXPECT_EQ(LimitOf(server), std::nullopt);
}

TEST_F(TimeLimit, OfAChildLiesWithinItsParents) {
  Team("p", "timeLimit: {default: 4h, max: 8h}");
  Team("a", "parent: p, timeLimit: {max: 3d}");
  EXPECT_EQ(LimitOf(Gpus("a-job", 1)), 4h);
  EXPECT_EQ(LimitOf(Gpus("a-job", 1, {{"orslot.io/duration", "1d"}})), 8h);
}

TEST_F(TimeLimit, IsLongerInASlowerShapeButNeverAboveTheMax) {
  Team("a", "timeLimit: {default: 4h, max: 10h}");
  EXPECT_EQ(LimitOf(Slow(Gpus("a-job", 1, kAnHour))), 4h);
  EXPECT_EQ(LimitOf(Slow(Gpus("a-job", 1))), 10h);
}

TEST_F(TimeLimit, KeepsAPodOutOfAShapeInWhichItWouldPassTheMaxUntilThatIsRaised) {
  Team("a", "timeLimit: {max: 2h}");
  for (const char* work : {"b-first", "b-second"})
    world_->Apply(Gpus(work, 1, {{"orslot.io/duration", "9h"}}));
  PodTemplate job = Gpus("a-job", 1, kAnHour);
  job.request =
      "[{label: gpu, resources: {gpu: 1}}, {label: cpu, speed: 0.25, resources: {cpu: 1}}]";
  world_->Apply(job);
  EXPECT_FALSE(Runs("a-job"));
  EXPECT_THAT(world_->Why("a-job"), HasSubstr("its time limit of 4h is above the 2h"));

  Team("a", "timeLimit: {max: 4h}");
  world_->RunFor(1min);
  EXPECT_THAT(world_->Where("a-job"), HasSubstr("cpu on"));
}

TEST_F(TimeLimit, AboveTheMaxIsRefusedAtApply) {
  Team("a", "timeLimit: {max: 30m}");
  world_->Apply(Gpus("a-job", 1, kAnHour));
  EXPECT_THAT(world_->works().at("a-job").refusal, HasSubstr("30m"));
}

class LastMember : public TimeLimit {
 protected:
  // Returns the start of a-pair-1, which comes `gap` after that of a-pair-0.
  Time StartApart(Duration gap = 8min) {
    world_->pods_start = false;
    SubmitGroup(*world_, Gpus("a-pair", 1, kAnHour), 2);
    world_->Settle();
    Start("a-pair-0");
    world_->RunFor(gap);
    Start("a-pair-1");
    return StartOf("a-pair-1");
  }
};

TEST_F(LastMember, ToStartIsTheOneFromWhichItsGroupsLimitCounts) {
  const Time start = StartApart(1min);
  world_->Restart();
  ExpectEnd({"a-pair-0", "a-pair-1"}, start + 1h);
}

TEST_F(LastMember, ThatEndsEarlyDoesNotCutItsGroupShort) {
  const Time start = StartApart();
  world_->Free(world_->PodOf("a-pair-1").ref.uid);
  ExpectEnd({"a-pair-0"}, start + 1h);
}

TEST_F(LastMember, ThatHasSucceededStillCountsAfterARestart) {
  const Time start = StartApart();
  world_->RunFor(5min);
  world_->Free(world_->PodOf("a-pair-1").ref.uid);
  world_->Restart();
  ExpectEnd({"a-pair-0"}, start + 1h);
}

TEST_F(LastMember, ThatHasGoneIsTakenToHaveStartedAsLateAsItCould) {
  StartApart();
  world_->RunFor(5min);
  world_->Cancel("a-pair-1");
  world_->Restart();
  ExpectEnd({"a-pair-0"},
            world_->PodOf("a-pair-0").grant->at + SchedulerConfig().start_grace + 1h - 1s);
}

TEST_F(TimeLimit, OfAGroupIsNotRenewedByALostMember) {
  SubmitGroup(*world_, Gpus("a-pair", 1, kAnHour), 2);
  world_->Settle();
  const Time start = StartOf("a-pair-1");
  world_->RunFor(30min);
  world_->Delete("a-pair-0");
  world_->RunFor(1min);
  world_->Restart();
  ExpectEnd({"a-pair-0", "a-pair-1"}, start + 1h);
}

TEST_F(TimeLimit, CountsAnExtensionOnceAfterAMemberThatJoinedHasEnded) {
  SubmitGroup(*world_, Gpus("a-pair", 1, kAnHour), 2);
  world_->Settle();
  for (const char* member : {"a-pair-0", "a-pair-1"})
    world_->Merge(member, "{metadata: {annotations: {orslot.io/extended: 1h}}}");
  world_->RunFor(20min);
  world_->Delete("a-pair-1");
  world_->RunFor(20min);
  world_->Free(world_->PodOf("a-pair-1").ref.uid);
  world_->RunFor(10min);
  world_->Restart();
  ExpectEnd({"a-pair-0"},
            world_->PodOf("a-pair-0").grant->at + SchedulerConfig().start_grace + 2h - 1s);
}

TEST_F(TimeLimit, IsExtendedAlsoAfterTheWarningAndAcrossARestart) {
  world_->Apply(Gpus("a-job", 1, kAnHour));
  world_->RunFor(55min);
  world_->Merge("a-job", "{metadata: {annotations: {orslot.io/extended: 2h}}}");
  world_->RunFor(1h);
  world_->Restart();
  ExpectEnd({"a-job"}, StartOf("a-job") + 3h);
}

// Backfill, behind a pod that needs both GPUs of the one node.
class Backfill : public TimeLimit {
 protected:
  void SetUp() override {
    Build(1, 2);
    world_->Apply(Gpus("a-first", 1, {{"orslot.io/duration", "3h"}}));
    world_->Apply(Gpus("a-large", 2));
    world_->RunFor(15min);
    world_->Apply(Gpus("b-unknown", 1));
    ASSERT_FALSE(Runs("b-unknown"));
  }
};

TEST_F(Backfill, TakesALimitForADuration) {
  world_->Apply(Gpus("b-long", 1, {{"orslot.io/time-limit", "4h"}}));
  world_->Apply(Gpus("b-short", 1, kAnHour));
  EXPECT_FALSE(Runs("b-long"));
  EXPECT_TRUE(Runs("b-short"));
}

TEST_F(Backfill, GoesByAGroupsLongestLimit) {
  for (const char* limit : {"1h", "4h"}) {
    PodTemplate member = Gpus(std::string("b-") + limit, 0, {{"orslot.io/time-limit", limit}});
    member.request = Only("cpu: 1");
    member.group = "pair";
    member.workers = 2;
    world_->Apply(member);
  }
  EXPECT_FALSE(Runs("b-1h"));
}

TEST_F(Backfill, TakesAPodsOwnDeadlineForADuration) {
  PodTemplate pod = Gpus("b-short", 1);
  pod.spec = "{activeDeadlineSeconds: 3600}";
  world_->Apply(pod);
  EXPECT_TRUE(Runs("b-short"));
}

TEST_F(Backfill, ThatOverrunsIsEvictedOnceItAloneKeepsTheHolderWaiting) {
  world_->Apply(Gpus("b-liar", 1, {{"orslot.io/duration", "1h"}}));
  world_->RunFor(2h);
  world_->Restart();
  world_->RunFor(1min);
  EXPECT_EQ(world_->Evicted("b-liar"), 0);

  world_->Free(world_->PodOf("a-first").ref.uid);
  world_->RunFor(1min);
  EXPECT_EQ(world_->Evicted("b-liar"), 1);
  EXPECT_TRUE(Runs("a-large"));
}

TEST_F(Backfill, IsNotEvictedForOneThatItHasNotPassed) {
  world_->Apply(Gpus("b-liar", 1, {{"orslot.io/duration", "1h"}}));
  for (const char* work : {"a-large", "b-unknown"}) world_->Cancel(work);
  world_->Free(world_->PodOf("a-first").ref.uid);
  world_->Apply(Gpus("c-later", 2));
  world_->RunFor(3h);
  EXPECT_EQ(world_->Evicted("b-liar"), 0);
}

TEST_F(Backfill, LeavesAPodThatPassedNobodyToOverrun) {
  world_->RunFor(5h);
  EXPECT_EQ(world_->Evicted("a-first"), 0);
}

}  // namespace
}  // namespace orslot
