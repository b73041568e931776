#include "extender/writes/pod_changer.h"

#include "tests/unit/extender/stored_pod.h"

namespace orslot {
namespace {

using Fault = FakeApiServer::Fault;

class PodChangerTest : public StoredPodTest {
 protected:
  PodChanger::Result Ungate(const AppliedShape& applied, int attempt = 0) {
    return changer_.Try(action::Ungate{1, pod_, source_, applied}, attempt);
  }
  PodChanger::Result Replace(int attempt = 0) {
    return changer_.Try(action::Replace{1, pod_}, attempt);
  }
  void Orphan() { api_.Merge(pod_, R"({"metadata": {"ownerReferences": null}})"); }

  const PodRef pod_ = Store("pod", /*gated=*/true);
  const std::string source_ = Read(pod_).requirements->source;
  const PodChanger changer_{api_, {}, {kGpu}};
};

TEST_F(PodChangerTest, UngatesInAnotherShapeAndMayDoSoTwice) {
  EXPECT_EQ(Ungate(kSmall), Outcome::kDone);
  EXPECT_EQ(Read(pod_).requests[kCpu], 2 * kUnit);
  EXPECT_EQ(Ungate(kSmall), Outcome::kDone);
  EXPECT_EQ(Ungate(kLarge), Outcome::kFailed);
}

TEST_F(PodChangerTest, KeepsTheGateIfTheResizeIsRefused) {
  Answer("PATCH", "/resize", {403});
  EXPECT_EQ(Ungate(kSmall), Outcome::kRefused);
  EXPECT_TRUE(Read(pod_).pending->gated);
}

TEST_F(PodChangerTest, TriesAgainAfterAnErrorButNotForEver) {
  Answer("PATCH", "", {503});
  EXPECT_EQ(Ungate(kLarge), std::nullopt);
  EXPECT_EQ(Ungate(kLarge, 6), Outcome::kFailed);
}

TEST_F(PodChangerTest, DoesNotApplyAShapeOfAnotherRequest) {
  const JsonObject edit{{"annotations", JsonObject{{"orslot.io/or_slot", Only("cpu: 1")}}}};
  api_.Merge(pod_, JsonObject{{"metadata", edit}}.text());
  EXPECT_EQ(Ungate(kSmall), Outcome::kFailed);
  EXPECT_EQ(Replace(), Outcome::kRefused);
}

TEST_F(PodChangerTest, LeavesANamesakeAlone) {
  api_.Delete(pod_);
  const PodRef namesake = Store("pod", /*gated=*/true);
  EXPECT_EQ(Replace(), Outcome::kDone);
  EXPECT_EQ(Ungate(kLarge), Outcome::kFailed);
  EXPECT_TRUE(Read(namesake).pending->gated);
}

TEST_F(PodChangerTest, ReplacesNoPodThatItsControllerMayNotHaveSeen) {
  api_.has_restarted = true;
  EXPECT_EQ(Replace(/*attempt=*/9), std::nullopt);
  EXPECT_FALSE(Read(pod_).pending->replacing);
  api_.has_restarted = false;
  EXPECT_EQ(Replace(), Outcome::kDone);
}

TEST_F(PodChangerTest, NeverGivesUpAReplacementOnceThePodMayBeMarked) {
  Answer("PATCH", "", {0, /*takes_effect=*/true});
  EXPECT_EQ(Replace(9), std::nullopt);
  Answer("DELETE", "", {403});
  EXPECT_EQ(Replace(9), std::nullopt);
  api_.intercept = nullptr;
  EXPECT_EQ(Replace(9), Outcome::kDone);
  EXPECT_EQ(api_.Get(pod_), "");
}

TEST_F(PodChangerTest, SparesAPodThatIsOrphanedJustBeforeItsDeletion) {
  api_.intercept = [&](const HttpRequest& request) {
    if (request.method == "DELETE") Orphan();
    return std::optional<Fault>();
  };
  EXPECT_EQ(Replace(), std::nullopt);
  EXPECT_EQ(Replace(1), Outcome::kRefused);
  EXPECT_FALSE(Read(pod_).pending->replacing);
}

TEST_F(PodChangerTest, SparesAPodWhoseControllerIsGoingOrGoneOrAnother) {
  for (const char* owner : {R"({"metadata": {"uid": "pod", "deletionTimestamp": "t"}})", "",
                            R"({"metadata": {"uid": "new"}})"}) {
    api_.Put(Template("pod").OwnerPath(), owner);
    EXPECT_EQ(Replace(), Outcome::kRefused) << owner;
  }
}

TEST_F(PodChangerTest, GoesByThePodAloneUnderARoleThatMayNotReadItsController) {
  Answer("GET", "statefulsets/pod", {500});
  EXPECT_EQ(Replace(), std::nullopt);
  Answer("GET", "statefulsets/pod", {403});
  EXPECT_EQ(Replace(), Outcome::kDone);
}

TEST_F(PodChangerTest, NeitherReplacesNorFailsABoundPod) {
  api_.Merge(pod_, R"({"spec": {"nodeName": "n"}})");
  EXPECT_EQ(Replace(), Outcome::kRefused);
  EXPECT_EQ(changer_.Try(action::Fail{1, pod_}, 0), Outcome::kRefused);
  EXPECT_EQ(Read(pod_).phase, Pod::Phase::kLive);
}

}  // namespace
}  // namespace orslot
