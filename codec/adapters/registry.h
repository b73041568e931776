// The adapters, a file for each controller. Callers use adapter.h.

#pragma once

#include "codec/adapters/adapter.h"

namespace orslot {

Adapter JobAdapter();
Adapter JobSetAdapter();
Adapter LeaderWorkerSetAdapter();
Adapter MpiJobAdapter();
Adapter RayClusterAdapter();
Adapter ReplicaSetAdapter();
Adapter StatefulSetAdapter();

Adapter CoschedulingAdapter();
Adapter KubernetesPodGroupAdapter();
Adapter VolcanoAdapter();

// A count in a spec, of which a group can use no more than kMaxWorkers.
int ReadPodCount(Value count, int unset);

// An index or a count in a label. 0 if it is missing or is no such number.
int ReadOrdinal(Value label);

std::string KeyOf(std::string_view collection, std::string_view ns, std::string_view name);

// Whether the controller makes no more pods: it is suspended, has ended, or is being deleted.
bool HasStopped(Value controller);

// How many pods a Job with this spec runs at once.
int PodsOfJob(Value spec);
int PodsOfRayCluster(Value spec);

// By the name of each entry. Those of a later stage are made only once earlier ones have started.
std::map<std::string_view, int> StagesOfJobSet(Value spec);

// Whether the pods of this template ask for orslot, so that their controller is worth keeping.
bool HasRequest(Value pod_template);

}  // namespace orslot
