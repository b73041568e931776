// A pass over the queue: tries the classes that something may have helped, in the QueueOrder, and
// gives tickets to every workload that fits. It takes two turns: first the workloads that a
// guarantee covers, whatever their priority, and then all.

#pragma once

#include <memory>
#include <optional>
#include <vector>

#include <deque>
#include <map>
#include "policies/assign/place/plan.h"
#include "policies/cycle/preemptor.h"
#include "policies/cycle/walk.h"
#include "policies/order/order.h"

namespace orslot {

class Allocator : CorePart {
 public:
  Allocator(Core& core, Tickets& tickets, Coscheduler& coscheduler, Preemptor& preemptor)
      : CorePart(core),
        tickets_(tickets),
        coscheduler_(coscheduler),
        preemptor_(preemptor),
        order_(MakeOrder(cluster_)) {}

  // Whether a pass is under way, or anything has happened that could let a workload start.
  bool due() const { return pass_ || queue_.requeuer().due(clock_.now()); }
  // A slice of one pass. Requires due().
  void Run();
  // How many have begun.
  uint64_t passes() const { return passes_; }

  // Whether the order lets a workload start now.
  bool IsInTurn(const QueueKey& key) const;
  // Why the class's first workload is not worth a plan, if it is not.
  std::optional<RetryWhen> Hindrance(const EquivalenceClass& queued) const;
  // The nodes whose new room the queue has not finished with, and a newcomer must leave. Sorted.
  std::vector<NodeId> SpokenFor() const;

 private:
  using Right = Preemptor::Right;

  // Why a contender has been pushed.
  struct Call {
    bool by_name = false;
    std::vector<Walk*> walks;  // That stand at it.
  };

  Task<> Pass();
  Task<bool> TakeTurn(Requeuer::Due& due);
  void BreakOff(const Requeuer::Due& due);
  void BeginWalks(const std::string& ns);
  void Follow(Walk& walk);
  void AwaitCredits(const std::string& ns);
  // Returns false if the cluster changed under its plan.
  Task<bool> Serve(const Contender& contender);
  Task<WorkloadPlan> Plan(const Contender& contender, const WorkloadRequest& request,
                          bool hopeless);
  // Returns false if it has no part in this turn.
  bool Push(ClassId id, bool may_pay, Walk* walk = nullptr);
  bool IsHopeless(const EquivalenceClass& queued) const;
  void Refuse(ClassId id, RetryWhen retry);
  uint64_t TriesOf(ClassId id) const;
  void Commit(const Lineup& lineup, std::vector<Assignment> assignments);
  QueuedPod& Recipient(QueuedPod& pod, const Ticket& ticket) const;

  Tickets& tickets_;
  Coscheduler& coscheduler_;
  Preemptor& preemptor_;
  const std::unique_ptr<QueueOrder> order_;
  uint64_t passes_ = 0;

  // During a pass.
  Right turn_ = Right::kGuarantee;
  std::vector<NodeId> gains_;
  std::vector<NodeId> later_gains_;  // They are the next pass's, which starts from the front.
  std::deque<Walk> walks_;
  std::map<std::pair<ClassId, bool>, Call> calls_;  // By Contender::id and `funded`.
  int64_t slices_per_run_ = 1;
  int64_t steps_ = 0;
  std::optional<Task<>> pass_;
};

}  // namespace orslot
