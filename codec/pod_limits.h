// Limits on a pod's own lists. Each is judged against every node or shape while other tenants wait,
// and the API server allows megabytes. docs/requests.md states them.

#pragma once

#include "model/api/constraints.h"
#include "model/text/document.h"

namespace orslot {

// Both throw an InputError that names the list, its length and the limit.
void CheckLimits(const Constraints& own);
// For a new pod: the lists that would take long even to read.
void CheckLimitsUnread(Value spec);

}  // namespace orslot
