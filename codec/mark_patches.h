// The patches that come before a pod is replaced or evicted, so that its Job counts no failure and
// whoever finds the mark can finish the work.
#pragma once

#include "codec/annotations.h"
#include "codec/stored.h"
#include "model/text/json_patch.h"

namespace orslot {

// Marks the pod and removes its Job's finalizer, in one write that fails if the pod has changed at
// all. Given the `job`, it also takes the pod from a Job that would fail for how it ends.
JsonPatch MarkPatch(Value pod, const Lineage& lineage,
                    std::string_view mark = annotation::kReplacing, Value job = {},
                    RunEnding cause = {});
// One that cannot be read gives an empty Mark.
Mark ReadMark(Value stored);
// Puts back just what that has removed, for a pod that stays or has ended by itself.
JsonPatch ReprievePatch(Value pod, std::string_view mark = annotation::kReplacing);

}  // namespace orslot
