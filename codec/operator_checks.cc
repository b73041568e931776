#include "codec/operator_checks.h"

#include <fmt/format.h>

#include <algorithm>

#include "codec/adapters/registry.h"
#include "codec/annotations.h"
#include "codec/fields.h"
#include "model/api/constraints.h"
#include "model/text/error.h"

namespace orslot {
namespace {

// The size of the group that a template's pods are in, where `automatic` stands for auto.
int64_t GroupSizeOf(Value pod_template, int64_t automatic) {
  const std::string workers = AnnotationsOf(pod_template)[annotation::kWorkers].str();
  return workers == "auto" ? automatic : ToDecimal(workers).value_or(1);
}

void CheckJobSet(Value set) {
  for (const Value entry : set["spec"]["replicatedJobs"]) {
    const Value job = entry["template"];
    const auto has = [&](const char* key) {
      return AnnotationsOf(set)[key] || AnnotationsOf(job)[key];
    };
    const int pods = PodsOfJob(job["spec"]);
    const bool is_group =
        GroupSizeOf(job["spec"]["template"], pods) > 1 || GroupSizeOf(set, pods) > 1;
    if (pods > 1 && is_group && has("alpha.jobset.sigs.k8s.io/exclusive-topology") &&
        !has("alpha.jobset.sigs.k8s.io/node-selector")) {
      throw InputError(fmt::format(
          "with exclusive-topology, the other pods of {} are made only once its first is bound, so "
          "they could never start together: use {} in its place, or set "
          "alpha.jobset.sigs.k8s.io/node-selector too",
          Quote(entry["name"].text()), annotation::kGroupWithin));
    }
  }
}

void CheckLeaderWorkerSet(Value set) {
  const Value group = set["spec"]["leaderWorkerTemplate"];
  const int size = ReadPodCount(group["size"], 1);
  const Value workers = group["workerTemplate"];
  const Value leader = group["leaderTemplate"] ? group["leaderTemplate"] : workers;
  const bool leader_goes_first =
      set["spec"]["startupPolicy"].text() == "LeaderReady" ||
      AnnotationsOf(set)["leaderworkerset.sigs.k8s.io/exclusive-topology"];
  if (size < 2 || AnnotationsOf(workers)[annotation::kGroup]) return;
  const bool leader_waits = GroupSizeOf(leader, size) > 1;
  const bool workers_wait = GroupSizeOf(workers, size) >= size;
  if (leader_goes_first && (leader_waits || workers_wait)) {
    throw InputError(fmt::format(
        "the workers are made only after their leader, so they could never start with it: give "
        "the leader a leaderTemplate without {0}, and the workerTemplate {0}: \"{1}\"",
        annotation::kWorkers, size - 1));
  }
  const auto is_auto = [](Value it) {
    return AnnotationsOf(it)[annotation::kWorkers].text() == "auto";
  };
  if (is_auto(leader) != is_auto(workers)) {
    throw InputError(
        fmt::format("a group is a leader and its workers: write {}: auto on both templates",
                    annotation::kWorkers));
  }
}

void CheckRayCluster(Value cluster) {
  const Value spec = cluster["spec"];
  int64_t pods = 1;
  int64_t wanted = 0;
  const auto note = [&](Value group) {
    if (!AnnotationsOf(group["template"])[annotation::kGroup])
      wanted = std::max(wanted, GroupSizeOf(group["template"], 1));
  };
  note(spec["headGroupSpec"]);
  for (const Value group : spec["workerGroupSpecs"]) {
    const int replicas =
        std::max(ReadPodCount(group["replicas"], 0), ReadPodCount(group["minReplicas"], 0));
    pods += int64_t{replicas} * ReadPodCount(group["numOfHosts"], 1);
    note(group);
  }
  if (wanted <= pods) return;
  throw InputError(fmt::format(
      "{} is {}, and the RayCluster has {} pods: write one for the head, and replicas times "
      "numOfHosts for each group of workers",
      annotation::kWorkers, wanted, pods));
}

}  // namespace

bool CheckOperatorsObject(Value object) {
  const std::string_view kind = object["kind"].text();
  if (kind == "JobSet") {
    CheckJobSet(object);
  } else if (kind == "LeaderWorkerSet") {
    CheckLeaderWorkerSet(object);
  } else if (kind == "RayCluster") {
    CheckRayCluster(object);
  } else {
    return false;
  }
  return true;
}

}  // namespace orslot
