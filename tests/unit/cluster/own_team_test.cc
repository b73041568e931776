// What a guarantee is to each job of its own team: who is covered, and who goes first.

#include "tests/unit/cluster/teams.h"

namespace orslot {

namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

PodTemplate As(PodTemplate::Owner owner, PodTemplate pod) {
  pod.owner = owner;
  return pod;
}

PodTemplate Of(const std::string& user, PodTemplate pod) {
  pod.labels["user"] = user;
  return pod;
}

class OwnTeam : public TeamsTest {
 protected:
  // PREFIX0, PREFIX1 and so on, each a moment younger.
  void ApplyEach(const std::string& prefix, int count, PodTemplate::Owner owner = kJob,
                 int from = 0) {
    for (int i = from; i < from + count; ++i)
      world_->Apply(As(owner, Gpus(prefix + std::to_string(i), 1)));
  }
  void Finish(const std::string& work) { world_->Free(world_->PodOf(work).ref.uid); }
  // The one of those that has run longest.
  std::string Oldest(const std::string& prefix) const {
    std::map<Time, std::string> running;
    for (const auto& [uid, object] : world_->objects()) {
      if (object.work.starts_with(prefix) && object.pod.grant &&
          object.pod.phase == Pod::Phase::kLive)
        running.emplace(object.pod.grant->at, object.work);
    }
    return running.begin()->second;
  }
  AllocationStatus StatusOf(const std::string& team) {
    world_->RunFor(20s);
    return world_->allocations().at(team).status.value();
  }
};

TEST_F(OwnTeam, AServiceKeepsItsCoverThroughARolloutBesideASweep) {
  Build(2, 4);
  for (const char* team : {"a", "b"}) Team(team, "guaranteed: {gpu: 4}");
  ApplyEach("a-old", 4, kStatefulSet);
  ApplyEach("a-sweep", 3);
  for (int i = 0; i < 4; ++i) {
    ApplyEach("a-new", 1, kStatefulSet, i);
    world_->Cancel("a-old" + std::to_string(i));
  }

  ApplyEach("b-job", 4);
  world_->RunFor(5min);
  for (const char* work : {"a-new0", "a-new1", "a-new2", "a-new3", "b-job3"})
    EXPECT_TRUE(Runs(work)) << work;
  EXPECT_THAT(Victims(), ElementsAre("a-sweep0", "a-sweep1", "a-sweep2"));
}

TEST_F(OwnTeam, ABarePodTakesTheCoverOfASweepWhichRunsOn) {
  Build(2, 2);
  for (const char* team : {"a", "b"}) Team(team, "guaranteed: {gpu: 2}");
  ApplyEach("a-sweep", 2);
  world_->Apply(As(kBare, Gpus("a-notebook", 1)));
  EXPECT_TRUE(Runs("a-notebook"));
  EXPECT_THAT(Victims(), IsEmpty());

  ApplyEach("b-job", 2);
  EXPECT_THAT(Victims(), ElementsAre("a-sweep1"));
}

TEST_F(OwnTeam, ASweepAndNotAServiceMakesWayForAnotherTeamsWholeNode) {
  for (const PodTemplate::Owner owner : {kStatefulSet, kBare}) {
    Build(2, 4);
    for (const char* team : {"a", "b"}) Team(team, "guaranteed: {gpu: 4}");
    ApplyEach("a-sweep", 4);
    ApplyEach("a-server", 2, owner);

    world_->Apply(Gpus("b-job", 4));
    world_->RunFor(5min);
    for (const char* work : {"a-server0", "a-server1", "a-sweep0", "a-sweep1", "b-job"})
      EXPECT_TRUE(Runs(work)) << work;
    EXPECT_THAT(Victims(), ElementsAre("a-sweep0", "a-sweep1", "a-sweep2", "a-sweep3"));
  }
}

TEST_F(OwnTeam, TheManualsExampleNamesThePodsThatGo) {
  Build(0, 0);
  for (const char* name : {"n0", "n1"}) {
    NodeSpec node = NodeWith(name, 8, 8);
    node.allocatable.Set("pods", 110 * kUnit);
    world_->SetNode(node);
  }
  for (const char* team : {"a", "b"}) Team(team, "guaranteed: {gpu: 8}");
  ApplyEach("a-sweep", 6, kJob, 1);
  world_->Apply(Gpus("a-train", 4));
  world_->Apply(As(kStatefulSet, Gpus("a-server", 2)));
  world_->Apply(As(kBare, Gpus("a-notebook", 1)));
  PodTemplate urgent = Gpus("a-urgent", 3);
  urgent.priority = 10;
  world_->Apply(urgent);

  ApplyEach("b-job", 8);
  const std::vector<std::string> victims = Victims();
  EXPECT_THAT(std::set(victims.begin(), victims.end()),
              ElementsAre("a-sweep3", "a-sweep4", "a-sweep5", "a-sweep6", "a-train"));
  EXPECT_TRUE(Runs("b-job7"));
}

TEST_F(OwnTeam, KubeSchedulersScoresDoNotSpreadCoveredPods) {
  Build(4, 4, {.narrow_filter = false});
  Team("a", "guaranteed: {gpu: 4}");
  ApplyEach("a-sweep", 4);
  for (const char* work : {"a-sweep1", "a-sweep2", "a-sweep3"})
    EXPECT_EQ(world_->Where(work), world_->Where("a-sweep0")) << work;
}

TEST_F(OwnTeam, ASmallJobThatALargeOneCrowdsOutIsLentRoomFirst) {
  Build(2, 4);
  Team("a", "guaranteed: {gpu: 4}");
  Team("b", "guaranteed: {gpu: 3}");
  world_->Apply(Gpus("a-large", 4));
  world_->RunFor(10h);  // So a has used more.
  const std::string other = world_->BindForeign("n1", 0, 1);
  ApplyEach("b-sweep", 4);
  world_->Apply(Gpus("a-small", 1));

  world_->Free(other);
  EXPECT_TRUE(Runs("a-small"));
  EXPECT_FALSE(Runs("b-sweep3"));
}

TEST_F(OwnTeam, ACrowdedOutPodPassesOnlyAReservationWhoseHolderHasAGuarantee) {
  for (const bool guaranteed : {true, false}) {
    Build(3, 4, {.starvation_after = 10min});
    Team("a", "guaranteed: {gpu: 4}");
    Team("b", guaranteed ? "guaranteed: {gpu: 4}" : "limit: {gpu: 100}");
    world_->Apply(Gpus("a-large", 4, {{"orslot.io/duration", "10h"}}));
    world_->Apply(Gpus("b-old", 4, {{"orslot.io/duration", "10h"}}));
    world_->Apply(Gpus("c-short", 3, {{"orslot.io/duration", "2h"}}));
    world_->Apply(Gpus("b-next", 4));
    world_->RunFor(20min);

    world_->Apply(Gpus("c-guest", 1));
    world_->Apply(Gpus("a-small", 1));
    EXPECT_FALSE(Runs("c-guest"));
    EXPECT_EQ(Runs("a-small"), guaranteed);
  }
}

TEST_F(OwnTeam, ABorrowerThatIsCrowdedOutIsSparedThoughItHasRunLess) {
  Build(2, 4);
  Team("a", "guaranteed: {gpu: 4}");
  Team("b", "guaranteed: {gpu: 3}");
  world_->Apply(Gpus("a-large", 4));
  world_->Apply(Gpus("c-guest", 1));
  world_->RunFor(1h);
  world_->Apply(Gpus("a-small", 1));
  world_->RunFor(1h);

  ApplyEach("b-job", 3);
  EXPECT_THAT(Victims(), ElementsAre("c-guest"));
}

TEST(WrittenOff, APodKeepsTheIdOfItsDeletedNodeFromNewOnes) {
  Scheduler scheduler({});
  const Time began = ParseTime("2030-01-01");
  scheduler.SetTime(began);
  scheduler.SetNode(NodeWith("lost", 8));
  scheduler.Start();
  scheduler.SetPod({.ref = {"a", "stuck", "stuck"},
                    .node = "lost",
                    .deleting = true,
                    .requests = {{"cpu", 8 * kUnit}},
                    .disruption = {.gone_by = began}});
  scheduler.RemoveNode("lost");
  scheduler.SetTime(began + 1min);
  scheduler.RunToRest();

  scheduler.SetNode(NodeWith("new", 8));
  EXPECT_THAT(scheduler.NodeNamed("new").value().holders, IsEmpty());
}

TEST_F(OwnTeam, RankAloneEvictsNoCoveredWork) {
  Build(1, 2);
  Team("a", "guaranteed: {gpu: 2}");
  ApplyEach("a-sweep", 2);
  world_->Apply(As(kBare, Gpus("a-notebook", 1)));
  world_->Apply(As(kStatefulSet, Gpus("a-service", 1)));
  world_->RunFor(1h);
  EXPECT_THAT(Victims(), IsEmpty());
}

TEST_F(OwnTeam, AReclaimTakesTheLowPriorityAndNotTheNewer) {
  Build(2, 1);
  for (const char* team : {"a", "b"}) Team(team, "guaranteed: {gpu: 1}");
  world_->Apply(Gpus("a-low", 1));
  PodTemplate urgent = Gpus("a-urgent", 1);
  urgent.priority = 10;
  world_->Apply(urgent);
  world_->Apply(Gpus("b-job", 1));
  world_->RunFor(1h);
  EXPECT_THAT(Victims(), ElementsAre("a-low"));
}

TEST_F(OwnTeam, AJobThatGoesForItsOwnTeamsServerIsToldSo) {
  Build(2, 1);
  Team("a", "guaranteed: {gpu: 1}");
  ApplyEach("a-job", 2);
  world_->Apply(As(kStatefulSet, Gpus("a-server", 1)));
  std::vector<std::string> messages;
  for (const Action& action : world_->actions()) {
    if (const auto* evict = std::get_if<action::Evict>(&action))
      messages.push_back(evict->pods[0].message);
  }
  EXPECT_THAT(messages, ElementsAre(testing::HasSubstr("does not cover all of the team's work")));
}

TEST_F(OwnTeam, AServicesNextReplicaIsFirstInItsTeam) {
  Build(1, 2);
  Team("a", "guaranteed: {gpu: 2}");
  ApplyEach("a-sweep", 6);
  world_->RunFor(1h);
  world_->Apply(As(kStatefulSet, Gpus("a-replica", 1)));
  std::optional<QueueListing> listing;
  while (!listing) listing = world_->scheduler().List();
  listing->Sort();
  EXPECT_EQ(listing->workloads[0].pods[0].name, "a-replica");

  Finish("a-sweep0");
  EXPECT_TRUE(Runs("a-replica"));
}

TEST_F(OwnTeam, ALargeJobReservesAgainstItsTeamsSweepAlsoAcrossRestarts) {
  for (const bool restarts : {false, true}) {
    Build(2, 4);
    Team("a", "guaranteed: {gpu: 4}");
    ApplyEach("a-sweep", 4);
    ApplyEach("guest-job", 12);
    world_->Apply(Gpus("a-large", 4));
    ApplyEach("a-young", 8);
    world_->RunFor(11min);
    for (int i = 0; i < 4; ++i) {
      if (restarts) world_->Restart();
      Finish("a-sweep" + std::to_string(i));
      world_->RunFor(5min);
    }
    EXPECT_TRUE(Runs("a-large")) << world_->LastWords();
  }
}

TEST_F(OwnTeam, APodThatOvertakesAsOrslotRestartsStillGivesWay) {
  Build(2, 2);
  Team("a", "guaranteed: {gpu: 2}");
  ApplyEach("a-sweep", 2);
  ApplyEach("guest-job", 2);
  world_->Apply(Gpus("a-large", 2));
  ApplyEach("a-young", 1);
  world_->RunFor(11min);
  world_->binds_stalled = true;
  Finish("a-sweep0");
  ASSERT_FALSE(world_->PodOf("a-young0").pending->gated);

  world_->Restart();
  world_->binds_stalled = false;
  world_->RunFor(2min);
  Finish("a-sweep1");
  EXPECT_TRUE(Runs("a-large"));
}

TEST_F(OwnTeam, NobodyIsEvictedInVainForAPodThatARestartCatchesBeingReplaced) {
  for (int steps = 0; steps < 60; ++steps) {
    Build(1, 1);
    world_->SetNode(NodeWith("shared", 8, 0, 1));
    world_->BindForeign("n0", 0, 1);
    world_->Apply(Gpus("guest-first", 1));
    world_->Apply(Gpus("guest-older", 1));
    PodTemplate taker = Gpus("a-job", 1);
    taker.request =
        "[{label: many, resources: {gpu: 1, cpu: 9}}, {label: few, resources: {gpu: 1}, env: {A: "
        "b}}]";
    world_->SetNode(NodeWith("large", 9, 1));
    world_->Settle();
    world_->Apply(Gpus("guest-waiting", 1));
    world_->Apply(taker);
    world_->RemoveNode("large");
    Team("a", "guaranteed: {gpu: 1}");
    for (int i = 0; i < steps; ++i) world_->Step(/*faults=*/false);
    world_->Restart();
    world_->RunFor(5min);

    EXPECT_EQ(world_->Where("a-job"), "few on shared") << steps;
    EXPECT_THAT(Victims(), ElementsAre("guest-first")) << steps;
  }
}

TEST_F(OwnTeam, ClearedRoomOutlastsABindingThatIsRefusedOnce) {
  Build(1, 1);
  Team("a", "guaranteed: {gpu: 1}");
  world_->Apply(Gpus("guest-job", 1));
  int refusals = 1;
  world_->api().intercept = [&, usual = world_->api().intercept](const HttpRequest& request) {
    const bool refuses = request.path.ends_with("/binding") && refusals-- > 0;
    return refuses ? std::optional(FakeApiServer::Fault{403}) : usual(request);
  };
  world_->Apply(Gpus("a-job", 1));
  world_->RunFor(5min);
  EXPECT_TRUE(Runs("a-job"));
  EXPECT_EQ(world_->Count<action::Ungate>(), 1);
}

TEST_F(OwnTeam, AReservationKeepsItsNodeAcrossARestartThoughAnotherNowLooksSooner) {
  for (const char* terms : {"limit: {gpu: 100}", "guaranteed: {gpu: 8}"}) {
    Build(2, 4, {.starvation_after = 8h});
    Team("a", terms);
    world_->Apply(Gpus("a-first", 3, {{"orslot.io/duration", "18h"}}));
    world_->Apply(Gpus("a-second", 2, {{"orslot.io/duration", "30h"}}));
    world_->Apply(Gpus("a-third", 2, {{"orslot.io/duration", "15h"}}));
    world_->Apply(Gpus("a-large", 4));
    world_->RunFor(8h + 1min);
    Finish("a-second");
    world_->Apply(Gpus("a-brief", 2, {{"orslot.io/duration", "2h"}}));
    world_->Apply(Gpus("a-younger", 1));
    ASSERT_TRUE(Runs("a-brief"));
    ASSERT_FALSE(Runs("a-younger"));

    world_->Restart();
    world_->RunFor(1min);
    EXPECT_FALSE(Runs("a-younger")) << terms;
  }
}

TEST_F(OwnTeam, ALargeJobReservesItsTeamsLimit) {
  Build(2, 4);
  Team("a", "limit: {gpu: 3}");
  ApplyEach("a-sweep", 3);
  world_->Apply(Gpus("a-large", 3));
  ApplyEach("a-young", 3);
  world_->RunFor(11min);
  Finish("a-sweep0");
  world_->RunFor(1min);
  EXPECT_THAT(world_->Why("a-young0"), HasSubstr("behind a workload of its team"));
  Finish("a-sweep1");
  Finish("a-sweep2");
  EXPECT_TRUE(Runs("a-large"));
}

TEST_F(OwnTeam, AJobThatAServiceLeavesNoRoomForReservesNothing) {
  Build(2, 2);
  Team("a", "guaranteed: {gpu: 2}");
  ApplyEach("a-service", 1, kStatefulSet);
  ApplyEach("guest-job", 3);
  world_->Apply(Gpus("a-large", 2));
  world_->RunFor(1h);
  world_->Apply(Gpus("a-small", 1));
  EXPECT_TRUE(Runs("a-small"));
}

TEST_F(OwnTeam, UsersTakeTurnsByRecentUseWhichOutlastsARestart) {
  Build(1, 2);
  Team("a", "guaranteed: {gpu: 2}, shareBy: user");
  for (int i = 0; i < 8; ++i) world_->Apply(Of("ann", Gpus("a-ann" + std::to_string(i), 1)));
  world_->RunFor(1h);
  world_->Apply(Of("bo", Gpus("a-bo0", 1)));
  world_->Apply(Of("bo", Gpus("a-bo1", 1)));
  Finish("a-ann0");
  EXPECT_TRUE(Runs("a-bo0"));

  EXPECT_GT(StatusOf("a").recent_use_by.at("ann"), 100 * StatusOf("a").recent_use_by.at("bo"));
  world_->Restart();
  world_->RunFor(1min);
  Finish("a-ann1");
  EXPECT_TRUE(Runs("a-bo1"));
}

TEST_F(OwnTeam, ALightUserCannotStarveAHeavyUsersLargeJob) {
  Build(1, 2);
  Team("a", "guaranteed: {gpu: 2}, shareBy: user");
  world_->Apply(Of("ann", Gpus("a-ann", 2)));
  world_->RunFor(20h);
  for (const char* name : {"a-bo0", "a-bo1"}) world_->Apply(Of("bo", Gpus(name, 1)));
  world_->Apply(Of("ann", Gpus("a-large", 2)));
  Finish("a-ann");
  int next = 2;
  for (; next < 40 && !Runs("a-large"); ++next) {
    world_->Apply(Of("bo", Gpus("a-bo" + std::to_string(next), 1)));
    world_->RunFor(11min);
    Finish(Oldest("a-bo"));
  }
  EXPECT_LE(next, 2 + 16 + 3);
}

using Borrowers = OwnTeam;

TEST_F(Borrowers, ThatStayLeaveGuaranteedGpusTheirCores) {
  for (const int cores : {7, 1}) {
    Build(1, 4);
    Team("a", "guaranteed: {gpu: 4}");
    for (int i = 0; i < 7; ++i)
      world_->Apply({"b-" + std::to_string(i), Only("cpu: " + std::to_string(cores)), kBare, "b"});
    EXPECT_EQ(Runs("b-0"), cores == 1);
    EXPECT_THAT(world_->Why("b-1"), HasSubstr("cores, memory or pod slots"));
    world_->Apply({"b-job", Only("cpu: 7"), kJob, "b"});
    EXPECT_TRUE(Runs("b-job"));

    world_->Apply({"a-job", Only("cpu: 7, gpu: 4"), kJob, "a"});
    EXPECT_TRUE(Runs("a-job"));
  }
}

TEST_F(Borrowers, ThatStayMayTakeTheCoresOfTheirOwnNodesAndOfNobodys) {
  Build(3, 4);
  for (const char* team : {"a", "b"}) Team(team, "guaranteed: {gpu: 4}");
  for (const char* name : {"guest-0", "guest-1", "a-0", "a-1"}) {
    world_->Apply({name, Only("cpu: 8"), kBare, std::string(name, std::strchr(name, '-'))});
  }
  EXPECT_TRUE(Runs("guest-0") && Runs("a-0"));
  EXPECT_FALSE(Runs("guest-1") || Runs("a-1"));
}

TEST_F(Borrowers, WhoseBudgetAllowsNoEvictionBorrowNothing) {
  Build(1, 2);
  Team("a", "guaranteed: {gpu: 2}");
  world_->SetMinAvailable("b", 1);
  world_->Settle();
  world_->Apply(Gpus("b-job", 1));
  EXPECT_THAT(world_->Why("b-job"), HasSubstr("PodDisruptionBudget would allow no eviction"));

  world_->SetMinAvailable("b", 0);
  world_->Settle();
  EXPECT_TRUE(Runs("b-job"));
}

TEST_F(Borrowers, InAGuaranteesWayAreNamedByTheirCause) {
  const std::map<std::string, std::function<void()>> causes = {
      {"a PodDisruptionBudget",
       [&] {
         world_->Apply(Gpus("b-job", 2));
         world_->SetMinAvailable("b", 1);
       }},
      {"pods that orslot did not bind", [&] { world_->BindForeign("n0", 1, 2); }},
      {"nodes are cordoned", [&] {
         NodeSpec cordoned = NodeWith("n0", 8, 2);
         cordoned.taints.push_back({"node.kubernetes.io/unschedulable", "", "NoSchedule"});
         world_->SetNode(cordoned);
       }}};
  for (const auto& [words, cause] : causes) {
    Build(1, 2);
    Team("a", "guaranteed: {gpu: 2}");
    cause();
    world_->Settle();
    world_->Apply(Gpus("a-job", 2));
    EXPECT_THAT(StatusOf("a").guarantee_kept.fault, HasSubstr(words));
    EXPECT_THAT(world_->Why("a-job"), AllOf(HasSubstr(words), Not(HasSubstr("b-job"))));
    world_->Cancel("a-job");
    EXPECT_EQ(StatusOf("a").guarantee_kept.fault, "");
  }
}

TEST_F(Borrowers, TakeNoMoreThanTheLendingLimit) {
  Build(1, 6);
  Team("a", "guaranteed: {gpu: 4}, lendingLimit: {gpu: 1}");
  Team("b", "guaranteed: {gpu: 1}");
  ApplyEach("guest-job", 4);
  EXPECT_TRUE(Runs("guest-job2"));
  EXPECT_THAT(world_->Why("guest-job3"), HasSubstr("lendingLimit"));

  world_->Apply(Gpus("b-job", 1));  // It reclaims, and leaves what is kept.
  world_->Apply(Gpus("a-job", 3));
  EXPECT_TRUE(Runs("a-job") && Runs("b-job"));
  EXPECT_THAT(Victims(), ElementsAre("guest-job2"));
}

TEST_F(Borrowers, ThatCannotBeMovedDoNotMakeALendingLimitBarAGuarantee) {
  Build(1, 2);
  Team("a", "guaranteed: {gpu: 1}, lendingLimit: {gpu: 0}");
  Team("b", "guaranteed: {gpu: 1}");
  world_->BindForeign("n0", 1, 1);
  world_->Apply(Gpus("b-job", 1));
  EXPECT_TRUE(Runs("b-job"));
}

TEST_F(Borrowers, OfHigherPriorityTakeOthersPlacesAndNotWhatIsKept) {
  Build(1, 2);
  Team("a", "guaranteed: {gpu: 2}, lendingLimit: {gpu: 1}");
  world_->Apply(Gpus("b-low", 1));
  PodTemplate urgent = Gpus("c-urgent", 1);
  urgent.priority = 10;
  world_->Apply(urgent);
  EXPECT_TRUE(Runs("c-urgent"));
  EXPECT_THAT(Victims(), ElementsAre("b-low"));
}

}  // namespace

}  // namespace orslot
