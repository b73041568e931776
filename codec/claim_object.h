// The ResourceClaim through which a pod gets its shape's devices.

#pragma once

#include <span>
#include <string>

#include "model/api/devices.h"
#include "model/pod/pod.h"
#include "model/text/json.h"

namespace orslot {

// Tells whether a claim that exists asks for these. It is stored in the annotation
// orslot.io/devices.
std::string DigestOf(std::span<const DeviceRequest> devices);
// Owned by the pod, so that it goes with it. With no `devices`, it is allocated nothing.
JsonObject ClaimObject(const PodRef& pod, const std::string& name,
                       std::span<const DeviceRequest> devices);

// For action::Guard: the claim, and then the allocation in its status.
JsonObject GuardObject(const std::string& device_class);
JsonObject GuardAllocation(std::string_view device);

}  // namespace orslot
