// The parts of a pod's spec that Kubernetes itself defines. Readers throw InputError.

#pragma once

#include "model/pod/pod.h"
#include "model/text/document.h"

namespace orslot {

// With the container at `target` kept apart. A missing request is its limit, as the API server
// would default it; a running container counts what a resize has not yet taken from it.
Sizing ReadSizing(Value spec, Value status, size_t target);
Constraints ReadConstraints(Value spec);

// As Pending::has_preferences.
bool HasSoftPreferences(Value spec);
// As Pending::claims.
std::vector<std::string> ReadOwnClaims(Value spec, Value status);

}  // namespace orslot
