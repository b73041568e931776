// Each leader of a LeaderWorkerSet is a group with its workers. Their pods say how many they are.

#include "codec/adapters/registry.h"
#include "codec/fields.h"

namespace orslot {
namespace {

std::optional<FoundGroup> FindLeaderWorkerSet(const OwnedPod& member) {
  const Value annotations = AnnotationsOf(member.pod);
  const Value size = annotations["leaderworkerset.sigs.k8s.io/size"];
  if (!size) return std::nullopt;
  if (annotations["leaderworkerset.sigs.k8s.io/exclusive-topology"]) {
    size.Fail(
        "with exclusive placement the workers are made only once their leader is bound, so they "
        "could never start together");
  }
  return FoundGroup{"leaderworkerset/" + member.ns + "/" +
                        member.label("leaderworkerset.sigs.k8s.io/group-key").str(),
                    {},
                    static_cast<int>(size.AsInteger(1, kMaxWorkers))};
}

}  // namespace

Adapter LeaderWorkerSetAdapter() { return {.find = FindLeaderWorkerSet}; }

}  // namespace orslot
