// Keeps a workload's tickets while its victims go. The tickets overdraw their nodes, so that the
// room is nobody else's as it comes free.
//
// The workload's first pod has a record of the nodes, by which a later leader gives it that room
// again.

#pragma once

#include <list>
#include <set>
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
  void Begin(const Lineup& lineup, WorkloadPlan plan, const Evictions::Causes& causes);
  // Hands over the tickets whose victims have gone, and drops those that have come to nothing.
  void Settle();
  // A workload whose victims are still going takes any other room that serves it as well.
  void Hear(const ClusterChanges& changes);
  // Call once after a restart, before anything else is given room.
  void Restore();
  // When a victim will have outstayed its grace period.
  Time next_run() const { return next_run_; }

 private:
  using Versions = std::tuple<uint64_t, uint64_t, uint64_t, int>;

  struct Case {
    std::vector<PodSerial> pods;
    WorkloadRequest request;  // For room that would serve as well.
    ActionId eviction = 0;
    std::vector<TicketPtr> tickets;
    std::set<NodeId> nodes;            // Theirs.
    Ration ration;                     // Of the plans on other room.
    std::vector<std::string> victims;  // Their UIDs, until they have gone.
    Time claims_gone_by = kNever;      // Set once they have.
  };

  // Returns whether it has ended.
  bool Settle(Case& open);
  bool Requeue(const Case& open);
  bool AwaitsClaims(const Case& open) const;
  bool IsIntact(const Case& open);
  void HandOver(Case& open);
  void Hold(Case& open, std::vector<Assignment> assignments);
  bool TakeOtherRoom(Case& open, std::span<const NodeId> gains);
  action::Evict::Taker TakerOf(const Lineup& lineup, const WorkloadPlan& plan) const;
  std::vector<QueuedPod*> Waiting(const Case& open);

  Tickets& tickets_;
  Evictions& evictions_;
  Coscheduler& coscheduler_;
  Relocation& relocation_;
  std::list<Case> cases_;
  Time next_run_ = kNever;
  Versions settled_as_of_;
};

}  // namespace orslot
