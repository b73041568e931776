// What a pod's spec says about the pods around it, and about its volumes. Readers throw InputError.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "model/api/volumes.h"
#include "model/pod/pod_rules.h"
#include "model/text/document.h"

namespace orslot {

// So many of a pod's terms, and of its host ports, are read. Each takes a pass over other pods.
inline constexpr size_t kMostPodTerms = 64;

// With those that stand for its host ports and its claims.
LabelDigests ReadPodLabels(Value pod);

// `labels` are its own. The API server has put `matchLabelKeys` into the selectors of a pod that
// `exists`.
PodRules ReadPodRules(Value pod, const std::string& ns, const LabelDigests& labels, bool exists);
// As Pod::anti_affinity.
std::shared_ptr<const PodTerms> ReadAntiAffinity(Value pod, const std::string& ns);

std::vector<VolumeUse> ReadVolumeUses(Value pod);

}  // namespace orslot
