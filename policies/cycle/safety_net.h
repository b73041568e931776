// Now and then tries every unschedulable class in full, in case its refusal failed to name the
// event that has undone it. It should find nothing, and says so if it does.

#pragma once

#include "policies/cycle/allocator.h"

namespace orslot {

class SafetyNet {
 public:
  SafetyNet(ClusterState& cluster, Queue& queue, const Allocator& allocator, Outbox& outbox)
      : cluster_(cluster), queue_(queue), allocator_(allocator), outbox_(outbox) {}

  // A slice of a sweep, if one is due. Requires that no pass is.
  void Run();
  Time next_run() const { return sweep_ ? cluster_.now() : next_sweep_; }

 private:
  Task<Done> Sweep();

  ClusterState& cluster_;
  Queue& queue_;
  const Allocator& allocator_;
  Outbox& outbox_;
  Time next_sweep_ = kNever;
  std::optional<Task<Done>> sweep_;
};

}  // namespace orslot
