// When the waiting pods will start if no more arrive. The queue is run forward by a Scheduler of
// its own, so all that the real one would weigh counts: what is ahead, `after`, balances, groups,
// reservations and reclaim.

#pragma once

#include <functional>
#include <string>
#include <vector>
#include "policies/config.h"
#include "policies/snapshot.h"
#include "policies/views.h"

namespace orslot {

struct StartEstimates {
  struct Start {
    PodRef pod;
    ExpectedStart expected;
  };

  std::vector<Start> starts;  // Of each of the Snapshot's waiting pods.
  Time holds_until = kNever;  // By then, something that it foresees should have happened.
};

// Once `keep_going` says no, the starts that are left stay unknown.
StartEstimates EstimateStarts(
    const Snapshot& snapshot, const SchedulerConfig& config,
    const std::function<bool()>& keep_going = [] { return true; });

}  // namespace orslot
