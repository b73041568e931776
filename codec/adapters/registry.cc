#include "codec/adapters/registry.h"

#include <algorithm>

#include "codec/annotations.h"
#include "codec/fields.h"
#include "codec/pod_reader.h"

namespace orslot {

std::span<const Adapter> PodGroupAdapters() {
  static const std::vector kAdapters = {KubernetesPodGroupAdapter(), CoschedulingAdapter(),
                                        VolcanoAdapter()};
  return kAdapters;
}

// A JobSet and a LeaderWorkerSet own their pods through Jobs and StatefulSets.
std::span<const Adapter> ControllerAdapters() {
  static const std::vector kAdapters = {JobSetAdapter(), LeaderWorkerSetAdapter(), JobAdapter(),
                                        StatefulSetAdapter(), ReplicaSetAdapter()};
  return kAdapters;
}

const Adapter* AdapterFor(std::string_view collection) {
  for (const std::span<const Adapter> adapters : {PodGroupAdapters(), ControllerAdapters()}) {
    const auto found = std::ranges::find(adapters, collection, &Adapter::collection);
    if (found != adapters.end() && found->read != nullptr) return &*found;
  }
  return nullptr;
}

int ReadPodCount(Value count, int unset) {
  if (!count) return unset;
  return static_cast<int>(std::min<int64_t>(count.AsInteger(0, INT32_MAX), kMaxWorkers));
}

bool HasRequest(Value pod_template) {
  const Value annotations = AnnotationsOf(pod_template);
  return annotations[annotation::kWorkers] || annotations[annotation::kProfile] ||
         HasShapes(pod_template);
}

}  // namespace orslot
