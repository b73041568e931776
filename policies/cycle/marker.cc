#include "policies/cycle/marker.h"

#include <vector>

namespace orslot {

void Marker::Run() {
  if (!walk_) {
    walked_version_ = queue_.directives().version();
    walk_.emplace(Walk());
  }
  if (!walk_->Run(StepBudget(clock_))) walk_.reset();
}

Task<> Marker::Walk() {
  for (Workload::Id id; const Workload* workload = queue_.WorkloadAfter(id);) {
    id = workload->id();
    std::vector<PodSerial> members;
    for (const QueuedPod* member : workload->members()) members.push_back(member->serial());
    for (const PodSerial serial : members) {
      QueuedPod* const pod = queue_.Find(serial);
      const bool changed = pod != nullptr && queue_.Remark(*pod);
      if (changed) reconciler_.Reconcile(*pod);
      clock_.CountSteps(changed ? kStepsPerPod : kStepsPerGlance);
      co_yield kPause;
    }
  }
  co_return Done();
}

}  // namespace orslot
