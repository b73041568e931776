// Who is evicted, what becomes of them, and what a restart leaves of that.

#include "tests/unit/cluster/teams.h"

namespace orslot {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

using LeastHarm = TeamsTest;

TEST_F(LeastHarm, AGroupGivesUpItsSurplusFirst) {
  Build(1, 4);
  Team("a", "guaranteed: {gpu: 3}");
  for (const std::string name : {"0", "1", "2", "3"}) {
    PodTemplate member = Gpus("guest-" + name, 1);
    member.group = "g";
    member.workers = 2;
    world_->Apply(member);
  }
  for (const size_t gone : {1, 2, 4}) {
    world_->Apply(Gpus("a-" + std::to_string(gone), 1));
    EXPECT_EQ(Victims().size(), gone);
  }
}

TEST_F(LeastHarm, TheTimeToStopCountsAgainstAVictim) {
  Build(2, 1);
  Team("a", "guaranteed: {gpu: 1}");
  for (const std::string seconds : {"30", "3600"}) {
    PodTemplate pod = Gpus("guest-" + seconds, 1);
    pod.spec = "{terminationGracePeriodSeconds: " + seconds + "}";
    world_->Apply(pod);
    world_->RunFor(2h);
  }
  world_->Apply(Gpus("a-own", 1));
  EXPECT_THAT(Victims(), ElementsAre("guest-30"));
}

TEST_F(LeastHarm, TheOwnerTakesRoomThatFreesMeanwhile) {
  Build(3, 1);
  Team("a", "guaranteed: {gpu: 1}");
  world_->grace_period = 10min;
  for (const char* name : {"guest-first", "guest-second", "guest-slow"})
    world_->Apply(Gpus(name, 1));
  world_->Apply(Gpus("a-own", 1));
  ASSERT_THAT(Victims(), ElementsAre("guest-slow"));
  world_->Apply(Gpus("guest-young", 1));

  world_->Cancel("guest-first");
  world_->Settle();
  EXPECT_TRUE(Runs("a-own"));
}

TEST_F(LeastHarm, TheOwnerIsReplacedForOtherRoomOnlyIfItsVictimsAreSlowToGo) {
  for (const Duration grace : {Duration(10s), Duration(10min)}) {
    Build(1, 1);
    Team("a", "guaranteed: {gpu: 1}");
    world_->grace_period = grace;
    world_->Apply(Gpus("guest-one", 1));
    world_->Apply(Gpus("a-own", 1));

    NodeSpec shared = NodeWith("shared", 8);
    shared.shared_gpus = 1;
    world_->SetNode(shared);
    world_->RunFor(11s);
    EXPECT_EQ(world_->Where("a-own"), grace == 10s ? "only on n0" : "only on shared");
  }
}

TEST_F(LeastHarm, AVictimThatHasNotBeenToldToStopIsSparedOnceOtherRoomFrees) {
  Build(2, 1);
  Team("a", "guaranteed: {gpu: 1}");
  for (const char* name : {"guest-old", "guest-young"}) world_->Apply(Gpus(name, 1));
  world_->Submit(Gpus("a-own", 1));
  world_->StepUntil<action::Evict>();
  world_->scheduler().RemovePod(world_->PodOf("guest-old").ref.uid);
  world_->Cancel("guest-old");
  world_->Settle();
  EXPECT_TRUE(Runs("a-own"));
  EXPECT_THAT(Victims(), IsEmpty());
}

TEST_F(LeastHarm, AVictimThatFinishesBeforeItIsToldToStopHasFinished) {
  Build(1, 1);
  Team("a", "guaranteed: {gpu: 1}");
  world_->Apply(Gpus("guest-done", 1));
  const PodRef victim = world_->PodOf("guest-done").ref;
  world_->api().intercept = [&](const HttpRequest& request) {
    if (request.path.ends_with("/eviction") && request.body.find("dryRun") == std::string::npos)
      world_->End(victim.uid);
    return std::nullopt;
  };
  world_->Apply(Gpus("a-own", 1));
  EXPECT_TRUE(Runs("a-own"));
  EXPECT_THAT(Victims(), IsEmpty());
  EXPECT_THAT(world_->api().Get(victim),
              testing::AllOf(HasSubstr("job-tracking"), testing::Not(HasSubstr("evicting"))));
}

// Its Job has made a successor while the pod had the mark, and is slow to delete that one.
TEST_F(LeastHarm, TheSuccessorOfAVictimThatHasFinishedWaitsAlsoAfterARestart) {
  Build(2, 1);
  world_->Apply(Gpus("guest-done", 1));
  Pod finished = world_->PodOf("guest-done");
  finished.phase = Pod::Phase::kSucceeded;
  finished.finished = world_->now();
  const auto starts_at_once = [&](Time age) {
    Scheduler leader({});
    leader.SetTime(world_->now());
    leader.SetNode(NodeWith("n0", 8, 1));
    Pod waiting = ReadNewPod(Gpus("guest-done", 1).ToJson());
    auto pending = std::make_shared<Pending>(*waiting.pending);
    pending->record = leader.Admit(waiting, {"id"}).record;
    pending->record->lineage.since = age;
    pending->gated = true;
    waiting.pending = pending;
    waiting.ref.uid = "successor";
    leader.BeginPodList();
    leader.SetPod(finished);
    leader.SetPod(waiting);
    leader.EndPodList();
    leader.Start();
    leader.RunToRest();
    return leader.TicketOf("successor").has_value();
  };
  EXPECT_FALSE(starts_at_once(finished.disruption.waited_since));
  EXPECT_TRUE(starts_at_once(world_->now()));
}

// The node has the cores for one member, and that is no reason to overlook who has the rest.
TEST_F(LeastHarm, AGroupEvictsForWhatOnlyAllItsMembersTogetherLack) {
  Build(1, 2);
  Team("a", "guaranteed: {gpu: 2}");
  for (const auto& [name, resources] :
       {std::pair("guest-cores", "cpu: 4"), {"guest-gpu", "gpu: 1"}})
    world_->Apply({.name = name, .request = Only(resources), .owner = kJob, .ns = "guest"});
  SubmitGroup(*world_, {.name = "a-w", .request = Only("cpu: 3, gpu: 1"), .owner = kJob, .ns = "a"},
              2);
  world_->Settle();
  EXPECT_THAT(Victims(), testing::ElementsAre("guest-cores", "guest-gpu"));
  EXPECT_TRUE(Runs("a-w-0") && Runs("a-w-1"));
}

TEST_F(LeastHarm, AMemberThatFailsSinceItsPeerIsEvictedIsNoFailureOfItsJob) {
  Build(1, 2);
  Team("a", "guaranteed: {gpu: 2}");
  SubmitGroup(*world_, Gpus("guest-w", 1), 2);
  world_->Settle();
  const std::array members = {world_->PodOf("guest-w-0").ref, world_->PodOf("guest-w-1").ref};
  int evictions = 0;
  world_->api().intercept = [&](const HttpRequest& request) {
    if (request.path.ends_with("/eviction") && request.body.find("dryRun") == std::string::npos &&
        ++evictions == 2) {
      const PodRef& peer = members[request.path.find(members[0].name) == std::string::npos ? 1 : 0];
      world_->api().Merge(peer, R"({"status": {"phase": "Failed"}})");
    }
    return std::nullopt;
  };
  world_->Apply(Gpus("a-own", 2));
  EXPECT_TRUE(Runs("a-own"));
  for (const PodRef& member : members) EXPECT_EQ(world_->api().Get(member), "");
}

TEST_F(LeastHarm, AMarkThatAPolicyRefusesSparesThePod) {
  Build(1, 1);
  Team("a", "guaranteed: {gpu: 1}");
  world_->Apply(Gpus("guest-guarded", 1));
  world_->Refuse("PATCH", world_->PodOf("guest-guarded").ref.name, 422);
  world_->Apply(Gpus("a-own", 1));
  EXPECT_EQ(world_->tickets(), 0);
  EXPECT_THAT(Victims(), IsEmpty());
}

TEST_F(LeastHarm, NobodyGoesForAPlanThatCountsOnAnEvictionWhichIsThenRefused) {
  Build(1, 3);
  Team("a", "guaranteed: {gpu: 3}");
  world_->Apply(Gpus("guest-plain", 1));
  world_->RunFor(1h);
  world_->Apply(Gpus("guest-large", 2));
  world_->Refuse("PATCH", world_->PodOf("guest-large").ref.name, 422);
  world_->on_evict = [&](const action::Evict& evict) {
    EXPECT_EQ(evict.pods[0].name, world_->PodOf("guest-large").ref.name);
  };
  world_->watch_stalled = true;
  world_->Submit(Gpus("a-first", 1));
  world_->Submit(Gpus("a-second", 2));
  world_->watch_stalled = false;
  world_->Settle();
  EXPECT_THAT(Victims(), IsEmpty());
}

TEST_F(LeastHarm, NothingThatTheClusterDependsOnIsEvicted) {
  Build(3, 1, {.own_namespace = "own"});
  for (const auto& [ns, priority] :
       {std::pair("kube-system", 0), {"own", 0}, {"team", 2'000'000'000}}) {
    world_->Apply({.name = ns, .request = Only("gpu: 1"), .ns = ns, .priority = priority});
  }
  world_->Apply({.name = "urgent", .request = Only("gpu: 1"), .priority = 2'000'001'000});
  EXPECT_THAT(Victims(), IsEmpty());
}

TEST_F(LeastHarm, RoomThatWasClearedWhileOrslotWasDownIsTheOwners) {
  Build(2, 2);
  Team("a", "guaranteed: {gpu: 2}");
  world_->grace_period = 30s;
  for (const char* name : {"guest-old", "guest-young"}) world_->Apply(Gpus(name, 2));
  const Time age = world_->PodOf("guest-young").disruption.waited_since;
  world_->Apply(Gpus("guest-waiting", 2));
  world_->Apply(Gpus("a-own", 2));
  world_->Restart(/*down=*/1min);
  world_->Settle();
  EXPECT_TRUE(Runs("a-own"));
  EXPECT_THAT(Victims(), ElementsAre("guest-young"));

  world_->Cancel("a-own");
  world_->Settle();
  EXPECT_EQ(world_->PodOf("guest-young").disruption.waited_since, age);
  EXPECT_FALSE(Runs("guest-waiting"));
}

TEST_F(LeastHarm, AStarvingGroupKeepsItsDrainedNodesAcrossARestart) {
  Build(4, 1, {.reserved_share = 1});
  for (int i = 0; i < 4; ++i) world_->Apply(Gpus("b-old" + std::to_string(i), 1));
  SubmitGroup(*world_, Gpus("a-w", 1), 4);
  world_->RunFor(11min);
  for (int i = 0; i < 3; ++i) {
    world_->Apply(Gpus("b-young" + std::to_string(i), 1, {{"orslot.io/duration", "24h"}}));
    world_->Cancel("b-old" + std::to_string(i));
  }
  world_->Restart();
  world_->Settle();
  world_->Cancel("b-old3");
  world_->Settle();
  EXPECT_TRUE(Runs("a-w-0"));
}

}  // namespace
}  // namespace orslot
