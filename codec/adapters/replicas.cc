// The group of a StatefulSet, or of a Deployment's ReplicaSet, is its replicas.

#include <algorithm>

#include "codec/adapters/registry.h"
#include "codec/fields.h"

namespace orslot {
namespace {

constexpr std::string_view kStatefulSets = "statefulsets.apps";
constexpr std::string_view kReplicaSets = "replicasets.apps";

std::optional<FoundGroup> FindReplicas(const OwnedPod& member) {
  if (member.owner.kind != Owner::Kind::kReplicated) return std::nullopt;
  const bool stateful = member.controller.kind == "StatefulSet";
  return FoundGroup::Declared(KeyOfOwner(member.owner.uid),
                              {stateful ? kStatefulSets : kReplicaSets, member.controller});
}

std::optional<Declared> ReadReplicas(Value set) {
  if (!HasRequest(set["spec"]["template"])) return std::nullopt;
  const int pods = ReadPodCount(set["spec"]["replicas"], 1);
  return Declared{
      KeyOfOwner(ReadNamespace(set) + "/" + set["metadata"]["uid"].str()),
      {.stages = {std::max(pods, 1)}, .replicas = pods > 0 && !HasStopped(set) ? 1 : 0}};
}

}  // namespace

Adapter StatefulSetAdapter() {
  return {kStatefulSets, {"/apis/apps/v1/statefulsets"}, FindReplicas, ReadReplicas};
}

Adapter ReplicaSetAdapter() {
  return {kReplicaSets, {"/apis/apps/v1/replicasets"}, FindReplicas, ReadReplicas};
}

}  // namespace orslot
