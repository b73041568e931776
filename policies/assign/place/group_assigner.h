// Finds room for pod sets within one set of nodes. Quotas and balances are for its caller.

#pragma once

#include <span>
#include <vector>

#include "model/solver/effort.h"
#include "policies/assign/place/pod_sets.h"
#include "policies/state/transaction.h"
#include "policies/task.h"

namespace orslot {

using Assignments = std::vector<Assignment>;

// How many assignments take each shape; more of the earlier ones compares greater.
Counts ShapesTaken(const Assignments& assignments);

// For the tries of one plan, which share its effort. Leaves `what_if` as it found it.
class GroupAssigner {
 public:
  // What tries ran into.
  struct Findings {
    int most = 0;  // Members that fit at once.
    bool exact = true;
    bool met_unknown_failure = false;  // As in Checks.
    bool lacked_balance = false;
    bool broke_team_quota = false;
    bool broke_pod_rule = false;
    bool ran_out_of_credits = false;  // On the way, so that other shapes for the first may help.
    Time affordable_at = kNever;
  };

  // With `by_cost`, shapes and nodes are preferred by its GroupCost, and otherwise as listed.
  GroupAssigner(Transaction& what_if, const Selection* by_cost)
      : what_if_(what_if), by_cost_(by_cost) {}

  // An assignment for each member, or none. Exact for one pod set, and for several if they are
  // small. Large ones are assigned one pod set at a time, in several orders.
  Task<Assignments> Assign(const PodSets& sets, std::span<const NodeId> nodes);

  Findings TakeFindings() { return std::exchange(findings_, {}); }

 private:
  struct Options;

  Task<Assignments> AssignInTurn(const PodSets& sets, std::span<const NodeId> nodes);
  Assignments AssignAtOnce(const PodSets& sets, std::span<const NodeId> nodes, bool last_resort);
  Assignments AssignSet(const PodSet& set, std::span<const NodeId> nodes, int& assigned);
  Assignments AssignOneByOne(const PodSet& set, const Options& options, int& most);
  Options OptionsOf(const PodSet& set, std::span<const NodeId> nodes, bool after_others);
  void OrderByCost(Options& options) const;
  Assignment AssignmentOf(const PodSet& set, CandidatePtr candidate, NodeId node,
                          Footprint taken) const;

  Transaction& what_if_;
  const Selection* const by_cost_;
  Effort effort_;
  Findings findings_;
  bool hopeless_ = false;  // Some pod set of the present try does not fit even alone.
};

}  // namespace orslot
