#include "codec/workload_kinds.h"

#include <algorithm>
#include <array>

#include "model/text/letter_case.h"

namespace orslot {
namespace {

constexpr std::array kKinds = {
    WorkloadKind{"Pod", "v1", "po"},
    WorkloadKind{"Job", "batch/v1"},
    WorkloadKind{"Deployment", "apps/v1", "deploy"},
    WorkloadKind{"ReplicaSet", "apps/v1", "rs"},
    WorkloadKind{"StatefulSet", "apps/v1", "sts"},
    WorkloadKind{"JobSet", "jobset.x-k8s.io/v1alpha2"},
    WorkloadKind{"LeaderWorkerSet", "leaderworkerset.x-k8s.io/v1", "lws"},
    WorkloadKind{"MPIJob", "kubeflow.org/v2beta1"},
    WorkloadKind{"PyTorchJob", "kubeflow.org/v1"},
    WorkloadKind{"RayCluster", "ray.io/v1"},
    WorkloadKind{"PodGroup", "", "pg"},
    WorkloadKind{"Group"},
};

}  // namespace

const WorkloadKind* KindNamed(std::string_view typed) {
  const std::string word = ToLower(typed.substr(0, typed.find('.')));
  const auto* const found = std::ranges::find_if(kKinds, [&](const WorkloadKind& kind) {
    return word == ToLower(kind.name) || word == ToLower(kind.name) + 's' ||
           (!word.empty() && word == kind.short_name);
  });
  return found != kKinds.end() ? found : nullptr;
}

std::string SpellKind(std::string_view typed) {
  const WorkloadKind* const known = KindNamed(typed);
  return std::string(known != nullptr ? known->name : typed.substr(0, typed.find('.')));
}

}  // namespace orslot
