// The three kinds of PodGroup: Kubernetes' own, that of scheduler-plugins, and Volcano's.

#include <algorithm>

#include "codec/adapters/registry.h"
#include "codec/fields.h"

namespace orslot {
namespace {

constexpr std::string_view kKubernetes = "podgroups.scheduling.k8s.io";
constexpr std::string_view kCoscheduling = "podgroups.scheduling.x-k8s.io";
constexpr std::string_view kVolcano = "podgroups.scheduling.volcano.sh";

std::optional<FoundGroup> Named(std::string_view collection, const OwnedPod& member, Value name) {
  if (name.text().empty()) return std::nullopt;
  return FoundGroup::Declared(KeyOf(collection, member.ns, name.text()),
                              {collection, {.kind = "PodGroup", .name = name.str()}});
}

// One that gives no count is no gang, and its pods start one by one.
std::optional<Declared> Sized(std::string_view collection, Value group, Value count) {
  return Declared{KeyOf(collection, ReadNamespace(group), ReadName(group)),
                  {{std::max(ReadPodCount(count, 1), 1)}}};
}

}  // namespace

Adapter KubernetesPodGroupAdapter() {
  return {
      kKubernetes,
      {"/apis/scheduling.k8s.io/v1alpha2/podgroups", "/apis/scheduling.k8s.io/v1beta1/podgroups"},
      [](const OwnedPod& member) {
        return Named(kKubernetes, member, member.pod["spec"]["schedulingGroup"]["podGroupName"]);
      },
      [](Value group) {
        return Sized(kKubernetes, group, group["spec"]["schedulingPolicy"]["gang"]["minCount"]);
      }};
}

Adapter CoschedulingAdapter() {
  return {kCoscheduling,
          {"/apis/scheduling.x-k8s.io/v1alpha1/podgroups"},
          [](const OwnedPod& member) {
            return Named(kCoscheduling, member, member.label("scheduling.x-k8s.io/pod-group"));
          },
          [](Value group) { return Sized(kCoscheduling, group, group["spec"]["minMember"]); }};
}

Adapter VolcanoAdapter() {
  return {kVolcano,
          {"/apis/scheduling.volcano.sh/v1beta1/podgroups"},
          [](const OwnedPod& member) {
            return Named(kVolcano, member,
                         AnnotationsOf(member.pod)["scheduling.k8s.io/group-name"]);
          },
          [](Value group) { return Sized(kVolcano, group, group["spec"]["minMember"]); }};
}

}  // namespace orslot
