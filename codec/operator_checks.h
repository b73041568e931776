// An operator may make some pods only once others run. A group of both would wait for ever, and
// the pods alone do not show that.

#pragma once

#include "model/text/document.h"

namespace orslot {

// Returns false unless it is a JobSet, a LeaderWorkerSet or a RayCluster. Throws InputError, with
// what to write instead, if it has a group that could never be whole.
bool CheckOperatorsObject(Value object);

}  // namespace orslot
