// What the Scheduler knows, and what it has to say. The parts of lifecycle/ and cycle/ work on it.

#pragma once

#include "policies/queue/queue.h"
#include "policies/state/accounting/ledger.h"
#include "policies/state/bound_pods.h"
#include "policies/state/devices/claims.h"
#include "policies/state/outbox.h"
#include "policies/state/volumes.h"

namespace orslot {

// Each member uses only those above it.
struct Core {
  explicit Core(SchedulerConfig given) : config(std::move(given)) {}

  const SchedulerConfig config;
  Clock clock{config.steps_per_slice};
  Outbox outbox;
  ClusterState cluster{config, clock};
  Ledger ledger{cluster, outbox};
  Claims claims{config};
  Volumes volumes;
  UsageLedger usage{cluster, outbox};
  BoundPods bound{cluster, usage, outbox};
  PreparedRequests requests{cluster};
  Queue queue{cluster};
};

// The base of a class that works on the Core.
class CorePart {
 public:
  explicit CorePart(Core& core) : core_(core) {}

 protected:
  // Workload::NextLineup, with all that bears on the choice of a shape. Requires that it is queued.
  Lineup LineupOf(const Workload& workload) const {
    Lineup lineup = workload.NextLineup(cluster_.graph());
    SearchQuery& query = lineup.request.roles[0].query;
    const QueuedPod& first = workload.first();
    query.guess = bound_.GuessFor(first.requirements(), first.pending().run_time_key);
    query.others_like_it = queue_.classes().OthersLike(workload);
    return lineup;
  }

  Core& core_;
  const SchedulerConfig& config_ = core_.config;
  Clock& clock_ = core_.clock;
  Outbox& outbox_ = core_.outbox;
  ClusterState& cluster_ = core_.cluster;
  Claims& claims_ = core_.claims;
  Volumes& volumes_ = core_.volumes;
  BoundPods& bound_ = core_.bound;
  PreparedRequests& requests_ = core_.requests;
  Queue& queue_ = core_.queue;
};

}  // namespace orslot
