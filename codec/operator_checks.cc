#include "codec/operator_checks.h"

#include <fmt/format.h>

#include <algorithm>

#include "codec/adapters/registry.h"
#include "codec/annotations.h"
#include "codec/fields.h"
#include "codec/groups.h"
#include "codec/pod_reader.h"
#include "model/api/constraints.h"
#include "model/text/error.h"

namespace orslot {
namespace {

// Tells which pods come to orslot.
struct Intake {
  std::string_view scheduler_name;
  bool managed = false;

  bool Takes(Value pod_template) const {
    return managed || IsAnnotated(pod_template) ||
           pod_template["spec"]["schedulerName"].text() == scheduler_name;
  }
};

bool IsAuto(Value pod_template) {
  return AnnotationsOf(pod_template)[annotation::kWorkers].text() == "auto";
}

// The size of the group that a template's pods are in, where `automatic` stands for auto.
int64_t GroupSizeOf(Value pod_template, int64_t automatic) {
  if (IsAuto(pod_template)) return automatic;
  return ToDecimal(AnnotationsOf(pod_template)[annotation::kWorkers].str()).value_or(1);
}

// Each of these returns why the object is refused, or nothing.

// Kubeflow Trainer's PodGroup counts the pods of all a JobSet's steps.
std::string OfTrainersPodGroup(Value spec, const Intake& intake) {
  const std::map<std::string_view, int> stages = StagesOfJobSet(spec);
  if (std::ranges::all_of(stages, [](const auto& it) { return it.second == 0; })) return "";
  for (const Value entry : spec["replicatedJobs"]) {
    const Value pod = entry["template"]["spec"]["template"];
    if (!intake.Takes(pod) || AnnotationsOf(pod)[annotation::kWorkers]) continue;
    return fmt::format(
        "the PodGroup of podGroupPolicy counts pods that are made only after others, so {} could "
        "never start: write {}: auto on each pod template of the runtime",
        Quote(entry["name"].text()), annotation::kWorkers);
  }
  return "";
}

std::string OfExclusiveTopology(Value set) {
  for (const Value entry : set["spec"]["replicatedJobs"]) {
    const Value job = entry["template"];
    const auto has = [&](const char* key) {
      return AnnotationsOf(set)[key] || AnnotationsOf(job)[key];
    };
    const int pods = PodsOfJob(job["spec"]);
    const Value pod = job["spec"]["template"];
    const bool is_group = GroupSizeOf(pod, pods) > 1 || GroupSizeOf(set, pods) > 1 ||
                          (IsAnnotated(pod) && HasPodGroup(pod));
    if (pods > 1 && is_group && has("alpha.jobset.sigs.k8s.io/exclusive-topology") &&
        !has("alpha.jobset.sigs.k8s.io/node-selector")) {
      return fmt::format(
          "with exclusive-topology, the other pods of {} are made only once its first is bound, so "
          "they could never start together: use {} in its place, or set "
          "alpha.jobset.sigs.k8s.io/node-selector too",
          Quote(entry["name"].text()), annotation::kGroupWithin);
    }
  }
  return "";
}

std::string OfJobSet(Value set, const Intake& intake) {
  const bool has_trainers_pod_group =
      FindEntry(set["metadata"]["ownerReferences"], "kind", "TrainJob") && !IsAuto(set) &&
      HasPodGroup(set["spec"]["replicatedJobs"].at(0)["template"]["spec"]["template"]);
  const std::string refusal = has_trainers_pod_group ? OfTrainersPodGroup(set["spec"], intake) : "";
  return refusal.empty() ? OfExclusiveTopology(set) : refusal;
}

std::string OfTrainingRuntime(Value runtime, const Intake& intake) {
  const Value set = runtime["spec"]["template"];
  const bool has_pod_group = runtime["spec"]["podGroupPolicy"].size() > 0 && !IsAuto(set);
  const std::string refusal = has_pod_group ? OfTrainersPodGroup(set["spec"], intake) : "";
  return refusal.empty() ? OfExclusiveTopology(set) : refusal;
}

bool HasSeveralShapes(Value pod_template) {
  const Value annotations = AnnotationsOf(pod_template);
  if (!HasShapes(pod_template)) return bool(annotations[annotation::kProfile]);
  const Value named = annotations[annotation::kOrSlot];
  return ParseRequest((named ? named : annotations[annotation::kBareOrSlot]).text(), {})
             .shapes.size() > 1;
}

std::string OfLeaderWorkerSet(Value set, const Intake& /*intake*/) {
  const Value group = set["spec"]["leaderWorkerTemplate"];
  const int size = ReadPodCount(group["size"], 1);
  const Value workers = group["workerTemplate"];
  const Value leader = group["leaderTemplate"] ? group["leaderTemplate"] : workers;
  const bool leader_goes_first =
      set["spec"]["startupPolicy"].text() == "LeaderReady" ||
      AnnotationsOf(set)["leaderworkerset.sigs.k8s.io/exclusive-topology"];
  if (size < 2 || AnnotationsOf(workers)[annotation::kGroup]) return "";
  const bool counts_both = GroupSizeOf(leader, size) > 1 || GroupSizeOf(workers, size) >= size;
  if (leader_goes_first && counts_both) {
    return fmt::format(
        "the workers are made only after their leader, so they could never start with it: give "
        "the leader a leaderTemplate without {0}, and the workerTemplate {0}: \"{1}\"",
        annotation::kWorkers, size - 1);
  }
  if (counts_both && !(IsAuto(leader) && IsAuto(workers))) {
    return fmt::format("a group is a leader and its workers: write {}: auto on both templates",
                       annotation::kWorkers);
  }
  if (leader_goes_first && !AnnotationsOf(workers)[annotation::kReplace] &&
      HasSeveralShapes(workers)) {
    return fmt::format(
        "a waiting worker must be deleted to change its shape, and that would restart its leader: "
        "set restartPolicy: RecreateGroupAfterStart, and give the workerTemplate {0}: \"true\". "
        "With {0}: \"false\", each worker keeps the shape that it is made in",
        annotation::kReplace);
  }
  return "";
}

std::string OfRayCluster(Value cluster, const Intake& /*intake*/) {
  const Value given = cluster["spec"];
  // A RayJob and a RayService each hold the spec of one.
  const Value inner = given["rayClusterSpec"] ? given["rayClusterSpec"] : given["rayClusterConfig"];
  const Value spec = inner ? inner : given;
  int64_t wanted = 0;
  const auto note = [&](Value group) {
    if (!AnnotationsOf(group["template"])[annotation::kGroup])
      wanted = std::max(wanted, GroupSizeOf(group["template"], 1));
  };
  note(spec["headGroupSpec"]);
  for (const Value group : spec["workerGroupSpecs"]) note(group);
  if (wanted <= PodsOfRayCluster(spec)) return "";
  return fmt::format(
      "{} is {}, and the RayCluster has {} pods: write auto, or one for the head and replicas "
      "times "
      "numOfHosts for each group of workers",
      annotation::kWorkers, wanted, PodsOfRayCluster(spec));
}

// With a number, the workers are a group by themselves.
std::string OfMpiJob(Value job, const Intake& /*intake*/) {
  const Value spec = job["spec"];
  const Value workers = spec["mpiReplicaSpecs"]["Worker"];
  const int count = ReadPodCount(workers["replicas"], 0);
  const bool has_launcher = AnnotationsOf(workers["template"])[annotation::kGroup] &&
                            spec["launcherCreationPolicy"].text() != "WaitForWorkersReady";
  const int64_t wanted = GroupSizeOf(workers["template"], 1);
  if (has_launcher || wanted <= std::max(count, 1)) return "";
  return fmt::format(
      "{0} is {1}, and the MPIJob makes {2} workers at once: write {0}: auto on both templates",
      annotation::kWorkers, wanted, count);
}

Judgement OfVolcanoJob(Value job, const Intake& intake) {
  bool is_ours = job["spec"]["schedulerName"].text() == intake.scheduler_name;
  for (const Value task : job["spec"]["tasks"]) is_ours |= intake.Takes(task["template"]);
  if (!is_ours) return {};
  return {"",
          {"Volcano makes no pod until its own scheduler has accepted the PodGroup: keep that "
           "running and list volcano in orslot's takeOverSchedulers, or use a JobSet"}};
}

}  // namespace

std::optional<Judgement> JudgeOperatorsObject(Value object, Value before,
                                              std::string_view scheduler_name, bool managed) {
  const Intake intake{scheduler_name, managed};
  if (object["apiVersion"].text().starts_with("batch.volcano.sh/"))
    return OfVolcanoJob(object, intake);
  static const std::map<std::string_view, std::string (*)(Value, const Intake&)> kChecks = {
      {"ClusterTrainingRuntime", OfTrainingRuntime},
      {"JobSet", OfJobSet},
      {"LeaderWorkerSet", OfLeaderWorkerSet},
      {"MPIJob", OfMpiJob},
      {"RayCluster", OfRayCluster},
      {"RayJob", OfRayCluster},
      {"RayService", OfRayCluster},
      {"TrainingRuntime", OfTrainingRuntime}};
  const auto check = kChecks.find(object["kind"].text());
  if (check == kChecks.end()) return std::nullopt;
  std::string refusal = check->second(object, intake);
  if (refusal.empty() || (before && check->second(before, intake) == refusal)) return Judgement();
  return Judgement{std::move(refusal)};
}

}  // namespace orslot
