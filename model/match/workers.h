// Plans a group of equal workers over many nodes at once.

#pragma once

#include <optional>
#include <span>
#include <vector>

#include "model/match/room.h"
#include "model/solver/effort.h"

namespace orslot {

struct WorkerSite {
  const Room* room = nullptr;  // Sites with the same pointer and `allowed` share one computation.
  uint64_t allowed = 0;        // Bit i: a worker may take choices[i] here.
};

struct WorkerPlan {
  struct Assignment {
    size_t site = 0;
    size_t choice = 0;
    Footprint footprint;
  };

  std::vector<Assignment>
      assignments;    // One a worker, earlier choices first; empty if there is no plan.
  int most = 0;       // With no plan: how many workers were found to fit.
  bool exact = true;  // False if a bounded search gave up, so that a plan may exist.
};

// Places `workers` pods, each taking one of `choices` (at most 64, best first; each a whole
// pod's demand). Finds a plan if there is one, and of those the one with the most of the earlier
// choices. Ties go to earlier sites. Plans for one decision should share an `effort`.
WorkerPlan PlanWorkers(std::span<const Demand> choices, std::span<const WorkerSite> sites,
                       int workers, Effort* effort = nullptr);

}  // namespace orslot
