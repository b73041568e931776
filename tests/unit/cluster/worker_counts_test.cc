// Groups whose size is part of their shape.

#include <gmock/gmock.h>

#include "tests/unit/cluster/scenario.h"

namespace orslot {
namespace {

const std::string kFewOrMany =
    "[{label: few, workers: 2, resources: {gpu: 1}}, {label: many, workers: 4, resources: {cpu: "
    "2}}]";

class WorkerCount : public testing::Test {
 protected:
  explicit WorkerCount(SchedulerConfig config = {}) : world_(std::move(config)) {}

  void Apply(const std::string& request, int parallelism) {
    world_.SubmitJob({"job", request}, parallelism);
    world_.Settle();
  }

  Scenario world_;
  const std::string gpus_ = world_.AddFullNode("gpus", 1, 2);
  const std::string cores_ = world_.AddFullNode("cores", 8);
};

TEST_F(WorkerCount, HoldsItsRoomWhileItsOwnerIsResized) {
  Apply(kFewOrMany, 2);
  world_.Apply({"younger", Only("cpu: 2")});
  world_.Free(cores_);
  EXPECT_EQ(world_.parallelism("job"), 4);
  EXPECT_EQ(world_.Where("job-3"), "many on cores");
  EXPECT_EQ(world_.PodOf("job-3").grant->workers, 4);
  EXPECT_EQ(world_.Where("younger"), "");
}

TEST_F(WorkerCount, ASuccessorDoesNotStartAloneWhenTheRestAreLostToo) {
  world_.Free(gpus_);
  Apply(kFewOrMany, 2);
  world_.Delete("job-0");
  for (int steps = 0; steps < 1000 && world_.tickets() == 0; ++steps) world_.Step(false);
  ASSERT_EQ(world_.tickets(), 1);
  world_.scheduler().RemovePod(world_.PodOf("job-1").ref.uid);
  world_.scheduler().RunToRest();
  EXPECT_NE(world_.tickets(), 1);
}

TEST_F(WorkerCount, APodWithNoOwnerLeftSaysSoAndHoldsNoRoom) {
  Apply(kFewOrMany, 1);
  world_.Merge("job-0", "{metadata: {ownerReferences: null}}");
  world_.Free(cores_);
  EXPECT_THAT(world_.Why("job-0"),
              testing::HasSubstr("its owner must be resized, and it has none"));
  EXPECT_EQ(world_.Count<action::Resize>(), 0);
  EXPECT_EQ(world_.tickets(), 0);
}

TEST_F(WorkerCount, GivesItsRoomToOthersWhileItsOwnerCannotBeResized) {
  Apply(kFewOrMany, 2);
  world_.Apply({"younger", Only("cpu: 2")});
  world_.resizes_refused = true;
  world_.Free(cores_);
  EXPECT_EQ(world_.Where("younger"), "only on cores");
  world_.resizes_refused = false;
  world_.End(gpus_);
  world_.RunFor(5s);
  EXPECT_EQ(world_.Where("job-1"), "few on gpus");
}

TEST_F(WorkerCount, KeepsItsShapeForASuccessorThoughABetterOneHasFreed) {
  Apply(kFewOrMany, 4);
  world_.Free(cores_);
  world_.Free(gpus_);
  world_.Restart();
  world_.Delete("job-2");
  world_.Settle();
  EXPECT_EQ(world_.Where("job-2"), "many on cores");
}

TEST_F(WorkerCount, TakesTheMostThatItCanPayFor) {
  world_.Free(cores_);
  // Ten minutes of a core cost a sixth of a credit.
  world_.SetAllocation("team", AllocationSpec{.initial = kCredit * 6 / 10});
  Apply("[{label: any, workers: {min: 2}, resources: {cpu: 1}}]", 1);
  EXPECT_EQ(world_.parallelism("job"), 3);
  EXPECT_NE(world_.Where("job-2"), "");
}

TEST_F(WorkerCount, WaitsForAFasterShapeThatWillSoonHaveRoom) {
  world_.Free(cores_);
  world_.Free(gpus_);
  world_.Apply({"ends", "[{label: only, resources: {gpu: 2}, duration: 1m}]"});
  Apply(R"({select: fastest, slots: [{label: slow, workers: 4, resources: {cpu: 2}, duration: 9h},
                                     {label: fast, workers: 2, resources: {gpu: 1}, duration: 1h}]})",
        1);
  EXPECT_EQ(world_.Where("job-0"), "");
  world_.Free(world_.PodOf("ends").ref.uid);
  EXPECT_EQ(world_.Where("job-1"), "fast on gpus");
}

TEST_F(WorkerCount, IsTheNumberOfNodesInAJobspecsAlternatives) {
  world_.AddFullNode("more", 8);
  world_.SetNode(NodeWith("a", 4));
  world_.SetNode(NodeWith("b", 4));
  Apply(R"({version: 1, resources: [
      {type: xor_slot, count: 1, label: one, with: [{type: node, count: 1, exclusive: false, with: [{type: core, count: 8}]}]},
      {type: xor_slot, count: 2, label: two, with: [{type: node, count: 1, exclusive: false, with: [{type: core, count: 1}]}]}]})",
        1);
  EXPECT_THAT((std::vector{world_.Where("job-0"), world_.Where("job-1")}),
              testing::UnorderedElementsAre("two on a", "two on b"));
}

class WorkerCountWithAutoscaling : public WorkerCount {
 protected:
  WorkerCountWithAutoscaling() : WorkerCount({.autoscaling = true}) {}

  int Shown() const {
    return static_cast<int>(std::ranges::count_if(world_.objects(), [](const auto& entry) {
      return entry.second.pod.pending && !entry.second.pod.pending->gated;
    }));
  }
};

TEST_F(WorkerCountWithAutoscaling, ShowsAsManyPodsAsEachShapeTakes) {
  Apply(kFewOrMany, 3);
  world_.RunFor(10s);
  EXPECT_EQ(Shown(), 2);
  world_.RunFor(5min);
  EXPECT_EQ(Shown(), 4);
  world_.SetNode(NodeWith("new", 8));
  world_.RunFor(10s);
  EXPECT_EQ(world_.Where("job-3"), "many on new");
}

}  // namespace
}  // namespace orslot
