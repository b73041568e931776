// Copies a Snapshot out of the Scheduler. The cluster moves on between the slices, so the copy may
// miss a pod. The next one will have it.

#pragma once

#include "policies/snapshot.h"
#include "policies/task.h"
#include "policies/verbs/context.h"

namespace orslot {

// These bound the start estimator's memory and time.
// Beyond the bound pods that end first, the rest only hold their room.
inline constexpr size_t kMostRunningInSnapshot = 20'000;
// Each namespace has an equal part of these for its foremost workloads.
inline constexpr size_t kMostWaitingInSnapshot = 5'000;

Task<Snapshot> TakeSnapshot(const VerbContext& context);

}  // namespace orslot
