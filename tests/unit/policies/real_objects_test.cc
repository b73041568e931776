// Objects as kubelets, clouds and meshes really write them.

#include <gmock/gmock.h>

#include "codec/advice.h"
#include "codec/namespace_reader.h"
#include "codec/node_reader.h"
#include "codec/pod_reader.h"
#include "codec/target_container.h"
#include "tests/unit/support/pods.h"

namespace orslot {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

Time At(int minute) { return ParseTime("2030-01-01") + std::chrono::minutes(minute); }
std::string Stamp(int minute) { return '"' + FormatTime(At(minute)) + '"'; }

Pod Bound(const std::string& status, const std::string& spec = "") {
  const Document pod = Document::Parse("{metadata: {name: p}, spec: {nodeName: n, " + spec +
                                       "}, status: {startTime: " + Stamp(1) + ", " + status + "}}");
  return PodReader({}).Read(pod.root());
}

std::string Ran(int from, int to) {
  return "{terminated: {startedAt: " + Stamp(from) + ", finishedAt: " + Stamp(to) + "}}";
}

const std::string kLost = "{terminated: {reason: ContainerStatusUnknown, finishedAt: null}}";
const std::string kUnready = "conditions: [{type: Ready, lastTransitionTime: " + Stamp(9) + "}]";

TEST(PodStatus, APodWhoseContainersAllRestartHasRun) {
  const Pod pod = Bound(
      "phase: Pending, containerStatuses: [{state: {waiting: {}}, lastState: {terminated: "
      "{reason: RestartingAllContainers, exitCode: 137}}}]");
  EXPECT_EQ(pod.started, At(1));
}

TEST(PodStatus, APodThatEndsByItselfEndsWithItsLastContainer) {
  const Pod pod =
      Bound("phase: Succeeded, " + kUnready + ", initContainerStatuses: [{state: " + Ran(2, 3) +
            "}], containerStatuses: [{state: " + Ran(3, 7) + "}]");
  EXPECT_EQ(pod.started, At(2));
  EXPECT_EQ(pod.finished, At(7));
  EXPECT_TRUE(pod.finish_is_exact);
}

TEST(PodStatus, APodEndsWithAnInitContainerThatFails) {
  const Pod pod =
      Bound("phase: Failed, " + kUnready +
            ", initContainerStatuses: [{state: {terminated: {exitCode: 1, finishedAt: " + Stamp(3) +
            "}}}], containerStatuses: [{state: {waiting: {}}}]");
  EXPECT_EQ(pod.finished, At(3));
  EXPECT_TRUE(pod.finish_is_exact);
}

TEST(PodStatus, AnEarlierContainersEndIsNotThePods) {
  const std::string init = "initContainerStatuses: [{state: " + Ran(2, 3) + "}], ";
  for (const std::string& status :
       {init + "containerStatuses: [{state: " + kLost + ", lastState: " + kLost + "}]",
        init + "containerStatuses: [{state: {waiting: {reason: ImagePullBackOff}}}]",
        init + "containerStatuses: [{state: {running: {startedAt: " + Stamp(3) + "}}}]",
        "reason: DeadlineExceeded, containerStatuses: [{state: " + Ran(2, 3) + "}]"}) {
    const Pod pod = Bound("phase: Failed, " + kUnready + ", " + status);
    EXPECT_EQ(pod.finished, At(9)) << status;
    EXPECT_FALSE(pod.finish_is_exact) << status;
  }
}

TEST(PodStatus, ALostContainerHasRunOnlyIfItUsedToBeRunning) {
  const std::string lost = "phase: Failed, containerStatuses: [{state: " + kLost;
  EXPECT_EQ(Bound(lost + ", lastState: " + kLost + "}]").started, At(1));
  EXPECT_EQ(Bound(lost + "}]").started, std::nullopt);
}

TEST(PodStatus, APodHoldsWhatAPodLevelResizeHasNotTakenYet) {
  const auto cores = [](int wanted, const std::string& more) {
    return Bound("resources: {requests: {cpu: 4}}, allocatedResources: {cpu: 3}" + more,
                 "resources: {requests: {cpu: " + std::to_string(wanted) + "}}")
               .requests[kCpu] /
           kUnit;
  };
  EXPECT_EQ(cores(2, ""), 4);
  EXPECT_EQ(cores(64, ""), 64);
  EXPECT_EQ(cores(64, ", conditions: [{type: PodResizePending, reason: Infeasible}]"), 4);
}

TEST(NodeStatus, DevicesThatAreNotAllocatableAreUnready) {
  const auto unready = [](const std::string& labels, const std::string& capacity,
                          const std::string& allocatable) {
    const Document node =
        Document::Parse("{metadata: {name: n, labels: {" + labels + "}}, status: {capacity: {" +
                        capacity + "}, allocatable: {" + allocatable + "}}}");
    return ReadNode(node.root(), kGpu).unready.ToString();
  };
  const std::string eight = "nvidia.com/gpu.count: '8'";
  const std::string slices = "nvidia.com/gpu: 0, nvidia.com/mig-1g.5gb: 7";
  EXPECT_EQ(unready("", "cpu: 8, nvidia.com/gpu: 2", "cpu: 7, nvidia.com/gpu: 0"),
            "nvidia.com/gpu=2");
  EXPECT_EQ(unready(eight, "", ""), "nvidia.com/gpu=8");
  EXPECT_EQ(unready("cloud.google.com/gke-accelerator: nvidia-l4", "", ""), "nvidia.com/gpu=64");
  EXPECT_EQ(unready(eight, slices, slices), "");
  EXPECT_EQ(unready("orslot.io/shared-gpus: '2'", "nvidia.com/gpu: 2", "nvidia.com/gpu: 0"), "");
}

TEST(NodeStatus, ASocketHasItsCapacityWhereTheKubeletPinsNothing) {
  const auto cores = [](const std::string& first, const std::string& second) {
    const std::string zone = "{type: Node, resources: [{name: cpu, capacity: 16, allocatable: ";
    const Document topology =
        Document::Parse("{zones: [" + zone + first + "}]}, " + zone + second + "}]}]}");
    const std::vector<Resources> sockets = ReadTopology(topology.root());
    return std::vector{sockets.at(0)[kCpu] / kUnit, sockets.at(1)[kCpu] / kUnit};
  };
  EXPECT_THAT(cores("0", "0"), ElementsAre(16, 16));
  EXPECT_THAT(cores("0", "14"), ElementsAre(0, 14));
}

TEST(Quotas, CountOnlyWhatKubernetesDoes) {
  const Document object = Document::Parse(R"(
    metadata: {name: q}
    spec: {hard: {limits.nvidia.com/gpu: 0, amd.com/gpu: 0, requests.nvidia.com/gpu: 4, limits.cpu: 8}})");
  const Quota quota = ReadQuota(object.root());
  EXPECT_EQ(quota.hard.requests.ToString(), "nvidia.com/gpu=4");
  EXPECT_EQ(quota.hard.limits.ToString(), "cpu=8");
}

TEST(TargetContainer, IsTheUsersWhereThatCanBeTold) {
  const auto target = [](const std::string& annotations, const std::string& first) {
    const Document pod =
        Document::Parse("{metadata: {annotations: {" + annotations +
                        "}}, spec: {containers: [{name: " + first + "}, {name: app}]}}");
    const TargetContainer found = FindTargetContainer(pod.root());
    return std::to_string(found.index) + (found.guessed ? "?" : "");
  };
  const std::string usual = "kubectl.kubernetes.io/default-container: app";
  EXPECT_EQ(target("", "mesh"), "0?");
  EXPECT_EQ(target("", "istio-proxy"), "1");
  EXPECT_EQ(target(usual, "mesh"), "1");
  EXPECT_EQ(target(usual + ", orslot.io/container: mesh", "mesh"), "0");
  // A pod that an earlier release has shaped.
  EXPECT_EQ(target(usual + R"(, orslot.io/state: '{"v": 1, "since": "2030-01-01"}')", "mesh"), "0");
}

TEST(Advice, SaysWhereAnnotationsBelong) {
  const auto warning = [](const std::string& workload) {
    return WarnOfMisplacedAnnotations(Document::Parse(workload).root()).value_or("");
  };
  const std::string annotated = "metadata: {annotations: {orslot.io/or_slot: x}}";
  EXPECT_THAT(warning("{" + annotated + ", spec: {template: {}}}"),
              HasSubstr("in spec.template.metadata"));
  EXPECT_THAT(warning("{spec: {jobTemplate: {" + annotated + "}}}"),
              HasSubstr("spec.jobTemplate.spec.template"));
  EXPECT_EQ(warning("{" + annotated + ", spec: {template: {" + annotated + "}}}"), "");
}

TEST(Advice, WarnsOfKueueOnlyWhereAShapeChangesWhatItCounts) {
  const auto advice = [](const std::string& request) {
    const PodTemplate pod{.name = "pod",
                          .request = request,
                          .spec = "{schedulingGates: [{name: kueue.x-k8s.io/admission}]}"};
    return AdviseOn(Document::ParseJson(pod.ToJson()).root(), ReadNewPod(pod.ToJson()));
  };
  EXPECT_THAT(advice(kGpuOrCpu), ElementsAre(HasSubstr("Kueue")));
  EXPECT_THAT(advice("[{label: a, resources: {}, nodeSelector: {pool: a}}]"), IsEmpty());
}

TEST(Advice, NamesTheOtherContainerThatALimitRangeHasGivenAGpu) {
  const PodTemplate pod{
      .name = "pod",
      .request = kGpuOrCpu,
      .annotations = {{"kubernetes.io/limit-ranger",
                       "LimitRanger plugin set: nvidia.com/gpu request for init container fetch"}},
      .spec = "{initContainers: [{name: fetch}]}"};
  EXPECT_THAT(AdviseOn(Document::ParseJson(pod.ToJson()).root(), ReadNewPod(pod.ToJson())),
              ElementsAre(HasSubstr(R"("nvidia.com/gpu" to the container "fetch")")));
}

TEST(AdmittedPod, APodLevelRequestWasDefaultedAlsoIfTheContainersHaveGrownSince) {
  for (const std::string defaulted : {"4Gi", "128Mi"}) {
    const PodTemplate pod{
        .name = "pod",
        .request = Only("memory: 1Gi"),
        .spec = "{resources: {limits: {memory: 4Gi}, requests: {memory: " + defaulted +
                "}}, containers: [{name: main, resources: {requests: {memory: 256Mi}}}]}"};
    EXPECT_TRUE(ReadNewPod(pod.ToJson()).requirements->sizing.pod_level.requests.empty());
  }
}

}  // namespace
}  // namespace orslot
