// A shape that the API server would refuse is not chosen.

#include "tests/unit/cluster/scenario.h"

namespace orslot {
namespace {

using testing::HasSubstr;

class QuotaTest : public testing::Test {
 protected:
  QuotaTest() { world_.SetNode(NodeWith("n", 32, 4)); }

  Scenario world_;
};

TEST_F(QuotaTest, PodsThatWereJustAdmittedCountBeforeTheQuotasStatusDoes) {
  world_.SetQuota("team", {{kGpu, kUnit}});
  world_.Settle();
  EXPECT_EQ(world_.TryInVain({"first", kGpuOrCpu}, false).record.applied.counts, Counts({1, 0}));
  EXPECT_EQ(world_.TryInVain({"second", kGpuOrCpu}, false).record.applied.counts, Counts({0, 1}));
}

TEST_F(QuotaTest, AWaitingPodChangesShapeOnceTheQuotaAllows) {
  world_.AddFullNode("gpu-node", 4, 1);
  world_.RemoveNode("n");
  world_.SetQuota("team", {{"cpu", 4 * kUnit}});
  world_.Apply({"work", kGpuOrCpu, kJob});
  world_.SetNode(NodeWith("cpu-node", 6));
  world_.Settle();
  EXPECT_THAT(world_.Why("work"), HasSubstr("cpu: over ResourceQuota quota for cpu"));
  world_.SetQuota("team", {{"cpu", 6 * kUnit}});
  world_.Settle();
  EXPECT_EQ(world_.Where("work"), "cpu on cpu-node");
}

TEST_F(QuotaTest, AnEditedPodWaitsUntilTheQuotaAllowsItsResize) {
  const std::string busy = world_.BindForeign("n", 32);
  world_.SetQuota("team", {{"cpu", 7 * kUnit}});
  world_.Apply({"work", Only("cpu: 6")});
  world_.Edit("work", Only("cpu: 8"));
  world_.Settle();
  world_.Free(busy);
  EXPECT_THAT(world_.Why("work"), HasSubstr("over ResourceQuota"));
  EXPECT_EQ(world_.Count<action::Ungate>(), 0);
  world_.SetQuota("team", {{"cpu", 8 * kUnit}});
  world_.Settle();
  EXPECT_EQ(world_.Where("work"), "only on n");
}

TEST_F(QuotaTest, AGroupIsCheckedAsAWhole) {
  world_.SetQuota("team", {{kGpu, kUnit}});
  world_.Settle();
  world_.Submit(Member("w0", kGpuOrCpu, 2, kJob));
  world_.Apply(Member("w1", kGpuOrCpu, 2, kJob));
  EXPECT_EQ(world_.Where("w0"), "cpu on n");
  EXPECT_EQ(world_.Where("w1"), "cpu on n");
}

TEST_F(QuotaTest, AGroupGoesToTheNodesWhoseGpusTheQuotaDoesNotCount) {
  world_.SetNode(NodeWith("n", 4, 2));
  world_.SetNode(NodeWith("shared", 64, 0, 8));
  world_.SetQuota("team", {{kGpu, kUnit}});
  world_.Settle();
  world_.SubmitJob({"job", "[{label: two, workers: 2, resources: {cpu: 2, gpu: 1}}]"}, 1);
  world_.Settle();
  EXPECT_EQ(world_.Where("job-0"), "two on shared");
  EXPECT_EQ(world_.Where("job-1"), "two on shared");
}

}  // namespace
}  // namespace orslot
