#include "codec/adapters/registry.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "codec/annotations.h"
#include "codec/fields.h"
#include "codec/pod_reader.h"

namespace orslot {

std::span<const Adapter> PodGroupAdapters() {
  static const std::vector kAdapters = {KubernetesPodGroupAdapter(), CoschedulingAdapter(),
                                        VolcanoAdapter()};
  return kAdapters;
}

// Operators come first, since they own pods through Jobs and StatefulSets.
std::span<const Adapter> ControllerAdapters() {
  static const std::vector kAdapters = {
      JobSetAdapter(), LeaderWorkerSetAdapter(), MpiJobAdapter(),    RayClusterAdapter(),
      JobAdapter(),    StatefulSetAdapter(),     ReplicaSetAdapter()};
  return kAdapters;
}

const Adapter* AdapterFor(std::string_view collection) {
  for (const std::span<const Adapter> adapters : {PodGroupAdapters(), ControllerAdapters()}) {
    const auto found = std::ranges::find(adapters, collection, &Adapter::collection);
    if (found != adapters.end()) return &*found;
  }
  return nullptr;
}

int ReadPodCount(Value count, int unset) {
  if (!count) return unset;
  return static_cast<int>(std::min<int64_t>(count.AsInteger(0, INT32_MAX), kMaxWorkers));
}

int ReadOrdinal(Value label) {
  return static_cast<int>(
      std::clamp<int64_t>(ToDecimal(label.str()).value_or(0), 0, INT32_MAX - 1));
}

std::string KeyOf(std::string_view collection, std::string_view ns, std::string_view name) {
  return fmt::format("{}/{}/{}", collection, ns, name);
}

bool HasStopped(Value controller) {
  constexpr std::array kEnds = {"Complete",  "Completed", "SuccessCriteriaMet",
                                "Succeeded", "Failed",    "FailureTarget"};
  const auto holds = [&](const char* type) {
    return FindEntry(controller["status"]["conditions"], "type", type)["status"].text() == "True";
  };
  return controller["metadata"]["deletionTimestamp"] ||
         controller["spec"]["suspend"].text() == "true" || std::ranges::any_of(kEnds, holds);
}

bool HasRequest(Value pod_template) {
  const Value annotations = AnnotationsOf(pod_template);
  return annotations[annotation::kWorkers] || annotations[annotation::kProfile] ||
         HasShapes(pod_template);
}

}  // namespace orslot
