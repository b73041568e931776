// The classes that one turn of a pass is to try, in the QueueOrder.
//
// Active classes are all tried. Of the refused ones, each Line of each namespace has a cursor that
// reads its part of the Lane up to the next that the Sieve lets through. The order sees only that
// one, and the cursor goes on once it has been tried, since a start may rule the rest out.

#pragma once

#include <deque>
#include <optional>
#include <vector>

#include "policies/lifecycle/core.h"
#include "policies/order/order.h"

namespace orslot {

class Contenders : CorePart {
 public:
  // Keeps `due` and `spoken_for`. The QueueOrder must be empty, and is left so.
  Contenders(Core& core, QueueOrder& order, const Waitlist::Due& due,
             const std::vector<NodeId>& spoken_for, Right turn);
  ~Contenders();

  // Its id is the class's, which exists and has that key. Empty when none is left.
  Task<std::optional<Contender>> Pop();

  // The rest are about the one that was popped last.

  // The nodes that alone may serve it; empty if any may.
  std::span<const NodeId> among() const;
  // The class is to be tried again in this turn, for its next workload or without paying.
  void Again(const Contender& contender, bool may_pay);
  void NoteRefusal(const Needs& needs, const WorkloadRequest& request, const WorkloadPlan& plan);

 private:
  struct Cursor {
    std::shared_ptr<const Tenant> tenant;
    Sieve& sieve;  // Shared by the namespace's lines.
    Line line;
    std::optional<QueueKey> key;  // The last that it has read.
  };
  struct Call {
    ClassId id = 0;
    Cursor* cursor = nullptr;  // Null for an active class.
  };

  void Push(ClassId id, bool may_pay, Cursor* cursor);
  // Pushes the next that is worth a try, if there is one. Returns false if it has to pause first.
  bool Advance(Cursor& cursor);
  bool RulesOut(Cursor& cursor, const Lane::Summary& stretch);
  void OpenNextLine(const Cursor& cursor, Lane& lane);
  bool IsWorthATry(Cursor& cursor, Lane::Entry& entry);

  QueueOrder& order_;
  const Waitlist::Due& due_;
  const std::vector<NodeId>& spoken_for_;
  const Right turn_;
  Waitlist& waitlist_ = queue_.waitlist();
  std::span<const ClassId> unpushed_ = due_.active;
  std::deque<Sieve> sieves_;
  std::deque<Cursor> cursors_;
  std::vector<Cursor*> idle_;  // Those that have nothing in the order, and more to read.
  std::vector<Call> calls_;    // By the id that the order knows.
  Call popped_;
};

}  // namespace orslot
