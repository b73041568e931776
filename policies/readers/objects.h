// Readers of the Kubernetes objects other than pods. They throw InputError.

#pragma once

#include <string>
#include <vector>

#include "model/document.h"
#include "model/json.h"
#include "model/node.h"
#include "policies/balances/allocation.h"
#include "policies/limits.h"

namespace orslot {

// A bad label or annotation of ours is left out and noted in NodeSpec::problems: the node still
// serves with what Kubernetes says of it.
NodeSpec ReadNode(Value node, const std::string& gpu_resource);
// The sockets of a NodeResourceTopology.
std::vector<Resources> ReadTopology(Value topology);

bool IsManaged(Value ns);
Quota ReadQuota(Value quota);
LimitRange ReadLimitRange(Value range);

Allocation ReadAllocation(Value allocation);
JsonObject ToJson(const AllocationStatus& status);

}  // namespace orslot
