// Finds room for a cast within one set of nodes. Quotas and balances are for its caller.

#pragma once

#include <span>
#include <vector>

#include "model/solver/effort.h"
#include "policies/assign/place/pod_sets.h"
#include "policies/state/transaction.h"
#include "policies/task.h"

namespace orslot {

using Seats = std::vector<Assignment>;

// How many seats take each shape; more of the earlier ones compares greater.
Counts ShapesTaken(const Seats& seats);

// For the tries of one plan, which share its effort. Leaves `what_if` as it found it.
class Seating {
 public:
  // What tries ran into.
  struct Findings {
    int most = 0;  // Members that fit at once.
    bool exact = true;
    bool lacked_balance = false;
    bool broke_terms = false;
    bool ran_out_of_credits = false;  // On the way, so that other shapes for the first may help.
    Time affordable_at = kNever;
  };

  // With `by_cost`, shapes and nodes are preferred by its GroupCost, and otherwise as listed.
  Seating(Transaction& what_if, const Selection* by_cost) : what_if_(what_if), by_cost_(by_cost) {}

  // A seat for each member, or none. Exact for one kind, and for several if they are small. Large
  // ones are seated kind by kind, in several orders.
  Sliced<Seats> Seat(const Cast& cast, std::span<const NodeId> nodes);

  Findings TakeFindings() { return std::exchange(findings_, {}); }

 private:
  struct Options;

  Sliced<Seats> SeatInTurn(const Cast& cast, std::span<const NodeId> nodes);
  Seats SeatAtOnce(const Cast& cast, std::span<const NodeId> nodes, bool last_resort);
  Seats SeatKind(const Kind& kind, std::span<const NodeId> nodes, int& seated);
  Options OptionsOf(const Kind& kind, std::span<const NodeId> nodes, bool after_others);
  void OrderByCost(Options& options) const;
  Assignment SeatOf(const Kind& kind, CandidatePtr candidate, NodeId node, Footprint taken) const;

  Transaction& what_if_;
  const Selection* const by_cost_;
  Effort effort_;
  Findings findings_;
  bool hopeless_ = false;  // Some kind of the present try does not fit even alone.
};

}  // namespace orslot
