// Carries new Holds, Bumps, disruption budgets, time limits and `shareBy` to the pods that wait
// already. One may name any number of pods, so it walks the queue, a slice at a time.

#pragma once

#include "policies/cycle/chore.h"
#include "policies/lifecycle/observer.h"
#include "policies/lifecycle/reconciler.h"

namespace orslot {

class Marker : CorePart {
 public:
  Marker(Core& core, Reconciler& reconciler, Observer& observer)
      : CorePart(core), reconciler_(reconciler), observer_(observer) {}

  void Run() { chore_.Run(); }
  Time next_run() const { return chore_.next_run(); }

 private:
  Task<Time> Walk();

  Reconciler& reconciler_;
  Observer& observer_;
  Chore chore_{clock_, Duration(0),
               [this] { return queue_.directives().version() + cluster_.lines_version(); },
               [this] { return Walk(); }};
};

}  // namespace orslot
