// Carries new Holds and Bumps to the pods that wait already. One may name any number of pods, so it
// walks the queue, a slice at a time.

#pragma once

#include <optional>
#include "policies/lifecycle/reconciler.h"
#include "policies/task.h"

namespace orslot {

class Marker : CorePart {
 public:
  Marker(Core& core, Reconciler& reconciler) : CorePart(core), reconciler_(reconciler) {}

  bool due() const { return walk_ || walked_version_ != queue_.directives().version(); }
  // A slice of the walk. Requires due().
  void Run();

 private:
  Task<> Walk();

  Reconciler& reconciler_;
  uint64_t walked_version_ = 0;
  std::optional<Task<>> walk_;
};

}  // namespace orslot
