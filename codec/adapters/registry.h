// The adapters, a file for each controller. Callers use adapter.h.

#pragma once

#include "codec/adapters/adapter.h"

namespace orslot {

Adapter JobAdapter();
Adapter JobSetAdapter();
Adapter LeaderWorkerSetAdapter();
Adapter ReplicaSetAdapter();
Adapter StatefulSetAdapter();

Adapter CoschedulingAdapter();
Adapter KubernetesPodGroupAdapter();
Adapter VolcanoAdapter();

// A count in a spec, of which a group can use no more than kMaxWorkers.
int ReadPodCount(Value count, int unset);

// How many pods a Job with this spec runs at once.
int PodsOfJob(Value spec);

// Whether the pods of this template ask for orslot, so that their controller is worth keeping.
bool HasRequest(Value pod_template);

}  // namespace orslot
