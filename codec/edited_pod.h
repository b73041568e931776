// A waiting pod whose request an administrator has edited. Its container still has a shape of the
// old request, and only some of that can change. Replacing it is no way out: its successor would
// come from the template, without the edit.

#pragma once

#include "codec/stored.h"
#include "model/text/document.h"

namespace orslot {

// Whether `state` was written for another request than that of `requirements`, which is as read
// from the pod's spec.
bool WasEdited(const State& state, const PodRequirements& requirements);

// Takes the old shape out of `requirements`, and gives `state` the form of the new request that is
// nearest to what `container` has. Throws InputError if it can reach none.
void FollowEdit(Value container, bool gated, State& state, PodRequirements& requirements);

}  // namespace orslot
