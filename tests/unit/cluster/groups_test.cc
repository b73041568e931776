// A group is what its live members make it.

#include "policies/tuning.h"
#include "tests/unit/cluster/scenario.h"

namespace orslot {
namespace {

using testing::HasSubstr;

class Group : public testing::Test {
 protected:
  void ApplyTwo(const std::string& request, PodTemplate::Owner owner = kBare) {
    world_.Submit(Member("w0", request, 2, owner));
    world_.Apply(Member("w1", request, 2, owner));
  }
  bool BothRun() const { return !world_.Where("w0").empty() && !world_.Where("w1").empty(); }

  Scenario world_;
  const std::string busy_ = world_.AddFullNode("n", 12);
};

TEST_F(Group, IsNotChangedByADryRun) {
  ApplyTwo(Only("cpu: 1"));
  world_.TryInVain(Member("dry", Only("cpu: 1"), 4), /*dry_run=*/true);
  world_.Free(busy_);
  EXPECT_TRUE(BothRun());
}

TEST_F(Group, ForgetsAMistypedMemberOnceItIsDeleted) {
  ApplyTwo(Only("cpu: 1"));
  world_.Apply(Member("mistyped", Only("cpu: 1"), 4));
  world_.Free(busy_);
  EXPECT_THAT(world_.Why("w0"), HasSubstr("waits for 1 more"));
  world_.Cancel("mistyped");
  world_.Settle();
  EXPECT_TRUE(BothRun());
}

TEST_F(Group, HoldsNoRoomOnceALateMemberHasMadeItLarger) {
  world_.Free(busy_);
  world_.Apply(Member("w0", Only("cpu: 1"), 2));
  EXPECT_EQ(world_.tickets(), 2);
  world_.Apply(Member("mistyped", Only("cpu: 1"), 4));
  EXPECT_EQ(world_.tickets(), 0);
}

TEST_F(Group, StartsWhenTheMemberThatDidNotFitIsDeleted) {
  world_.SetNode(NodeWith("small", 2));
  world_.Apply(Member("large", Only("cpu: 6"), 2));
  ApplyTwo(Only("cpu: 1"));
  EXPECT_FALSE(BothRun());
  world_.Cancel("large");
  world_.Settle();
  EXPECT_TRUE(BothRun());
}

TEST_F(Group, IsReplacedOnceThoughEachCreationIsRepeated) {
  world_.AddFullNode("gpus", 8, 2);
  ApplyTwo(kGpuOrCpu, kStatefulSet);
  world_.End(busy_);
  for (int step = 0; step < 500; ++step) {
    world_.TryInVain(world_.works().at(step % 2 == 0 ? "w0" : "w1").pod, /*dry_run=*/false);
    world_.Step(false);
  }
  EXPECT_TRUE(BothRun());
  EXPECT_EQ(world_.Replaced("w0") + world_.Replaced("w1"), 2);
}

TEST_F(Group, GivesALateMemberTheShapeThatTheOthersWereReplacedFor) {
  world_.AddFullNode("gpus", 8, 2);
  ApplyTwo(kGpuOrCpu, kStatefulSet);
  world_.End(busy_);
  while (world_.Replaced("w0") + world_.Replaced("w1") < 2) world_.Step(false);
  world_.binds_stalled = true;
  world_.RunFor();
  world_.Cancel("w1");
  world_.RunFor();
  world_.binds_stalled = false;

  world_.Apply(Member("w2", kGpuOrCpu, 2, kStatefulSet));
  world_.RunFor(1min);

  EXPECT_EQ(world_.Where("w2"), "cpu on n");
  EXPECT_EQ(world_.Replaced("w2"), 0);
}

TEST_F(Group, ThatDoesNotMixHasASuccessorWaitInTheShapeThatTheOthersRunIn) {
  world_.AddFullNode("gpus", 32, 8);
  for (const char* name : {"a", "b"}) world_.SetNode(NodeWith(name, 6));
  for (const char* name : {"w0", "w1"}) {
    PodTemplate member = Member(name, kGpuOrCpu, 2, kStatefulSet);
    member.annotations = {{"orslot.io/group-mix", "false"}};
    world_.Apply(member);
  }
  const std::string node = world_.PodOf("w1").node;
  world_.RemoveNode(node);
  world_.Settle();

  world_.SetNode(NodeWith(node, 6));
  world_.Settle();

  EXPECT_EQ(world_.Where("w1"), "cpu on " + node);
  EXPECT_EQ(world_.Replaced("w1"), 0);
}

TEST_F(Group, KeepsAPlaceThatAFailedCreationHadTaken) {
  world_.Free(busy_);
  world_.Apply(Member("w0", Only("cpu: 1"), 2, kJob));
  world_.TryInVain(Member("w1", Only("cpu: 1"), 2, kJob), /*dry_run=*/false);
  world_.RunFor(10s);
  EXPECT_EQ(world_.tickets(), 2);
  world_.Apply(Member("w1", Only("cpu: 1"), 2, kJob));
  EXPECT_TRUE(BothRun());
}

TEST_F(Group, GivesItsRoomBackWhenNoMoreMembersCome) {
  world_.Free(busy_);
  world_.Apply(Member("w0", Only("cpu: 1"), 2));
  EXPECT_THAT(world_.Why("w0"), HasSubstr("Room is held"));
  world_.RunFor(30s);
  EXPECT_EQ(world_.tickets(), 0);
  EXPECT_THAT(world_.Why("w0"), HasSubstr("waits for 1 more"));
}

TEST_F(Group, ThatHasBegunHoldsNoRoomForGoodWhileAMemberIsMissing) {
  world_.Free(busy_);
  world_.Refuse("POST", "/binding", 500);
  for (const char* name : {"w0", "w1", "w2"}) world_.Submit(Member(name, Only("cpu: 1"), 3));
  while (world_.tickets() < 3 || world_.Count<action::ResumeBinds>() == 0) world_.Step(false);
  world_.Merge("w0", "{spec: {nodeName: n}}");
  world_.Cancel("w1");
  world_.RunFor(2min);
  EXPECT_EQ(world_.tickets(), 0);
}

TEST_F(Group, LetsASuccessorStartAloneAlsoAfterARestart) {
  world_.Free(busy_);
  ApplyTwo(Only("cpu: 1"), kJob);
  world_.End(world_.PodOf("w0").ref.uid);
  world_.Restart();
  world_.Delete("w1");
  world_.Settle();
  EXPECT_TRUE(BothRun());
}

TEST_F(Group, WaitsUntilItCanPayForAllItsRoles) {
  world_.Free(busy_);
  world_.SetAllocation("team", AllocationSpec{.initial = kCredit, .rate = kCreditAnHour});
  // Ten minutes cost two thirds of a credit, and five sixths.
  world_.Submit(Member("w0", Only("cpu: 4"), 2));
  world_.Apply(Member("w1", Only("cpu: 5"), 2));
  EXPECT_THAT(world_.Why("w0"), HasSubstr("balance does not cover the whole group"));
  world_.RunFor(29min);
  EXPECT_FALSE(BothRun());
  world_.RunFor(1min);
  EXPECT_TRUE(BothRun());
}

TEST_F(Group, OfAnyRolesGetsOnlyAWarningFromItsFirstMember) {
  EXPECT_THAT(world_.TryInVain(Member("w0", Only("cpu: 6"), 3), true).warnings, testing::IsEmpty());
  const AdmissionResponse too_many = world_.TryInVain(Member("w0", Only("cpu: 6"), 4), true);
  EXPECT_EQ(too_many.refusal, "");
  EXPECT_THAT(too_many.warnings, testing::ElementsAre(HasSubstr("members but one are like it")));
}

TEST(LargeGroup, PassesFilterWhicheverOfItsNodesAreSampled) {
  constexpr int kWorkers = 120;
  Scheduler scheduler({});
  scheduler.SetTime(ParseTime("2030-01-01"));
  std::vector<std::string> nodes;
  for (int i = 0; i < kWorkers; ++i)
    scheduler.SetNode(NodeWith(nodes.emplace_back(std::to_string(i)), 1));
  scheduler.Start();
  std::vector<Pod> pods;
  for (int i = 0; i < kWorkers; ++i) {
    Pod& pod = pods.emplace_back(ReadNewPod(Member(nodes[i], Only("cpu: 1"), kWorkers).ToJson()));
    auto pending = std::make_shared<Pending>(*pod.pending);
    pending->record = scheduler.Admit(pod, {nodes[i]}).record;
    pod.pending = pending;
    pod.ref.uid = nodes[i];
    scheduler.SetPod(pod);
  }
  // The first member's ticket is for the first node.
  const std::vector<std::string_view> sample(nodes.begin() + 20, nodes.end());
  EXPECT_THAT(scheduler.Filter(pods[0], sample).verdicts, testing::Contains(Filtered::kPasses));
  EXPECT_THAT(scheduler.CheckInvariants(), testing::IsEmpty());
}

// Jobs whose members need no gates, with the test in kube-scheduler's place.
class UngatedGroup : public testing::Test {
 protected:
  UngatedGroup() {
    constexpr Amount kPlenty = 2 * kMostOpenBinds * kUnit;
    scheduler_.SetTime(begin_);
    scheduler_.SetNode({.name = "n", .allocatable = {{"cpu", kPlenty}, {"pods", kPlenty}}});
    scheduler_.Start();
  }

  // Empty if it is gated.
  std::optional<Pod> Create(const std::string& name, int workers, const std::string& group = "g") {
    PodTemplate member = Member(name, Only("cpu: 1"), workers);
    member.group = group;
    Pod pod = ReadNewPod(member.ToJson());
    auto pending = std::make_shared<Pending>(*pod.pending);
    pending->alike = workers;
    pending->replaceable = true;
    pod.pending = pending;
    const AdmissionResponse admitted = scheduler_.Admit(pod, {name});
    if (admitted.gated) return std::nullopt;
    pending = std::make_shared<Pending>(*pending);
    pending->record = admitted.record;
    pod.pending = pending;
    pod.ref.uid = name;
    scheduler_.SetPod(pod);
    return pod;
  }
  bool Passes(const std::optional<Pod>& pod) {
    const std::vector<std::string_view> nodes{"n"};
    return pod && scheduler_.Filter(*pod, nodes).verdicts[0] == Filtered::kPasses;
  }

  const Time begin_ = ParseTime("2030-01-01");
  Scheduler scheduler_{{}};
};

TEST_F(UngatedGroup, GivesItsLastMemberTimeToFailFilterHoweverLongTheFirstHaveWaited) {
  constexpr int kWorkers = 20;
  for (int i = 1; i < kWorkers; ++i) ASSERT_TRUE(Passes(Create(std::to_string(i), kWorkers))) << i;

  scheduler_.SetTime(begin_ + 3s);
  ASSERT_TRUE(Create("last", kWorkers));
  EXPECT_EQ(scheduler_.Bind("1", "n").kind, BindDecision::Kind::kWait);
  scheduler_.SetTime(begin_ + 3s + kBindPatience);
  EXPECT_EQ(scheduler_.Bind("1", "n").kind, BindDecision::Kind::kBind);
}

TEST_F(UngatedGroup, ResumesOnlyItsOwnBindsWhenItsLastMemberPasses) {
  ASSERT_TRUE(Passes(Create("other", 2, "another")));
  ASSERT_TRUE(Passes(Create("first", 2)));
  ASSERT_TRUE(Passes(Create("last", 2)));
  std::vector<std::string> resumed;
  for (const Action& action : scheduler_.RunToRest()) {
    if (const auto* resume = std::get_if<action::ResumeBinds>(&action))
      resumed.insert(resumed.end(), resume->uids.begin(), resume->uids.end());
  }
  EXPECT_THAT(resumed, testing::ElementsAre("first", "last"));
}

TEST_F(UngatedGroup, IsGatedOnceTooManyBindsAreOpen) {
  constexpr int kWaitingInEach = 100;
  for (int i = 0; i < kMostOpenBinds; ++i) {
    const std::string group = "g" + std::to_string(i / kWaitingInEach);
    ASSERT_TRUE(Passes(Create(std::to_string(i), kWaitingInEach + 1, group))) << i;
  }
  EXPECT_FALSE(Create("late", 2));
}

}  // namespace
}  // namespace orslot
