// A pod that has passed a reservation, by declaring that it would have ended in time, is evicted
// once it overruns and nothing else keeps the reservation's holder waiting.

#pragma once

#include <span>

#include "policies/lifecycle/evictions.h"
#include "policies/task.h"

namespace orslot {

class Overruns : CorePart {
 public:
  Overruns(Core& core, Evictions& evictions) : CorePart(core), evictions_(evictions) {}

  // Returns when the next such pod will overrun.
  Task<Time> Review();

 private:
  // `guarantor` is null unless the nodes are reserved within its guarantee.
  Time MakeWay(const QueueKey& holder, std::span<const NodeId> nodes, const TeamPtr& guarantor);
  // Those that may be evicted. Brings `next` forward to when another will be among them.
  std::vector<const Booking*> OverrunningOn(std::span<const NodeId> nodes, const Workload& holder,
                                            Time& next) const;

  Evictions& evictions_;
};

}  // namespace orslot
