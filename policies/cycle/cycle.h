// What the Scheduler does by itself, and in which order.
//
// First it settles: timers, workloads that are complete or broken, and passes over the queue. With
// that done, and at most four times a second, it reviews the queue: it reserves,
// provisions and reports. Last come moves to better shapes, and the safety net. What could take
// long is done in slices, or a bounded amount at each review.

#pragma once

#include "policies/cycle/allocator.h"
#include "policies/cycle/enforcer.h"
#include "policies/cycle/marker.h"
#include "policies/cycle/mover.h"
#include "policies/cycle/overruns.h"
#include "policies/cycle/provisioner.h"
#include "policies/cycle/reporter.h"
#include "policies/cycle/reserver.h"
#include "policies/cycle/safety_net.h"
#include "policies/cycle/team_reserver.h"
#include "policies/lifecycle/lifecycle.h"

namespace orslot {

class Cycle : CorePart {
 public:
  Cycle(Core& core, Lifecycle& lifecycle) : CorePart(core), lifecycle_(lifecycle) {}

  // Call once, before anything is granted.
  void Start();
  // And after a restart this, so that what an earlier leader has promised comes before the first
  // pass.
  void Restore();
  // A slice of all that is due.
  void Run();
  Time next_run() const;
  // A slice of the settling alone. Comes before each answer, so that it rests on the present.
  void Settle();
  // The same, unless a pass is paused: that keeps its room from the caller, who need not wait.
  void SettleUnlessPaused();
  // The same without the timers, so that it removes no pod that exists.
  void Allocate();
  bool settled() const;

  const Allocator& allocator() const { return allocator_; }
  Reserver& reserver() { return reserver_; }
  TeamReserver& team_reserver() { return team_reserver_; }
  Reporter& reporter() { return reporter_; }
  const Reporter& reporter() const { return reporter_; }

 private:
  void Settle(bool with_timers);
  void Hear();
  Task<Time> Review();
  void UntangleQuotas();

  Lifecycle& lifecycle_;
  Enforcer enforcer_{core_, lifecycle_.evictions, lifecycle_.relocation, lifecycle_.conflicts};
  Overruns overruns_{core_, lifecycle_.evictions};
  Mover mover_{core_, lifecycle_};
  Marker marker_{core_, lifecycle_.reconciler, lifecycle_.observer};
  Allocator allocator_{core_, lifecycle_.tickets, lifecycle_.coscheduler, lifecycle_.preemptions};
  Reserver reserver_{core_};
  TeamReserver team_reserver_{core_};
  Provisioner provisioner_{core_, lifecycle_.tickets, lifecycle_.coscheduler};
  Reporter reporter_{core_};
  SafetyNet safety_net_{core_, allocator_};

  uint64_t reviewed_version_ = 0;
  Chore review_{clock_, kBetweenReviews, [] { return 0; }, [this] { return Review(); }};
};

}  // namespace orslot
