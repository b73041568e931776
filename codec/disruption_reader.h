// What pods and PodDisruptionBudgets say about eviction. Readers throw InputError.

#pragma once

#include <optional>

#include "codec/adapters/adapter.h"
#include "model/pod/pod.h"
#include "model/text/document.h"
#include "policies/config.h"

namespace orslot {

std::optional<Duration> ReadCheckpoint(Value annotations);
// As the fields of Disruption.
struct Evictability {
  bool preemptible = false;
  bool returns = false;
};
Evictability ReadEvictability(const OwnedPod& owned, const PodOptions& options);
Duration ReadGrace(Value pod);
Health ReadHealth(Value pod);
bool AsksToMove(Value annotations, const Owner& owner);

// Of a bound pod, as far as `read` has been read. An annotation that cannot be used is taken to say
// what protects the pod most.
Disruption ReadDisruption(const OwnedPod& owned, const Pod& read, const PodOptions& options);

DisruptionBudget ReadDisruptionBudget(Value budget);

// Pod::ending. Requires the phase, `deleting` and the deadline in `read`.
std::shared_ptr<const RunEnding> ReadEnding(Value pod, const Pod& read);

}  // namespace orslot
