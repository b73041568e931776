// Now and then tries every unschedulable class in full, in case its refusal failed to name the
// event that has undone it. It should find nothing, and says so if it does.

#pragma once

#include "policies/cycle/allocator.h"

namespace orslot {

class SafetyNet : CorePart {
 public:
  SafetyNet(Core& core, const Allocator& allocator) : CorePart(core), allocator_(allocator) {}

  // A slice of a sweep, if one is due. Requires that no pass is.
  void Run();
  Time next_run() const { return sweep_ ? clock_.now() : next_sweep_; }

 private:
  Task<> Sweep();

  const Allocator& allocator_;
  Time next_sweep_ = kNever;
  std::optional<Task<>> sweep_;
};

}  // namespace orslot
