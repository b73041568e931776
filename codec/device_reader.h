// Reads the objects of resource.k8s.io/v1. Readers throw InputError.

#pragma once

#include <array>
#include <string_view>

#include "model/api/devices.h"
#include "model/text/document.h"

namespace orslot {

DeviceClass ReadDeviceClass(Value object);
ResourceSlice ReadResourceSlice(Value object);
DeviceTaintRule ReadDeviceTaintRule(Value object);
// A cluster serves DeviceTaintRules at one of these, or at none.
inline constexpr auto kDeviceTaintRulePaths = std::to_array<std::string_view>(
    {"/apis/resource.k8s.io/v1/devicetaintrules", "/apis/resource.k8s.io/v1beta2/devicetaintrules",
     "/apis/resource.k8s.io/v1alpha3/devicetaintrules"});
ResourceClaim ReadResourceClaim(Value object);

}  // namespace orslot
