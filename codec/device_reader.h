// Reads the objects of resource.k8s.io/v1. Readers throw InputError.

#pragma once

#include "model/api/devices.h"
#include "model/text/document.h"

namespace orslot {

DeviceClass ReadDeviceClass(Value object);
ResourceSlice ReadResourceSlice(Value object);
ResourceClaim ReadResourceClaim(Value object);

}  // namespace orslot
