// Carries new Holds and Bumps to the pods that wait already. One may name any number of pods, so it
// walks the queue, a slice at a time.

#pragma once

#include <optional>
#include "policies/lifecycle/reconciler.h"
#include "policies/queue/queue.h"
#include "policies/task.h"

namespace orslot {

class Marker {
 public:
  Marker(const ClusterState& cluster, Queue& queue, Reconciler& reconciler)
      : cluster_(cluster), queue_(queue), reconciler_(reconciler) {}

  bool due() const { return walk_ || walked_version_ != queue_.directives().version(); }
  // A slice of the walk. Requires due().
  void Run();

 private:
  Task<Done> Walk();

  const ClusterState& cluster_;
  Queue& queue_;
  Reconciler& reconciler_;
  uint64_t walked_version_ = 0;
  std::optional<Task<Done>> walk_;
};

}  // namespace orslot
