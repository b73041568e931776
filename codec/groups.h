// Which group a pod is in, and whether its workload could ever make that group. All throw
// InputError.

#pragma once

#include "codec/adapters/adapter.h"
#include "model/request/request.h"

namespace orslot {

// As the fields of Pending.
struct Grouping {
  GroupSpec spec;
  GroupSource source;
  int alike = 1;
};

// `request` may be null for a pod that is known not to choose its size.
Grouping ReadGrouping(const OwnedPod& member, const Request* request);

// Whether it names a PodGroup.
bool HasPodGroup(Value pod);
// That one, or nothing.
GroupSource ReadPodGroup(const OwnedPod& member);

// For a pod that is being created, whose request chooses its size.
void CheckOwnerCanBeResized(const OwnedPod& member);
[[noreturn]] void RefuseToResize(std::string_view why);

// Refuses a Job, CronJob, Deployment, ReplicaSet or StatefulSet that never has its group's pods at
// once, and tells `pending` what only the workload knows. `replicas` stands in for its own.
void FitToWorkload(Value workload, std::optional<int> replicas, Pending& pending);

}  // namespace orslot
