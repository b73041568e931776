// Keeps a workload's tickets while its victims go. The tickets overdraw their nodes, so that the
// room is nobody else's as it comes free.
//
// Nothing of this is stored. After a restart the workload plans again, and pods that are on their
// way out are the victims that cost nothing, so it comes to the same room.

#pragma once

#include <list>
#include <string>
#include <vector>

#include "policies/assign/place/plan.h"
#include "policies/lifecycle/coscheduler.h"
#include "policies/lifecycle/relocation.h"

namespace orslot {

class PendingPreemptions : CorePart {
 public:
  PendingPreemptions(Core& core, Tickets& tickets, Evictions& evictions, Coscheduler& coscheduler,
                     Relocation& relocation)
      : CorePart(core),
        tickets_(tickets),
        evictions_(evictions),
        coscheduler_(coscheduler),
        relocation_(relocation) {}

  // For a plan with victims, which has just been made.
  void Begin(const Lineup& lineup, WorkloadPlan plan, const Evictions::Cause& cause);
  // Hands over the tickets whose victims have gone, and drops those that have come to nothing.
  void Settle();
  // When a victim will have outstayed its grace period.
  Time next_run() const { return next_run_; }

 private:
  struct Case {
    std::vector<PodSerial> pods;
    bool chooses_size = false;
    std::vector<TicketPtr> tickets;
    std::vector<std::string> victims;  // Their UIDs, until they have gone.
    Time claims_gone_by = kNever;      // Set once they have.
    Time replan_at = kNever;
  };

  // Returns whether it has ended.
  bool Settle(Case& open);
  bool Requeue(const Case& open);
  bool AwaitsClaims(const Case& open) const;
  bool IsIntact(const Case& open);
  void HandOver(Case& open);
  std::vector<QueuedPod*> Waiting(const Case& open);

  Tickets& tickets_;
  Evictions& evictions_;
  Coscheduler& coscheduler_;
  Relocation& relocation_;
  std::list<Case> cases_;
  Time next_run_ = kNever;
};

}  // namespace orslot
