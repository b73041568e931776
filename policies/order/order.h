// Queue orders: in which order a pass tries the waiting workloads, and whether one that does not
// fit holds up the rest. To add one, copy a file here and list it in registry.h and registry.cc.

#pragma once

#include <memory>
#include <optional>

#include "policies/state/cluster_state.h"

namespace orslot {

// The first workload of one class.
struct Contender {
  uint64_t id = 0;  // The caller's.
  QueueKey key;
  std::shared_ptr<const Tenant> tenant;
  bool funded = false;       // It would pay. One that cannot, and yields, is pushed again without.
  bool crowded_out = false;  // Its team's guarantee would have room, but for larger workloads.
};

class QueueOrder {
 public:
  virtual ~QueueOrder() = default;

  // A pass pushes the first that it will try of each namespace, and pops until none is left. Each
  // that it pops is served before the next Pop, and then later ones of its namespace are pushed.
  virtual void Push(Contender contender) = 0;
  virtual std::optional<Contender> Pop() = 0;

  // Whether a workload may start while the `foremost` of the queue, which is ahead of it, waits. If
  // it may not, neither may those behind it.
  virtual bool MayOvertake(const QueueKey& workload, const QueueKey& foremost) const = 0;
};

// By SchedulerConfig::order. Keeps `cluster`. Throws InputError for an unknown name.
std::unique_ptr<QueueOrder> MakeOrder(const ClusterState& cluster);

}  // namespace orslot
