// Given that a workload fits without all who may be evicted, finds the few who must be.

#pragma once

#include <deque>
#include <optional>
#include <set>
#include <span>
#include <vector>

#include "policies/assign/place/checks.h"
#include "policies/assign/place/plan.h"
#include "policies/assign/preempt/eligibility.h"

namespace orslot {

// What evicting costs. As in Kubernetes, a lower priority goes first whatever else.
struct Loss {
  int32_t priority = INT32_MIN;  // The highest.
  int pods = 0;                  // That nothing would make again.
  bool slow = false;             // Some pod may take long to stop.
  double work = 0;               // That has not been saved, and the time to stop, at its price.

  static Loss Of(const Booking& booking, Time now);
  Loss& operator+=(const Loss& other);
  auto operator<=>(const Loss&) const = default;
};

// By node.
using Evictable = std::vector<std::vector<const Booking*>>;

// For one pick. Keeps its arguments, and must not outlive a change to the cluster.
class VictimPicker {
 public:
  // In `all_gone`, all of the `evictable` have been evicted.
  VictimPicker(Transaction& all_gone, const WorkloadRequest& request, const Evictable& evictable)
      : all_gone_(all_gone), request_(request), evictable_(evictable) {}

  // Assigns the members in the shapes of `plan`, one by one, each where that loses least. With
  // `anywhere` false, they keep their nodes too. Empty if disruption budgets are in the way.
  std::optional<WorkloadPlan> Pick(const WorkloadPlan& plan, bool anywhere);

 private:
  // The bookings that go together.
  using Victim = std::vector<const Booking*>;
  struct Choice {
    Loss loss;
    NodeId node = 0;
    std::vector<Victim> victims;
  };
  struct Occupant {
    Victim victim;
    Victim here;  // The part of it that is in the way.
    Loss loss;
  };
  // Members that take the same shape.
  struct Batch {
    Batch(const Transaction& what_if, SearchQuery asked)
        : query(std::move(asked)), checks(what_if, query) {}

    const SearchQuery query;
    const Checks checks;
    std::vector<NodeId> nodes;  // That they may take. Sorted.
  };

  const Batch& Open(SearchQuery query, const Assignment& like, bool anywhere);
  bool AssignAll(std::span<const Assignment> alike, const Batch& batch);
  Loss Estimate(const Demand& demand, NodeId node) const;
  std::optional<Choice> Choose(const Batch& batch, const Candidate& candidate, NodeId node,
                               size_t members_left);
  std::vector<const Booking*> InTheWay(const Batch& batch, NodeId node) const;
  std::vector<Occupant> OccupantsOf(std::span<const Booking* const> in_the_way, bool in_parts,
                                    size_t members_left);
  std::optional<Choice> ChooseAmong(std::vector<Occupant> occupants, const Batch& batch,
                                    const Candidate& candidate, NodeId node);
  int SurplusLeft(const Booking& booking) const;
  bool KeepToTeamQuota();
  bool IsWithinTeamQuota() const;
  bool Reprieve(const Victim& victim);

  bool TryAssign(size_t index, NodeId node);
  void Take(Victim victim);
  Victim VictimOf(const Booking& booking) const;
  Loss LossOf(const Victim& victim) const;

  Transaction& all_gone_;
  ClusterState& cluster_ = all_gone_.cluster();
  const Graph& graph_ = cluster_.graph();
  const WorkloadRequest& request_;
  const Evictable& evictable_;
  Transaction what_if_{cluster_};  // Without the victims so far, and with the assignments so far.
  Allowances allowances_;
  std::vector<Victim> victims_;
  std::set<NodeId> cleared_;  // Their nodes.
  std::deque<Batch> batches_;
  std::vector<const Batch*> batch_of_;  // By assumption.
};

}  // namespace orslot
