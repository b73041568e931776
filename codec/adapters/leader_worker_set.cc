#include "codec/adapters/leader_worker_set.h"

#include <fmt/format.h>

#include "codec/adapters/registry.h"
#include "codec/annotations.h"
#include "codec/fields.h"
#include "codec/stored.h"

namespace orslot {
namespace {

constexpr std::string_view kSets = "leaderworkersets.leaderworkerset.x-k8s.io";
constexpr std::string_view kSize = "leaderworkerset.sigs.k8s.io/size";
constexpr std::string_view kWorkerIndex = "leaderworkerset.sigs.k8s.io/worker-index";

std::optional<FoundGroup> FindLeaderWorkerSet(const OwnedPod& member) {
  const Value annotations = AnnotationsOf(member.pod);
  const Value size = annotations[kSize];
  if (!size) return std::nullopt;
  if (annotations["leaderworkerset.sigs.k8s.io/exclusive-topology"] &&
      annotations[annotation::kWorkers].text() == "auto") {
    size.Fail(
        "with exclusive placement the workers are made only once their leader is bound, so they "
        "could never start together");
  }
  const std::string name = member.label("leaderworkerset.sigs.k8s.io/name").str();
  const int replica = ReadOrdinal(member.label("leaderworkerset.sigs.k8s.io/group-index"));
  FoundGroup found{
      {.key = fmt::format("{}{}{}", KeyOf(kSets, member.ns, name), GroupSpec::kMark, replica),
       .workers = static_cast<int>(size.AsInteger(1, kMaxWorkers)),
       .replica = replica,
       .incarnation = StoredIncarnationOf(member.pod)},
      {kSets, {.kind = "LeaderWorkerSet", .name = name}}};
  if (ReadOrdinal(member.label(kWorkerIndex)) > 0) found.key_of_owner = found.spec.key + "/workers";
  return found;
}

// Its pods say how many they are.
std::optional<Declared> ReadLeaderWorkerSet(Value set) {
  return Declared{KeyOf(kSets, ReadNamespace(set), ReadName(set)),
                  {.replicas = HasStopped(set) ? 0 : ReadPodCount(set["spec"]["replicas"], 1)}};
}

}  // namespace

LeaderOrWorker WhichOfLeaderAndWorker(Value pod) {
  const Value annotations = AnnotationsOf(pod);
  if (!annotations[kSize] || annotations[annotation::kWorkers].text() != "auto")
    return LeaderOrWorker::kNeither;
  return pod["metadata"]["labels"][kWorkerIndex].text() == "0" ? LeaderOrWorker::kLeader
                                                               : LeaderOrWorker::kWorker;
}

int64_t StoredIncarnationOf(Value pod) {
  try {
    const Value state = AnnotationsOf(pod)[annotation::kState];
    return state ? DecodeState(state.text()).record.incarnation : 0;
  } catch (const InputError&) {
    return 0;  // PodReader says what is wrong with it.
  }
}

Adapter LeaderWorkerSetAdapter() {
  return {kSets,
          {"/apis/leaderworkerset.x-k8s.io/v1/leaderworkersets"},
          FindLeaderWorkerSet,
          ReadLeaderWorkerSet};
}

}  // namespace orslot
