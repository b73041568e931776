// Offers a Scheduler copies of one pod, as the webhook would, and notes what each is given.

#pragma once

#include <string>
#include <vector>

#include "policies/scheduler.h"

namespace orslot {

struct Trial {
  struct Verdict {
    std::string shape;
    Resources needs;
    bool fits = false;
    std::string words;
  };
  struct Match {
    std::string shape;
    NodeId node = 0;
    Resources resources;  // What the container gets.
    Footprint footprint;
  };

  std::vector<Verdict> verdicts;  // Of each shape alone, before anything was placed.
  std::vector<Match> matches;     // One a pod.
  std::string refusal;            // Why the next did not fit; empty if all did.
};

// Places the pod, or its whole group, up to `times` times. The tickets stay in `scheduler`.
Trial TryPod(Scheduler& scheduler, const Pod& pod, int times);

}  // namespace orslot
