// Plans a small group of unlike workers over many nodes at once. model/match/workers.h is the case
// of one role, which may be of any size.

#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "model/match/room.h"
#include "model/solver/effort.h"

namespace orslot {

struct RoleNeed {
  struct Choice {
    const Demand* demand = nullptr;
    size_t rank = 0;  // Lower is better, and comparable between roles.
  };

  std::vector<Choice> choices;  // At most 64.
  int count = 0;
};

struct RoleSite {
  const Room* room = nullptr;
  std::vector<uint64_t> allowed;  // For each role, as WorkerSite::allowed.
  auto operator<=>(const RoleSite&) const = default;
};

struct RolePlan {
  struct Assignment {
    size_t role = 0;
    size_t choice = 0;
    size_t site = 0;
    Footprint footprint;
  };

  std::vector<Assignment> assignments;  // Empty if there is no plan.
  bool exact = true;                    // False if it was too much work, so that a plan may exist.
};

// Finds a plan if there is one, and of those the one with the most assignments of rank 0, then of
// rank 1, and so on. The work grows with the product of the counts, and stops after a few
// milliseconds.
RolePlan PlanRoles(std::span<const RoleNeed> roles, std::span<const RoleSite> sites,
                   Effort* effort = nullptr);

}  // namespace orslot
