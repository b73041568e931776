// What pods and PodDisruptionBudgets say about eviction. Readers throw InputError.

#pragma once

#include <optional>

#include "model/pod/pod.h"
#include "model/text/document.h"

namespace orslot {

std::optional<Duration> ReadCheckpoint(Value annotations);
bool IsPreemptible(Value annotations, const Owner& owner);
bool AsksToMove(Value annotations, const Owner& owner);

// Of a bound pod, as far as `read` has been read. An annotation that cannot be used is taken to say
// what protects the pod most.
Disruption ReadDisruption(Value pod, const Pod& read, const Owner& owner);

DisruptionBudget ReadDisruptionBudget(Value budget);

}  // namespace orslot
