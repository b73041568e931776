// Puts a Snapshot into a new Scheduler.

#pragma once

#include "policies/snapshot.h"
#include "policies/state/accounting/ledger.h"
#include "policies/verbs/context.h"

namespace orslot {

// Before the Scheduler is started.
void ResumeObjects(const Snapshot& snapshot, const VerbContext& context, Ledger& ledger);
// Once its meters run, and before it decides anything.
void ResumeMemory(const Snapshot& snapshot, const VerbContext& context, BoundPods& bound);

}  // namespace orslot
