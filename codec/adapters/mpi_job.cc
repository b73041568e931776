// An MPIJob's group is its workers and its launcher. The operator's PodGroup counts the launcher
// even where that is made only once the workers run.

#include <algorithm>

#include "codec/adapters/registry.h"
#include "codec/fields.h"

namespace orslot {
namespace {

constexpr std::string_view kMpiJobs = "mpijobs.kubeflow.org";

std::optional<FoundGroup> FindMpiJob(const OwnedPod& member) {
  if (member.label("training.kubeflow.org/operator-name").text() != "mpi-operator")
    return std::nullopt;
  const std::string name = member.label("training.kubeflow.org/job-name").str();
  FoundGroup found = FoundGroup::Declared(KeyOf(kMpiJobs, member.ns, name),
                                          {kMpiJobs, {.kind = "MPIJob", .name = name}});
  found.pod_groups = {name};
  return found;
}

std::optional<Declared> ReadMpiJob(Value job) {
  const Value spec = job["spec"];
  const Value policy = spec["runPolicy"];
  const bool launcher_waits = spec["launcherCreationPolicy"].text() == "WaitForWorkersReady";
  const int at_once =
      ReadPodCount(spec["mpiReplicaSpecs"]["Worker"]["replicas"], 0) + (launcher_waits ? 0 : 1);
  const int needed = ReadPodCount(policy["schedulingPolicy"]["minAvailable"], kMaxWorkers);
  return Declared{KeyOf(kMpiJobs, ReadNamespace(job), ReadName(job)),
                  {.stages = {std::max(std::min(at_once, needed), 1)},
                   .replicas = HasStopped(job) || policy["suspend"].text() == "true" ? 0 : 1}};
}

}  // namespace

Adapter MpiJobAdapter() {
  return {kMpiJobs, {"/apis/kubeflow.org/v2beta1/mpijobs"}, FindMpiJob, ReadMpiJob};
}

}  // namespace orslot
