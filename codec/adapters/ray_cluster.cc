// A RayCluster's group is its head and its workers. KubeRay does not resize the PodGroup that it
// has made when they are scaled.

#include <algorithm>

#include "codec/adapters/registry.h"
#include "codec/fields.h"

namespace orslot {
namespace {

constexpr std::string_view kRayClusters = "rayclusters.ray.io";

int PodsOf(Value spec, bool at_least) {
  int64_t pods = 1;
  for (const Value group : spec["workerGroupSpecs"]) {
    if (group["suspend"].text() == "true") continue;
    const int wanted = std::min(ReadPodCount(group["replicas"], 0),
                                ReadPodCount(group["maxReplicas"], kMaxWorkers));
    const int replicas = std::max(at_least ? 0 : wanted, ReadPodCount(group["minReplicas"], 0));
    pods += int64_t{replicas} * ReadPodCount(group["numOfHosts"], 1);
  }
  return static_cast<int>(std::min<int64_t>(pods, kMaxWorkers));
}

std::optional<FoundGroup> FindRayCluster(const OwnedPod& member) {
  const ObjectRef& owner = member.controller;
  if (owner.kind != "RayCluster" || owner.api_version != "ray.io/v1") return std::nullopt;
  FoundGroup found = FoundGroup::Declared(KeyOfOwner(member.owner.uid), {kRayClusters, owner});
  found.pod_groups = {owner.name, "ray-" + owner.name + "-pg"};
  return found;
}

// Ray's autoscaler runs in the head, so the head must not wait for the workers that it has added.
std::optional<Declared> ReadRayCluster(Value cluster) {
  const Value spec = cluster["spec"];
  return Declared{KeyOfOwner(ReadNamespace(cluster) + "/" + cluster["metadata"]["uid"].str()),
                  {.stages = {PodsOf(spec, spec["enableInTreeAutoscaling"].text() == "true")},
                   .replicas = HasStopped(cluster) ? 0 : 1,
                   .most = PodsOfRayCluster(spec)}};
}

}  // namespace

int PodsOfRayCluster(Value spec) { return PodsOf(spec, /*at_least=*/false); }

Adapter RayClusterAdapter() {
  return {kRayClusters, {"/apis/ray.io/v1/rayclusters"}, FindRayCluster, ReadRayCluster};
}

}  // namespace orslot
