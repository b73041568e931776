// A pass over the queue: tries the classes that something may have helped, in the QueueOrder, and
// gives tickets to every workload that fits. It takes two turns: first the workloads that a
// guarantee covers, whatever their priority, and then all.

#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "policies/cycle/contenders.h"
#include "policies/lifecycle/pending_preemptions.h"

namespace orslot {

class Allocator : CorePart {
 public:
  Allocator(Core& core, Tickets& tickets, Coscheduler& coscheduler, PendingPreemptions& preemptions)
      : CorePart(core),
        tickets_(tickets),
        coscheduler_(coscheduler),
        preemptions_(preemptions),
        order_(MakeOrder(cluster_)) {}

  // Whether a pass is under way, or anything has happened that could let a workload start.
  bool due() const { return pass_ || queue_.waitlist().due(); }
  // A slice of one pass. Requires due().
  void Run();
  bool paused() const { return pass_.has_value(); }
  // How many have begun.
  uint64_t passes() const { return passes_; }

  // Whether the order lets a workload start now.
  bool IsInTurn(const QueueKey& key) const;
  // Why the class's first workload is not worth a plan, if it is not.
  std::optional<RetryWhen> Hindrance(const EquivalenceClass& queued) const;
  // The nodes whose new room the queue has not finished with, and a newcomer must leave. Sorted.
  std::vector<NodeId> SpokenFor() const;

 private:
  // One try of a class's first workload.
  struct Try {
    Contender contender;
    Right turn = kByRank;
    Lineup lineup;
    uint64_t revision = 0;  // Of the class, and of the graph, as the plan began.
    uint64_t graph_version = 0;
    uint64_t run = 0;
  };
  enum class Check { kHolds, kPlanAgain, kLeave };

  Task<> Pass();
  // Empty, and perhaps refused, if the class is not worth a plan in this turn.
  std::optional<Try> Begin(const Contender& contender, Right turn);
  Task<WorkloadPlan> Plan(const Try& attempt, std::span<const NodeId> among);
  Check CheckAgain(const Try& attempt, WorkloadPlan& plan);
  void Commit(const Try& attempt, WorkloadPlan& plan);
  bool ReplaceFirst(const Lineup& lineup, const WorkloadPlan& plan);
  void Requeue(const Try& attempt, const WorkloadPlan& plan, Contenders& contenders);

  void NoteVainLook(const Try& attempt, Waitlist::VainLook vain);
  bool NoteRepellers(const Lineup& lineup);
  QueuedPod& Recipient(QueuedPod& pod, const Ticket& ticket) const;
  // Those of the passes alone, though verbs run in their pauses.
  int64_t own_steps() const { return clock_.steps() - others_steps_; }

  Tickets& tickets_;
  Coscheduler& coscheduler_;
  PendingPreemptions& preemptions_;
  Waitlist& waitlist_ = queue_.waitlist();
  const std::unique_ptr<QueueOrder> order_;
  uint64_t passes_ = 0;
  uint64_t runs_ = 0;
  int64_t others_steps_ = 0;
  int64_t steps_at_pause_ = 0;

  // During a pass.
  Waitlist::Due due_;
  std::vector<NodeId> later_gains_;  // They are the next pass's, which starts from the front.
  uint64_t revivals_at_pause_ = 0;
  bool has_revivals_ = false;
  bool start_over_ = false;
  // On a busy cluster a long plan, or a pass that starts over, could be overtaken for ever. So each
  // next one runs twice as long before it pauses.
  int64_t slices_per_plan_ = 1;
  int64_t slices_per_run_ = 1;
  std::optional<Task<>> pass_;
};

}  // namespace orslot
