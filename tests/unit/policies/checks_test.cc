#include "policies/assign/place/checks.h"

#include "tests/unit/policies/core.h"

namespace orslot {
namespace {

using enum FitFailure;

class ChecksTest : public CoreTest {
 protected:
  // Of the request's last shape.
  FitFailure Check() {
    Checks checks(what_if_, query_);
    const Candidate& candidate = *query_.prepared->candidates().back();
    const FitFailure failure = std::min(checks.Anywhere(candidate), checks.On(candidate, node_));
    retry_ = checks.retry();
    return failure;
  }
  void Taint(const std::string& key) {
    spec_.taints = {{key, "", "NoSchedule"}};
    AddNode(spec_);
  }

  NodeSpec spec_ = NodeWith("n", 8, 1);
  const NodeId node_ = AddNode(spec_);
  SearchQuery query_{Prepare(kGpuOrCpu), {}, {0, now(), 2}};
  Transaction what_if_{cluster_};
  RetryWhen retry_;
};

TEST_F(ChecksTest, ATaintIsFinalUnlessItPasses) {
  EXPECT_EQ(Check(), kNone);
  Taint("node.kubernetes.io/unschedulable");
  EXPECT_EQ(Check(), kUnavailable);
  what_if_.EvictEverything();
  EXPECT_EQ(Check(), kNone);
  Taint("example.com/dedicated");
  EXPECT_EQ(Check(), kTainted);
}

TEST_F(ChecksTest, AMemberKeepsToItsGroupsRack) {
  NodeSpec elsewhere = NodeWith("elsewhere", 8);
  elsewhere.labels = {{"orslot.io/rack", "b"}};
  query_.beside = AddNode(elsewhere);
  query_.within = GroupSpec::Within::kZone;
  EXPECT_EQ(Check(), kNone);
  query_.within = GroupSpec::Within::kRack;
  EXPECT_EQ(Check(), kUnsuited);
}

TEST_F(ChecksTest, ANodeVetoesAKeyword) {
  spec_.keywords = {{"mining", false}};
  AddNode(spec_);
  Fund({.initial = 9 * kCredit, .keywords = {"mining"}});
  EXPECT_EQ(Check(), kVetoed);
}

TEST_F(ChecksTest, AFractionNeedsSharedCards) {
  query_.prepared = Prepare(Only("gpu: 0.5"));
  EXPECT_EQ(Check(), kUndeliverable);
  AddNode(NodeWith("n", 8, 0, 1));
  EXPECT_EQ(Check(), kNone);
}

TEST_F(ChecksTest, AShapeMustBeAllowedAndWithinReach) {
  query_.mutability = {.written = AppliedShape{{1, 0}}, .gated = true};
  EXPECT_EQ(Check(), kOutOfReach);
  query_.mutability.replaceable = true;
  EXPECT_EQ(Check(), kNone);
  query_.mutability.allowed = ShapeBit(0);
  EXPECT_EQ(Check(), kNotAllowed);
}

TEST_F(ChecksTest, ANodeIsRefusedOnlyToTheShapeThatThePodHas) {
  query_.mutability = {.written = AppliedShape{{0, 1}}, .replaceable = true, .refused = {node_}};
  EXPECT_EQ(Check(), kRefused);
  query_.mutability.written = AppliedShape{{1, 0}};
  EXPECT_EQ(Check(), kNone);
}

TEST_F(ChecksTest, AQuotaWaitsForItsTenantAndALimitRangeIsFinal) {
  LimitCores(5);
  EXPECT_EQ(Check(), kQuota);
  EXPECT_TRUE(retry_.tenant_loosens);
  query_.in_group = true;
  EXPECT_EQ(Check(), kNone);
  cluster_.SetLimitRange({.ns = "team", .container_max = {{"cpu", 5 * kUnit}}});
  EXPECT_EQ(Check(), kLimitRange);
}

TEST_F(ChecksTest, ABalanceWaitsForAccrualUnlessItCanNeverHoldEnough) {
  Fund({.rate = kCreditAnHour, .max = kCredit});
  EXPECT_EQ(Check(), kBalance);
  EXPECT_EQ(retry_.at, now() + 1h);
  query_.yielding = true;
  EXPECT_EQ(Check(), kNone);

  query_.yielding = false;
  what_if_.EvictEverything();
  EXPECT_EQ(Check(), kNone);
  Fund({.rate = kCreditAnHour, .max = kCredit / 2});
  EXPECT_EQ(Check(), kBeyondMeans);
}

TEST_F(ChecksTest, AReservationBarsLaterPodsThatWouldNotEndInTime) {
  cluster_.Reserve({{0, now(), 1}, now() + 1h}, {node_});
  EXPECT_EQ(Check(), kReserved);
  query_.key.priority = 1;
  EXPECT_EQ(Check(), kNone);

  query_.key.priority = 0;
  query_.prepared = Prepare("[{label: a, resources: {cpu: 1}, duration: 1h}]");
  EXPECT_EQ(Check(), kNone);
  cluster_.SetDeclaredEnd(Book(node_, 1), now() - 1s);  // Its namespace overruns.
  EXPECT_EQ(Check(), kReserved);
}

TEST_F(ChecksTest, NewRoomIsTheQueuesFirst) {
  query_.spoken_for = {node_};
  EXPECT_EQ(Check(), kReserved);
}

TEST_F(ChecksTest, OnlyAMixWithAGpuToleratesTheTaintOfGpuNodes) {
  Taint(kGpu);
  query_.prepared = Prepare(
      "{count: 2, slots: [{label: cpu, resources: {cpu: 1}}, "
      "{label: gpu, resources: {gpu: 1}}]}");
  Checks checks(what_if_, query_);
  const auto on_node = [&](const Counts& counts) {
    return checks.On(*query_.prepared->CandidateFor({.counts = counts}), node_);
  };
  EXPECT_EQ(on_node({2, 0}), kTainted);
  EXPECT_EQ(on_node({1, 1}), kNone);
}

TEST_F(ChecksTest, AShapeStaysWithinThePodsOwnLimit) {
  PodTemplate pod{"pod", Only("memory: 4Gi")};
  pod.spec = "{resources: {limits: {memory: 4Gi}, requests: {memory: 4Gi}}}";
  query_.prepared = Prepare(pod);
  EXPECT_EQ(Check(), kNone);
  pod.request = Only("memory: 5Gi");
  query_.prepared = Prepare(pod);
  EXPECT_EQ(Check(), kPodLimit);
}

TEST_F(ChecksTest, AQuotaOnMemoryDemandsThatAShapeOrALimitRangeStatesIt) {
  cluster_.SetQuota({"team", "quota", {{{"memory", kMaxAmount}}}});
  EXPECT_EQ(Check(), kUnspecified);
  cluster_.SetLimitRange({.ns = "team", .name = "range", .container_defaults = {{{"memory", 1}}}});
  EXPECT_EQ(Check(), kNone);
}

TEST_F(ChecksTest, ALimitRangeThatWantsAGpuBarsAShapeWithout) {
  cluster_.SetLimitRange({.ns = "team", .name = "range", .container_min = {{kGpu, kUnit}}});
  EXPECT_EQ(Check(), kLimitRange);
}

}  // namespace
}  // namespace orslot
