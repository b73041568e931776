// Groups as controllers and PodGroups declare them.

#include <gmock/gmock.h>

#include "codec/adapters/adapter.h"
#include "tests/unit/support/pods.h"

namespace orslot {
namespace {

using testing::ElementsAre;

Pod PodWith(const std::string& metadata, const std::string& spec = "") {
  return ReadNewPod("{metadata: {namespace: team, " + metadata +
                    "}, spec: {containers: [{name: main}], " + spec + "}}");
}

// What the pod's own adapter reads of `object`, which must be for the pod's group.
Declaration DeclaredFor(const Pod& pod, const std::string& object) {
  const Declared declared =
      AdapterFor(pod.pending->source->collection)->read(Document::Parse(object).root()).value();
  EXPECT_THAT(pod.pending->group.key, testing::StartsWith(declared.key));
  return declared.declaration;
}

TEST(Adapters, ReadKubernetesOwnPodGroup) {
  const Pod pod = PodWith("name: a", "schedulerName: orslot, schedulingGroup: {podGroupName: run}");
  const auto with = [&](const std::string& policy) {
    return DeclaredFor(pod, "{metadata: {namespace: team, name: run}, spec: {schedulingPolicy: " +
                                policy + "}}")
        .stages;
  };
  EXPECT_TRUE(pod.pending->annotated);
  EXPECT_THAT(with("{gang: {minCount: 4}}"), ElementsAre(4));
  EXPECT_THAT(with("{basic: {}}"), ElementsAre(1));
}

TEST(Adapters, LetAGivenNumberWinOverAPodGroup) {
  const Pod pod = PodWith(R"(labels: {scheduling.x-k8s.io/pod-group: run},
                             annotations: {orslot.io/workers: "3", orslot.io/group: mine})");
  EXPECT_EQ(pod.pending->group, (GroupSpec{"group/team/mine", 3}));
}

TEST(Adapters, CountAJobsPodsAtOnceAndItsSuccesses) {
  const Pod pod = PodWith(R"(annotations: {orslot.io/workers: auto},
      ownerReferences: [{apiVersion: batch/v1, kind: Job, uid: u, controller: true}])");
  EXPECT_EQ(DeclaredFor(pod, R"({metadata: {namespace: team, uid: u}, status: {succeeded: 2},
      spec: {parallelism: 8, completions: 5, template: {metadata: {annotations: {orslot.io/workers: auto}}}}})"),
            (Declaration{{5}, 2}));
}

TEST(Adapters, CountAJobSetsJobsThatAskStageByStage) {
  const Pod pod = PodWith(
      "annotations: {orslot.io/workers: auto}, labels: {jobset.sigs.k8s.io/jobset-name: s}");
  const std::string asks = "template: {metadata: {annotations: {orslot.io/workers: auto}}}";
  EXPECT_THAT(DeclaredFor(pod,
                          "{metadata: {namespace: team, name: s}, spec: {replicatedJobs: ["
                          "{name: a, replicas: 2, template: {spec: {parallelism: 3, " +
                              asks +
                              "}}},"
                              "{name: b, template: {spec: {" +
                              asks +
                              "}}},"
                              "{name: other, replicas: 9},"
                              "{name: c, dependsOn: [{name: a}], template: {spec: {" +
                              asks + "}}}]}}")
                  .stages,
              ElementsAre(7, 1));
}

TEST(Adapters, CountARayClustersHostsAndNotItsPodGroup) {
  const Pod pod = PodWith(R"(labels: {scheduling.x-k8s.io/pod-group: tune}, ownerReferences:
      [{apiVersion: ray.io/v1, kind: RayCluster, name: tune, uid: u, controller: true}])");
  const auto with = [&](const std::string& more) {
    return DeclaredFor(pod, "{metadata: {namespace: team, uid: u}, spec: {" + more + R"(
        workerGroupSpecs: [{replicas: 3, minReplicas: 1, numOfHosts: 4}, {replicas: 9, suspend: true},
                           {replicas: 9, maxReplicas: 2}]}})");
  };
  EXPECT_EQ(*pod.pending->group_name, (TopOwner{"PodGroup", "tune"}));
  EXPECT_EQ(with(""), (Declaration{.stages = {15}, .most = 15}));
  EXPECT_EQ(with("enableInTreeAutoscaling: true,"), (Declaration{.stages = {5}, .most = 15}));
  EXPECT_EQ(with("suspend: true,").replicas, 0);
}

TEST(Adapters, ReplaceALeaderWorkerSetsPodOnlyInItsOwnGroupOrWithAMark) {
  const auto is_replaceable = [](const std::string& more) {
    return PodWith(
               "ownerReferences: [{apiVersion: apps/v1, kind: StatefulSet, controller: true}],"
               "annotations: {leaderworkerset.sigs.k8s.io/size: '4', " +
               more + "}")
        .pending->replaceable;
  };
  EXPECT_TRUE(is_replaceable("orslot.io/workers: auto"));
  EXPECT_TRUE(is_replaceable("orslot.io/replace: 'true'"));
  EXPECT_FALSE(is_replaceable("orslot.io/workers: '3'"));
  EXPECT_FALSE(is_replaceable("orslot.io/use-gpu: 'true'"));
}

}  // namespace
}  // namespace orslot
