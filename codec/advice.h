// Warnings for `kubectl apply` that follow from an object alone: it is accepted, and will not do
// what its author probably means.

#pragma once

#include <optional>
#include <string>
#include <vector>

#include "model/pod/pod.h"
#include "model/text/document.h"

namespace orslot {

// For any workload, whether or not its pods are ours.
std::optional<std::string> WarnOfMisplacedAnnotations(Value workload);

// For a pod or a workload of ours. `pod` is what a PodReader made of it.
std::vector<std::string> AdviseOn(Value object, const Pod& pod);

}  // namespace orslot
