// Moves a pod that asks for it back to a better shape, once one has been free for `moveAfter`. It
// looks only when the queue has settled, so free room is room that no waiting workload can use.

#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>

#include "policies/cycle/chore.h"
#include "policies/lifecycle/lifecycle.h"

namespace orslot {

class Mover : CorePart {
 public:
  Mover(Core& core, Lifecycle& lifecycle) : CorePart(core), lifecycle_(lifecycle) {}

  // Keeps the room of each move that is under way, or gives it back if the eviction was refused.
  void Tend();
  // A slice of a sweep, if one is due.
  void Run() { chore_.Run(); }
  Time next_run() const { return chore_.next_run(); }

 private:
  // Pods with this request that would take any of these shapes.
  using Wish = std::pair<PreparedPtr, ShapeSet>;

  uint64_t version() const;
  // These return when to look again, if nothing changes.
  Task<Time> Sweep();
  Time Consider(const std::string& uid);
  Time Move(const Booking& booking, const Pod& pod, const Wish& wish);

  // Sets `affordable` to when accrual will pay for a shape that the balance does not cover.
  std::optional<Assignment> FindAssignment(const Booking& booking, const Wish& wish,
                                           Time& affordable);
  bool StaysCovered(const Booking& booking, const Assignment& assignment) const;
  double CostOfStaying(const Booking& booking, const Pod& pod, const PreparedPtr& prepared);
  bool IsInFlux(const Booking& booking, const Owner& owner);

  Lifecycle& lifecycle_;
  std::map<std::string, PodSerial> successors_;  // By the UID of the pod that moves.
  std::map<Wish, Time> free_since_;              // As of the last sweep.

  // During a sweep.
  std::map<Wish, Time> found_;      // kNever where there is no room.
  std::map<size_t, bool> in_flux_;  // By Disruption::owner.

  Chore chore_{clock_, kBetweenSweeps, [this] { return version(); }, [this] { return Sweep(); }};
};

}  // namespace orslot
