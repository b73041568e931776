// Reads a namespace and the limits in it. Readers throw InputError.

#pragma once

#include "model/api/quota.h"
#include "model/text/document.h"

namespace orslot {

bool IsManaged(Value ns);
Quota ReadQuota(Value quota);
LimitRange ReadLimitRange(Value range);

}  // namespace orslot
