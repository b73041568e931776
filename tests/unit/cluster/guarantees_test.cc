// Guarantees, limits and parents: who keeps room, and who gives it back.

#include "tests/unit/cluster/teams.h"

namespace orslot {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

const Labels kPinned = {{"orslot.io/preemptible", "false"}};

using Reclaim = TeamsTest;

TEST_F(Reclaim, GivesIdleRoomToAnybodyAndBackToItsOwner) {
  Build(1, 4);
  Team("a", "guaranteed: {gpu: 4}");
  Team("b", "guaranteed: {gpu: 0}");
  world_->Apply(Gpus("b-job", 4));
  EXPECT_EQ(ViewOf(*world_, "b").borrowed[kGpu], 4 * kUnit);

  world_->Apply(Gpus("a-job", 1));
  EXPECT_TRUE(Runs("a-job"));
  EXPECT_THAT(Victims(), ElementsAre("b-job"));
  world_->Free(world_->PodOf("a-job").ref.uid);
  EXPECT_TRUE(Runs("b-job"));
}

TEST_F(Reclaim, AVictimWaitsWithItsAgeAndMayComeBackInAnotherShape) {
  Build(1, 1);
  Team("a", "guaranteed: {gpu: 1}");
  world_->SetNode(NodeWith("cpu-node", 6));
  world_->Apply({"b-old", kGpuOrCpu, kJob, "b"});
  const std::string busy = world_->BindForeign("cpu-node", 6);
  world_->BindForeign("n0", 4);
  world_->Apply({"b-young", Only("cpu: 6"), kJob, "b"});
  world_->Apply(Gpus("a-job", 1));
  world_->Free(busy);
  EXPECT_EQ(world_->Where("b-old"), "cpu on cpu-node");
  EXPECT_FALSE(Runs("b-young"));
}

TEST_F(Reclaim, TakesTheVictimThatLosesLeast) {
  Build(3, 1);
  Team("a", "guaranteed: {gpu: 1}");
  world_->Apply(Gpus("b-old", 1));
  world_->Apply(Gpus("b-saves", 1, {{"orslot.io/checkpoint", "30m"}}));
  world_->RunFor(50min);
  world_->Apply(Gpus("b-young", 1));
  world_->RunFor(11min);
  world_->Apply(Gpus("a-job", 1));
  EXPECT_THAT(Victims(), ElementsAre("b-saves"));
}

TEST_F(Reclaim, SparesYoungPodsUntilMinRunTime) {
  Build(1, 1, {.min_run_time = 10min});
  Team("a", "guaranteed: {gpu: 1}");
  world_->Apply(Gpus("b-job", 1));
  world_->Apply(Gpus("a-job", 1));
  world_->RunFor(9min);
  EXPECT_THAT(Victims(), IsEmpty());
  world_->RunFor(1min);
  EXPECT_TRUE(Runs("a-job"));
}

TEST_F(Reclaim, IsNotForATeamThatWouldPassItsGuaranteeOrCannotPay) {
  Build(2, 2);
  Team("a", "guaranteed: {gpu: 1}");
  Team("poor", "guaranteed: {gpu: 2}, initial: 0, rate: 0.001");
  world_->Apply(Gpus("b-one", 2));
  world_->Apply(Gpus("b-two", 2));
  world_->Apply(Gpus("a-job", 2));
  world_->Apply(Gpus("poor-job", 2));
  world_->RunFor(1h);
  EXPECT_THAT(Victims(), IsEmpty());
}

TEST_F(Reclaim, LeavesOtherSchedulersPodsAlone) {
  Build(1, 2);
  Team("a", "guaranteed: {gpu: 2}");
  world_->BindForeign("n0", 1, 1);
  world_->Apply(Gpus("b-job", 1));
  world_->Apply(Gpus("a-job", 2));
  world_->RunFor(1h);
  EXPECT_EQ(world_->Count<action::Evict>(), 0);
}

TEST_F(Reclaim, HoldsTheRoomWhileVictimsGoAlsoAcrossARestart) {
  Build(2, 2);
  world_->grace_period = 30s;
  Team("a", "guaranteed: {gpu: 2}");
  for (const char* name : {"b-1", "b-2", "b-3", "b-4", "b-waits"}) world_->Apply(Gpus(name, 1));
  world_->Apply(Gpus("a-job", 2));
  const std::vector<std::string> victims = Victims();
  ASSERT_EQ(victims.size(), 2);
  world_->Delete(victims[0]);
  world_->Settle();
  world_->Restart();
  world_->RunFor(30s);
  EXPECT_TRUE(Runs("a-job"));
  EXPECT_EQ(Victims(), victims);
}

TEST_F(Reclaim, WaitsForADisruptionBudgetAndTakesNoPartOfAGroup) {
  Build(2, 2);
  Team("a", "guaranteed: {gpu: 2}");
  world_->SetMinAvailable("b", 1);
  SubmitGroup(*world_, Gpus("b-group", 2), 2);
  world_->Settle();
  world_->Apply(Gpus("a-job", 2));
  world_->RunFor(10min);
  EXPECT_EQ(world_->Count<action::Evict>(), 0);
  world_->SetMinAvailable("b", 0);
  world_->Settle();
  EXPECT_THAT(Victims(), ElementsAre("b-group-0", "b-group-1"));
  EXPECT_TRUE(Runs("a-job"));
}

TEST_F(Reclaim, GivesAVictimBackToItsJobIfTheEvictionIsRefused) {
  Build(1, 1);
  Team("a", "guaranteed: {gpu: 1}");
  world_->Apply(Gpus("b-job", 1));
  world_->Refuse("POST", "/eviction", 403);
  world_->Apply(Gpus("a-job", 1));
  const std::string pod = world_->api().Get(world_->PodOf("b-job").ref);
  EXPECT_THAT(pod, HasSubstr("job-tracking"));
  EXPECT_THAT(pod, testing::Not(HasSubstr("evicting")));
  world_->StopRefusing();
  world_->RunFor(1min);
  EXPECT_TRUE(Runs("a-job"));
}

TEST_F(Reclaim, ClearsAWholeNodeOfPodsThatAreWithinTheirCount) {
  Build(2, 2, {.narrow_filter = true});
  for (const char* name : {"b-1", "b-2", "b-3", "b-4"}) world_->Apply(Gpus(name, 1));
  world_->Cancel("b-1");
  world_->Cancel("b-3");
  Team("a", "guaranteed: {gpu: 2}");
  Team("b", "guaranteed: {gpu: 2}");
  ASSERT_NE(world_->Where("b-2"), world_->Where("b-4"));
  world_->Apply(Gpus("a-job", 2));
  EXPECT_TRUE(Runs("a-job") && Runs("b-2") && Runs("b-4"));
  EXPECT_EQ(Victims().size(), 1);
}

TEST_F(Reclaim, ATeamsChoiceOfShapeTakesBorrowedRoomAsFree) {
  Build(1, 1);
  world_->SetNode(NodeWith("cpu-node", 6));
  Team("a", "guaranteed: {gpu: 1}");
  world_->Apply(Gpus("b-job", 1));
  world_->Apply({"a-job", kGpuOrCpu, kJob, "a"});
  EXPECT_EQ(world_->Where("a-job"), "gpu on n0");
}

TEST_F(Reclaim, KeepsToTheNodesThatARuleSelects) {
  Build(1, 1);
  NodeSpec fast = NodeWith("fast", 8, 1);
  fast.labels = {{"model", "h100"}};
  world_->SetNode(fast);
  Team("a", "guaranteed: [{nodeSelector: {model: h100}, resources: {gpu: 1}}]");
  world_->Apply(Gpus("b-1", 1));
  world_->Apply(Gpus("b-2", 1));
  world_->Apply(Gpus("a-1", 1));
  world_->Apply(Gpus("a-2", 1));
  EXPECT_EQ(world_->Where("a-1"), "only on fast");
  EXPECT_FALSE(Runs("a-2"));
}

TEST_F(Reclaim, APodThatCannotBeReclaimedBorrowsOnlyWhatIsGuaranteedToNobody) {
  Build(3, 1);
  Team("a", "guaranteed: {gpu: 2}");
  world_->Apply(Gpus("b-1", 1, kPinned));
  world_->Apply({"b-bare", Only("gpu: 1"), kBare, "b"});
  EXPECT_TRUE(Runs("b-1"));
  EXPECT_THAT(world_->Why("b-bare"), HasSubstr("not preemptible"));
  world_->Apply(Gpus("a-1", 1, kPinned));
  world_->Apply(Gpus("a-2", 1, kPinned));
  EXPECT_TRUE(Runs("a-1") && Runs("a-2"));
}

TEST_F(Reclaim, PriorityDoesNotReachIntoAGuarantee) {
  Build(2, 1);
  Team("a", "guaranteed: {gpu: 1}");
  world_->Apply(Gpus("a-own", 1));
  world_->Apply(Gpus("a-borrows", 1));
  for (const char* name : {"b-1", "b-2"}) {
    PodTemplate urgent = Gpus(name, 1);
    urgent.priority = 100;
    world_->Apply(urgent);
  }
  world_->RunFor(1h);
  EXPECT_THAT(Victims(), ElementsAre("a-borrows"));
}

TEST_F(Reclaim, AndPriorityDoNotGoRoundInALoop) {
  Build(1, 4);
  Team("a", "guaranteed: {gpu: 2}");
  for (const auto& [name, gpus, priority] :
       {std::tuple("b-high", 4, 5), {"a-mid", 4, 1}, {"a-low", 2, 0}}) {
    PodTemplate pod = Gpus(name, gpus);
    pod.priority = priority;
    world_->Apply(pod);
  }
  world_->RunFor(1h);
  EXPECT_THAT(Victims(), ElementsAre("b-high"));
}

TEST_F(Reclaim, PriorityTakesTheTeamsOwnCoveredPodIfItIsThenCoveredItself) {
  Build(1, 2);
  Team("a", "guaranteed: {gpu: 2}");
  world_->Apply(Gpus("a-low", 2));
  PodTemplate urgent = Gpus("a-urgent", 2);
  urgent.priority = 1;
  world_->Apply(urgent);
  EXPECT_TRUE(Runs("a-urgent"));
}

TEST_F(Reclaim, DoesNotWaitForSomebodyElsesLongGracePeriod) {
  Build(2, 1);
  Team("a", "guaranteed: {gpu: 1}");
  world_->Apply(Gpus("b-lingers", 1));
  world_->Apply(Gpus("b-borrows", 1));
  world_->Merge("b-lingers",
                "{metadata: {deletionTimestamp: '2030-01-02T00:00:00Z', finalizers: null}}");
  world_->Apply(Gpus("a-job", 1));
  EXPECT_TRUE(Runs("a-job"));
}

using Family = TeamsTest;

TEST_F(Family, AGuaranteeUnderAParentsLimitTakesASiblingsPodOnAnyNode) {
  Build(1, 2);
  Team("lab", "limit: {gpu: 2}");
  for (const char* team : {"a", "b"}) Team(team, "parent: lab, guaranteed: {gpu: 1}");
  for (const char* name : {"b-1", "b-2"}) world_->Apply(Gpus(name, 1));
  NodeSpec other = NodeWith("other", 8, 1);
  other.labels = {{"model", "h"}};
  world_->SetNode(other);
  world_->Apply(
      {"a-job", "[{label: h, resources: {gpu: 1}, nodeSelector: {model: h}}]", kJob, "a"});
  EXPECT_EQ(world_->Where("a-job"), "h on other");
}

TEST_F(Family, AParentsIdleRoomGoesToItsChildrenFirstAndBackToTheSibling) {
  Build(4, 1);
  Team("lab", "guaranteed: {gpu: 3}");
  Team("a", "parent: lab, guaranteed: {gpu: 1}");
  Team("b", "parent: lab, guaranteed: {gpu: 1}");
  for (const char* name : {"x-1", "x-2", "x-3", "x-4"}) world_->Apply(Gpus(name, 1));
  for (const char* name : {"a-1", "a-2", "a-3", "a-4"}) world_->Apply(Gpus(name, 1));
  EXPECT_EQ(ViewOf(*world_, "lab").in_use[kGpu], 3 * kUnit);
  world_->Apply(Gpus("b-1", 1));
  world_->RunFor(1h);
  EXPECT_TRUE(Runs("b-1"));
  EXPECT_LE(Victims().size(), 4);
}

TEST_F(Family, AChildsGuaranteeGoesByRankAlsoWhileItsParentCoversTheRest) {
  Build(4, 1);
  Team("lab", "guaranteed: {gpu: 4}");
  Team("a", "parent: lab, guaranteed: {gpu: 1}");
  Team("b", "parent: lab, guaranteed: {gpu: 3}");
  for (const char* name : {"a-1", "a-2", "a-3", "a-4"}) world_->Apply(Gpus(name, 1));
  PodTemplate notebook = Gpus("a-notebook", 1);
  notebook.owner = kBare;
  world_->Apply(notebook);
  world_->RunFor(1h);
  EXPECT_TRUE(Runs("a-notebook"));
  EXPECT_EQ(Victims().size(), 1);
}

TEST_F(Family, ALimitCoversAllNamespacesAndChildrenAndCountsSharedCards) {
  Build(1, 2);
  world_->SetNode(NodeWith("shared", 8, 0, 2));
  Team("lab", "limit: {gpu: 2}");
  Team("vision", "parent: lab, namespaces: [a, b], guaranteed: {cpu: 1}");
  world_->Apply({"a-part", Only("gpu: 0.5"), kJob, "a"});
  world_->Apply(Gpus("b-1", 1));
  world_->Apply(Gpus("lab-1", 1));
  EXPECT_THAT(world_->Why("lab-1"), HasSubstr("over the limit of Allocation lab"));
  world_->Free(world_->PodOf("a-part").ref.uid);
  EXPECT_TRUE(Runs("lab-1"));
}

TEST_F(Family, AMistakeThatSpansObjectsIsToldAndEvictsNobody) {
  for (const auto& [a, other, message] : std::vector<std::array<std::string, 3>>{
           {"parent: c", "parent: a", "cycle: a > c > a"},
           {"parent: nobody", "", "nobody, the parent of a, does not exist"},
           {"", "namespaces: [a]", "the namespace a is in the Allocation c too"},
           {"limit: {GPUs: 1}", "", "spec.limit"}}) {
    Build(1, 1);
    Team("c", other);
    Team("a", "guaranteed: {gpu: 1}, " + a);
    world_->Apply(Gpus("b-job", 1));
    world_->Apply(Gpus("a-job", 1));
    world_->RunFor(1min);
    EXPECT_THAT(Victims(), IsEmpty());
    EXPECT_THAT(world_->allocations().at("a").status.value().valid.fault, HasSubstr(message));
  }
}

TEST_F(Family, GuaranteesThatExceedTheNodesOrTheParentAreTold) {
  Build(1, 4);
  Team("lab", "guaranteed: {gpu: 2}");
  Team("a", "parent: lab, guaranteed: {gpu: 3}");
  Team("b", "guaranteed: {gpu: 3}");
  world_->Settle();
  const auto fault = [&](const char* team) {
    return world_->allocations().at(team).status.value().guarantee_fits.fault;
  };
  EXPECT_THAT(fault("a"), HasSubstr("their parent has 2"));
  EXPECT_THAT(fault("b"), HasSubstr("guaranteed 5 of nvidia.com/gpu, and the nodes have 4"));
  world_->SetNode(NodeWith("more", 8, 4));
  world_->RunFor(20s);
  EXPECT_EQ(fault("b"), "");
}

TEST_F(TeamsTest, EachOfManyTeamsHasItsStatusSaved) {
  Build(1, 1);
  for (int i = 0; i < 250; ++i) Team("team-" + std::to_string(i), "initial: 5");
  world_->Settle();
  for (const auto& [name, allocation] : world_->allocations())
    EXPECT_TRUE(allocation.status) << name;
}

}  // namespace
}  // namespace orslot
