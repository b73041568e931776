// Pods that move back to a better shape.

#include "tests/unit/cluster/teams.h"

namespace orslot {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

class Moving : public TeamsTest {
 protected:
  // Two pods of one Job run on cores, since others have the GPUs.
  void Start(const std::string& request, Labels annotations) {
    Build(1, 2);
    busy_ = world_->BindForeign("n0", 8, 2);
    world_->SetNode(NodeWith("cpu-node", 12));
    annotations["orslot.io/move"] = "true";
    world_->SubmitJob({.name = "job", .request = request, .annotations = annotations}, 2);
    world_->Settle();
    ASSERT_EQ(world_->Where("job-1"), "cpu on cpu-node");
  }

  const std::string kTimed =
      "[{label: gpu, resources: {cpu: 4, gpu: 1}, duration: 4h},"
      " {label: cpu, resources: {cpu: 6}, duration: 10h}]";
  const Labels kSaves = {{"orslot.io/checkpoint", "30m"}};
  std::string busy_;
};

TEST_F(Moving, TakesOnePodAtATimeOnceTheBetterShapeHasStayedFree) {
  Start(kTimed, kSaves);
  world_->grace_period = 30s;
  world_->Free(busy_);
  world_->RunFor(4min);
  EXPECT_THAT(Victims(), IsEmpty());
  world_->RunFor(80s);
  EXPECT_EQ(Victims().size(), 1);
  world_->RunFor(1h);
  EXPECT_THAT(Victims(), ElementsAre("job-0", "job-1"));
  EXPECT_EQ(world_->Where("job-0") + world_->Where("job-1"), "gpu on n0gpu on n0");
}

TEST_F(Moving, HoldsTheRoomForTheSuccessor) {
  Start(kTimed, kSaves);
  world_->grace_period = 2min;
  world_->Free(busy_);
  world_->RunFor(6min);
  const std::string moved = Victims().at(0);
  world_->Apply(Gpus("b-job", 2));
  world_->RunFor(2min);
  EXPECT_FALSE(Runs("b-job"));
  EXPECT_EQ(world_->Where(moved), "gpu on n0");
}

TEST_F(Moving, WaitsWhileItsSuccessorWouldBeHeld) {
  Start(kTimed, kSaves);
  const TopOwner job = world_->PodOf("job-0").movable->pending->top_owner;
  world_->Direct(Directive::Kind::kHold, job);
  world_->Free(busy_);
  world_->RunFor(1h);
  EXPECT_THAT(Victims(), IsEmpty());
  world_->Withdraw(Directive::Kind::kHold, job);
  world_->RunFor(1h);
  EXPECT_THAT(Victims(), ElementsAre("job-0", "job-1"));
}

TEST_F(Moving, StopsOnceItsAnnotationSaysSo) {
  Start(kTimed, kSaves);
  world_->Merge("job-0", "{metadata: {annotations: {orslot.io/move: 'false'}}}");
  world_->Free(busy_);
  world_->RunFor(1h);
  EXPECT_THAT(Victims(), ElementsAre("job-1"));
}

// In each case a replica runs on cores beside an idle GPU, and no pod comes or goes.
TEST_F(Moving, BeginsOnceWhateverKeptAPodFromTheBetterShapeHasEnded) {
  const auto quota = [&](int gpus) { world_->SetQuota("team", {{kGpu, gpus * kUnit}}); };
  const auto limit = [&](int gpus) { Team("team", fmt::format("limit: {{gpu: {}}}", gpus)); };
  const auto top_up = [&](int times) {
    Team("team", fmt::format("initial: 2, topUps: [{{id: t{0}, credits: {0}}}]", 100 * times));
  };
  const auto accrual = [&](int freed) {
    freed > 0 ? world_->RunFor(20min) : Team("team", "initial: 2, rate: 15");
  };
  for (const auto& allow : std::vector<std::function<void(int)>>{quota, limit, top_up, accrual}) {
    Build(1, 1);
    allow(0);
    world_->Apply({.name = "replica",
                   .request = kGpuOrCpu,
                   .owner = kStatefulSet,
                   .annotations = {{"orslot.io/move", "true"}}});
    world_->RunFor(10min);
    ASSERT_EQ(world_->Where("replica"), "cpu on n0");
    world_->SetNode(NodeWith("spare", 8, 1));
    world_->RunFor(10s);
    allow(1);
    world_->RunFor(5min + 5s);
    EXPECT_EQ(world_->Where("replica"), "gpu on spare");
  }
}

TEST_F(Moving, NeverTakesAPodOutOfItsGuarantee) {
  Start(kTimed, kSaves);
  Team("team", "guaranteed: {cpu: 12}");
  Team("other", "guaranteed: {gpu: 2}");
  world_->Free(busy_);
  world_->RunFor(1h);
  EXPECT_THAT(Victims(), IsEmpty());
}

TEST_F(Moving, LeavesAJobThatWouldNotGainOrThatABudgetProtects) {
  for (const std::string why : {"no checkpoint", "nearly done", "budget"}) {
    Start(kTimed, why == "no checkpoint" ? Labels() : kSaves);
    if (why == "budget") world_->SetMinAvailable("team", 2);
    world_->RunFor(why == "nearly done" ? 9h + 45min : 1h);
    world_->Free(busy_);
    world_->RunFor(14min);
    EXPECT_THAT(Victims(), IsEmpty()) << why;
  }
}

}  // namespace
}  // namespace orslot
