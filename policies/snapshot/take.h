// Copies a Snapshot out of the Scheduler. The cluster moves on between the slices, so the copy may
// miss a pod. The next one will have it.

#pragma once

#include "policies/snapshot.h"
#include "policies/task.h"
#include "policies/verbs/context.h"

namespace orslot {

Task<Snapshot> TakeSnapshot(const VerbContext& context);

}  // namespace orslot
