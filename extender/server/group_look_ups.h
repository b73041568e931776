// What the webhook must ask the API server about a group. Each throws InputError if it cannot tell.

#pragma once

#include <string>

#include "extender/kube/api.h"
#include "model/text/document.h"

namespace orslot {

// For a new worker of a LeaderWorkerSet. Also throws if its leader has gone, since the workers'
// StatefulSet outlives that for a moment.
int64_t IncarnationOfLeader(KubeApi& api, const CallOptions& options, Value worker,
                            const std::string& ns);

// The size with which the pods of this Job, Deployment or StatefulSet run; 0 if none does.
int RunningSizeOf(KubeApi& api, const CallOptions& options, Value workload, const std::string& ns);

}  // namespace orslot
