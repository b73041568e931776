#include "policies/cycle/marker.h"

#include <vector>

namespace orslot {

Task<Time> Marker::Walk() {
  for (Workload::Id id; const Workload* workload = queue_.WorkloadAfter(id);) {
    id = workload->id();
    std::vector<PodSerial> members;
    for (const QueuedPod* member : workload->members()) members.push_back(member->serial());
    for (const PodSerial serial : members) {
      QueuedPod* pod = queue_.Find(serial);
      const bool is_outdated = pod != nullptr && pod->exists() && pod->prepared().outdated();
      if (is_outdated) observer_.LookAgain(*pod);
      pod = queue_.Find(serial);
      const bool changed = pod != nullptr && queue_.Remark(*pod);
      if (changed) reconciler_.Reconcile(*pod);
      clock_.CountSteps(changed || is_outdated ? kStepsPerPod : kStepsPerGlance);
      co_yield kPause;
    }
  }
  co_return kNever;
}

}  // namespace orslot
