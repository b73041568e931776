// A pod's controller, and what it does when the pod is deleted. Readers throw InputError.

#pragma once

#include <span>
#include <string>
#include <string_view>

#include "model/pod/pod.h"
#include "model/text/document.h"

namespace orslot {

// The owner reference; absent if the pod has no controller.
Value ControllerOf(Value pod);

// Of a workload, or of a reference to one.
ObjectRef RefTo(Value object);
Owner::Kind KindOfOwner(Value object);

// The API's name for the kind, such as "jobs". Empty unless orslot's role may read it.
std::string_view ResourceOfOwner(const ObjectRef& owner);

Owner ReadOwner(Value pod, const std::string& ns);

// Whether deleting the waiting pod would lose nothing.
bool IsReplaceable(Value pod, const Owner& owner);
// Whether its controller is known to make it again after an eviction. `more_kinds` are those of
// `preemptibleOwners`.
bool ComesBack(Value pod, const ObjectRef& controller, std::span<const std::string> more_kinds);

// Whether it is a Deployment that runs old and new pods at once.
bool RollsOut(Value workload);

// Whether deleting it may have its siblings deleted too, as a LeaderWorkerSet does by default,
// and KubeRay with the hosts of one replica.
bool RestartsItsGroup(Value pod);
// A Job that Kubernetes leaves to another controller, which may run it on another cluster.
bool IsManagedElsewhere(Value job);

}  // namespace orslot
