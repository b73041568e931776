// All that moves a pod from state to state, put together. Each part uses only those before it.

#pragma once

#include "policies/lifecycle/devices.h"
#include "policies/lifecycle/pending_preemptions.h"
#include "policies/lifecycle/timeouts.h"

namespace orslot {

struct Lifecycle {
  Lifecycle(ClusterState& cluster, PreparedRequests& requests, Claims& claims, BoundPods& bound,
            Queue& queue, Outbox& outbox)
      : replacement(cluster, queue, outbox),
        tickets(cluster, queue, replacement, outbox),
        evictions(cluster, bound, queue, tickets, outbox),
        recovery(cluster, bound, queue, evictions, outbox),
        coscheduler(cluster, queue, tickets, recovery, outbox),
        relocation(cluster, queue, tickets),
        preemptions(cluster, bound, queue, tickets, evictions, coscheduler, relocation),
        rejections(cluster, queue, tickets, outbox),
        timeouts(cluster, queue, tickets, coscheduler, replacement, rejections, outbox),
        reconciler(cluster, queue, tickets, coscheduler, replacement, relocation, rejections,
                   outbox),
        observer(cluster, requests, claims, bound, queue, tickets, evictions, recovery, replacement,
                 relocation, reconciler, outbox),
        devices(cluster, claims, bound, queue, tickets, replacement, relocation, observer, outbox) {
  }
  Lifecycle(const Lifecycle&) = delete;
  Lifecycle& operator=(const Lifecycle&) = delete;

  Replacement replacement;
  Tickets tickets;
  Evictions evictions;
  Recovery recovery;
  Coscheduler coscheduler;
  Relocation relocation;
  PendingPreemptions preemptions;
  SchedulerRejections rejections;
  Timeouts timeouts;
  Reconciler reconciler;
  Observer observer;
  Devices devices;
};

}  // namespace orslot
