#include "codec/pod_patches.h"

#include <gmock/gmock.h>

#include "codec/mark_patches.h"
#include "tests/unit/support/fake_api_server.h"
#include "tests/unit/support/pods.h"

namespace orslot {
namespace {

using testing::HasSubstr;
using testing::Not;

const std::string kTiers = R"(
  - {label: gpu, resources: {cpu: 4, gpu: 1}, env: {DEVICE: cuda}}
  - {label: fast, resources: {cpu: 6}, nodeSelector: {tier: fast}, image: tuned}
  - {label: slow, resources: {cpu: 2}, tolerations: [{key: spare, operator: Exists}]})";
const AppliedShape kOnGpu{{1, 0, 0}};
const AppliedShape kFast{{0, 1, 0}};
const AppliedShape kSlow{{0, 0, 1}};

class PodPatches : public testing::Test {
 protected:
  void Apply(const JsonPatch& patch) { Become(ApplyJsonPatch(pod_, patch.text()).value()); }
  void Become(std::string pod) {
    pod_ = std::move(pod);
    document_ = Document::ParseJson(pod_);
  }
  void Admit(const AppliedShape& applied, bool gated) {
    Apply(AdmissionPatch(root(), ReadNewPod(pod_), {"id", applied}, "orslot", gated, !gated));
    Become(ApplyMergePatch(pod_, R"({"metadata": {"uid": "u", "resourceVersion": "1"}})"));
  }
  PodPatches() { Become(PodTemplate{"pod", kTiers, PodTemplate::Owner::kJob}.ToJson()); }

  Value root() const { return document_.root(); }
  std::string Spec(std::string_view field) const { return Json(root()["spec"][field]).text(); }
  std::string Container(std::string_view field) const {
    return Json(root()["spec"]["containers"].at(0)[field]).text();
  }
  Value Annotation(std::string_view name) const {
    return root()["metadata"]["annotations"]["orslot.io/" + std::string(name)];
  }

  std::string pod_;
  Document document_;
};

TEST_F(PodPatches, WithATicketThePodGetsItsWholeShapeAndNoGate) {
  Admit(kOnGpu, /*gated=*/false);
  EXPECT_EQ(ReadPod(pod_).requests.ToString(), "cpu=4, nvidia.com/gpu=1, pods=1");
  EXPECT_THAT(Container("resources"), HasSubstr(R"("limits":{"nvidia.com/gpu":"1"})"));
  EXPECT_THAT(Container("env"),
              AllOf(HasSubstr("cuda"), HasSubstr("ORSLOT_SHAPE"), Not(HasSubstr("NVIDIA"))));
  EXPECT_EQ(Spec("schedulerName"), R"("orslot")");
  EXPECT_EQ(Spec("schedulingGates"), "null");
  EXPECT_EQ(Annotation("ticket").text(), "id");
}

TEST_F(PodPatches, AGatedPodGetsNothingThatCannotBeTakenBack) {
  Admit(kFast, /*gated=*/true);
  EXPECT_EQ(Spec("schedulingGates"), R"([{"name":"orslot.io/queue"}])");
  EXPECT_EQ(Spec("nodeSelector"), "null");
  EXPECT_THAT(Container("env"), HasSubstr(R"("NVIDIA_VISIBLE_DEVICES","value":"void")"));
  EXPECT_FALSE(Annotation("ticket"));
}

TEST_F(PodPatches, ResizingAndUngatingGiveAnotherShapeAndKeepTheUsersRequest) {
  Admit(kFast, /*gated=*/true);
  const Pod before = ReadPod(pod_);
  EXPECT_TRUE(ResizePatch(root(), before, kFast).empty());
  Apply(ResizePatch(root(), before, kSlow));
  Apply(UngatePatch(root(), before, kSlow, /*ticket=*/true));

  const Pod after = ReadPod(pod_);
  EXPECT_EQ(after.requests[kCpu], 2 * kUnit);
  EXPECT_EQ(Container("image"), R"("own")");
  EXPECT_THAT(Spec("tolerations"), HasSubstr("spare"));
  EXPECT_FALSE(after.pending->gated);
  EXPECT_EQ(after.pending->record->applied, kSlow);
  EXPECT_TRUE(after.requirements->Key() == before.requirements->Key());
}

TEST_F(PodPatches, UngatingFailsIfTheGatesHaveChanged) {
  Admit(kFast, /*gated=*/true);
  const JsonPatch ungate = UngatePatch(root(), ReadPod(pod_), kFast, true);
  const std::string changed =
      ApplyMergePatch(pod_, R"({"spec": {"schedulingGates": [{"name": "a.b/c"}]}})");
  EXPECT_FALSE(ApplyJsonPatch(changed, ungate.text()));
}

TEST_F(PodPatches, ACopyLosesTheShapeOfItsOriginal) {
  Admit(kOnGpu, /*gated=*/false);
  Admit(kSlow, /*gated=*/true);
  EXPECT_EQ(ReadPod(pod_).requests.ToString(), "cpu=2, pods=1");
  EXPECT_THAT(Container("env"), Not(HasSubstr("cuda")));
  EXPECT_FALSE(Annotation("ticket"));

  Apply(StripPatch(root()));
  EXPECT_FALSE(Annotation("state"));
  EXPECT_EQ(Spec("schedulingGates"), "[]");
}

TEST_F(PodPatches, TheMarkAndTheJobsFinalizerChangePlacesInOneWrite) {
  Admit(kFast, /*gated=*/true);
  EXPECT_TRUE(ReprievePatch(root()).empty());
  const JsonPatch mark = MarkPatch(root(), {.replacements = 2});
  EXPECT_FALSE(ApplyJsonPatch(ApplyMergePatch(pod_, R"({"metadata": {"resourceVersion": "2"}})"),
                              mark.text()));
  Apply(mark);
  EXPECT_EQ(ReadPod(pod_).pending->replacing.value().replacements, 2);
  EXPECT_EQ(root()["metadata"]["finalizers"].size(), 0);

  Apply(ReprievePatch(root()));
  EXPECT_FALSE(Annotation("replacing"));
  EXPECT_EQ(root()["metadata"]["finalizers"].size(), 1);
}

TEST_F(PodPatches, AnEditIsRememberedOnceTheStateHasBeenWrittenAgain) {
  Admit(kFast, /*gated=*/true);
  const JsonObject edit{{"annotations", JsonObject{{"orslot.io/or_slot", Only("cpu: 6")}}}};
  Become(ApplyMergePatch(pod_, JsonObject{{"metadata", edit}}.text()));
  Apply(UngatePatch(root(), ReadPod(pod_), {{1}}, true));
  EXPECT_FALSE(ReadPod(pod_).pending->replaceable);
}

constexpr const char* kGpuToleration =
    R"({"key":"nvidia.com/gpu","operator":"Exists","effect":"NoSchedule"})";
constexpr const char* kNotReady =
    R"({"key":"node.kubernetes.io/not-ready","operator":"Exists","tolerationSeconds":300})";

std::string WithSpec(const std::string& spec, const std::string& request = kTiers) {
  return PodTemplate{.name = "pod", .request = request, .spec = spec}.ToJson();
}

std::string WithTolerations(const std::string& first, const std::string& second) {
  return WithSpec(R"({"tolerations": [)" + first + "," + second + "]}");
}

TEST_F(PodPatches, AGpuBringsItsTolerationAndACopyInAnotherShapeLosesIt) {
  Admit(kOnGpu, /*gated=*/true);
  EXPECT_THAT(Spec("tolerations"), HasSubstr(kGpuToleration));
  EXPECT_THAT(ReadPod(pod_).requirements->constraints.tolerations, testing::IsEmpty());
  Admit(kFast, /*gated=*/true);
  EXPECT_THAT(Spec("tolerations"), Not(HasSubstr(kGpuToleration)));
}

TEST_F(PodPatches, TheTolerationThatAdmissionAddedGoesWithTheGpuAndTheUsersStays) {
  Become(WithTolerations(kNotReady, kGpuToleration));
  Admit(kFast, /*gated=*/false);
  EXPECT_THAT(Spec("tolerations"), Not(HasSubstr(kGpuToleration)));
  Become(WithTolerations(std::string(kNotReady) + "," + kGpuToleration, kNotReady));
  Admit(kFast, /*gated=*/false);
  EXPECT_THAT(Spec("tolerations"), HasSubstr(kGpuToleration));
}

TEST_F(PodPatches, APodThatExistsLosesNoToleration) {
  Admit(kFast, /*gated=*/true);
  Become(ApplyMergePatch(pod_, std::string(R"({"spec": {"tolerations": [)") + kNotReady + "," +
                                   kGpuToleration + "]}}"));
  Apply(UngatePatch(root(), ReadPod(pod_), kFast, true));
  EXPECT_THAT(Spec("tolerations"), HasSubstr(kGpuToleration));
}

TEST_F(PodPatches, AShapeSaysNoGpuWhereALimitRangeWouldAddOneAndKeepsSayingSo) {
  Become(WithSpec("{containers: [{name: main, resources: {limits: {nvidia.com/gpu: 2}}}]}"));
  Apply(AdmissionPatch(root(), ReadNewPod(pod_), {.applied = kFast, .defaulted = {kGpu}}, "orslot",
                       true, false));
  Become(ApplyMergePatch(pod_, R"({"metadata": {"uid": "u"}})"));
  Apply(ResizePatch(root(), ReadPod(pod_), kSlow));
  EXPECT_THAT(Container("resources"), HasSubstr(R"("limits":{"nvidia.com/gpu":"0"})"));
  EXPECT_EQ(ReadPod(pod_).requests.ToString(), "cpu=2, pods=1");
}

TEST_F(PodPatches, APodLevelRequestThatWasDefaultedIsDefaultedAgain) {
  Become(
      WithSpec("{resources: {limits: {memory: 1Gi}, requests: {cpu: 1, memory: 1Gi}}, "
               "containers: [{name: main, resources: {requests: {cpu: 1}}}]}"));
  Admit(kFast, /*gated=*/false);
  EXPECT_THAT(Spec("resources"), Not(HasSubstr("cpu")));
  EXPECT_EQ(ReadPod(pod_).requests.ToString(), "cpu=6, memory=1Gi, pods=1");
}

TEST_F(PodPatches, ASliceOfAGpuIsLeftToItsDevicePlugin) {
  const std::string request =
      "[{label: whole, resources: {gpu: 1}}, {label: slice, resources: {nvidia.com/mig-1g.5gb: 1}},"
      " {label: network, resources: {nvidia.com/hostdev: 1}}]";
  Become(WithSpec("{}", request));
  Admit({{0, 1, 0}}, /*gated=*/false);
  EXPECT_THAT(Container("env"), Not(HasSubstr("NVIDIA")));
  Admit({{0, 0, 1}}, /*gated=*/false);
  EXPECT_THAT(Container("env"), HasSubstr("void"));
}

TEST_F(PodPatches, TheShapeStaysWithItsContainerWhenAProxyIsPutFirst) {
  Admit(kFast, /*gated=*/true);
  Become(ApplyJsonPatch(
             pod_, R"([{"op": "add", "path": "/spec/containers/0", "value": {"name": "mesh"}}])")
             .value());
  Apply(ResizePatch(root(), ReadPod(pod_), kSlow));
  EXPECT_EQ(Container("resources"), "null");
  EXPECT_EQ(ReadPod(pod_).requests.ToString(), "cpu=2, pods=1");
}

TEST_F(PodPatches, AGpuThatOnlyALimitRangeAskedForIsTakenAway) {
  PodTemplate pod{"pod", Only("cpu: 1")};
  pod.spec = "{containers: [{name: main, resources: {requests: {nvidia.com/gpu: 2}}}]}";
  pod.annotations = {{"kubernetes.io/limit-ranger",
                      "LimitRanger plugin set: cpu, nvidia.com/gpu request for container main; cpu "
                      "limit for container main"}};
  Become(pod.ToJson());
  Admit({{1}}, /*gated=*/false);
  EXPECT_EQ(ReadPod(pod_).requests.ToString(), "cpu=1, pods=1");
}

}  // namespace
}  // namespace orslot
