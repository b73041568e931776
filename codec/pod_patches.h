// The patches that give a pod its shape. Each touches only the paths that we own, so that fields we
// have never heard of are kept.

#pragma once

#include <string_view>

#include "codec/annotations.h"
#include "model/pod/pod.h"
#include "model/text/json_patch.h"

namespace orslot {

// `read` is what a PodReader made of `pod`.

// For a pod that is being created. Without the gate it has a ticket, unless this is a dry run.
JsonPatch AdmissionPatch(Value pod, const Pod& read, const AdmissionRecord& record,
                         std::string_view scheduler_name, bool gated, bool ticket);
// For a pod that is being created and is not ours: a copy must not carry our word.
JsonPatch StripPatch(Value pod);

// The two steps that let a gated pod go in `applied`. The first, for the resize subresource, is
// empty if the container has the resources already.
JsonPatch ResizePatch(Value pod, const Pod& read, const AppliedShape& applied);
JsonPatch UngatePatch(Value pod, const Pod& read, const AppliedShape& applied, bool ticket);

}  // namespace orslot
