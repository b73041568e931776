// Tells quickly that a refused workload still cannot start, so that a pass need not plan each of a
// long queue. It never says so of one that could: tests/unit/policies/sieve_test.cc checks that.
//
// It knows no rule. It asks Checks about one shape, and if no node passes, notes which of the
// shape's amounts were to blame. That is a floor: a later shape of the same family that asks for as
// much of those fails too, which takes a few comparisons to see.

#pragma once

#include <array>
#include <functional>
#include <memory_resource>
#include <span>
#include <unordered_map>
#include <vector>

#include "policies/assign/place/plan.h"

namespace orslot {

// One way to place one pod of a workload.
struct Need {
  // Equal for needs that Checks can tell apart only by their amounts, their durations, or a failure
  // whose recurrence is unknown.
  size_t family = 0;
  CandidatePtr candidate;
  uint32_t role = 0;
  uint32_t size = 0;  // Of its part of Needs::amounts.
  Tier tier;
};

// What a refused workload would need, in a form that is quick to read.
struct Needs {
  std::pmr::vector<Need> each;
  // Need by need: each resource of its demand, its duration, and how many pods have its role.
  std::pmr::vector<Amount> amounts;
  size_t group_family = 0;             // As Need::family, for a whole group. 0 for a lone pod.
  int32_t preempts_below = INT32_MIN;  // Its priority, unless it may not preempt.
  bool unsifted = false;               // It has too many roles, and `each` is empty.
  // Its tenant's means have kept it from room, so more nodes than those that have gained may serve.
  bool barred = false;

  // Makes these stand for `other` too: for each family, the least of each amount.
  void LowerTo(const Needs& other);
  Needs CopyInto(std::pmr::memory_resource& pool) const {
    return {{each, &pool}, {amounts, &pool}, group_family, preempts_below, unsifted, barred};
  }
};

// As Needs::preempts_below.
int32_t PreemptsBelow(const WorkloadRequest& request);
// Of those `shapes` that the request is allowed.
Needs NeedsOf(ClusterState& cluster, const WorkloadRequest& request, ShapeSet shapes = kAllShapes);

// For the workloads of one tenant, each Line in the queue's order, for as long as nothing is
// loosened and no node gains.
class Sieve {
 public:
  enum class Aim { kGuarantee, kPaying, kYielding };

  // The workloads had no room but on `gains`, unless they are barred. Keeps `cluster` and `gains`.
  Sieve(ClusterState& cluster, std::shared_ptr<const Tenant> tenant, std::span<const NodeId> gains,
        Aim aim);

  Aim aim() const { return aim_; }
  // The Line of the workloads that the next calls are about.
  void SetLine(Line line);
  // Whether a plan on free room might succeed. `request` is called only if no floor tells. Brings
  // Needs::barred up to date if it says no.
  bool MayStart(Needs& needs, const std::function<WorkloadRequest()>& request);
  // Whether floors show that MayStart would refuse, and bar none of, those that `least` stands for.
  bool RulesOut(const Needs& least);
  // As ::MayBeGuaranteed.
  bool MayBeGuaranteed(const Needs& needs);
  // A group has been planned in vain, which may tell of larger ones.
  void NoteRefusal(const Needs& needs, const WorkloadRequest& request, const WorkloadPlan& plan);
  // When accrual may first let in one of those that it has turned away since the last call.
  Time TakeAffordableAt() { return std::exchange(affordable_at_, kNever); }

 private:
  struct Floor {
    std::vector<Amount> least;
    bool everywhere = false;  // It holds for all nodes, and not only for the gains.
    bool barred = false;
    bool recurs = true;    // False if it holds only for the need that it was found for.
    bool in_line = false;  // It holds only for its Line.
  };
  struct Family {
    std::vector<Floor> floors;
    std::vector<Amount> uncovered;  // As Team::Uncovered, at the best of its ancestors.
    uint64_t uncovered_as_of = 0;
  };

  // A tenant that yields is barred only by what its last chance finds.
  bool has_last_word() const { return aim_ == (tenant_->yields() ? Aim::kYielding : Aim::kPaying); }
  Family& FamilyNamed(size_t family) {
    auto& [name, found] = recent_[family % recent_.size()];
    if (found == nullptr || name != family) found = &families_[name = family];
    return *found;
  }
  void Keep(size_t family, Floor floor);
  // Null if none holds.
  const Floor* FloorUnder(size_t family, std::span<const Amount> amounts, bool everywhere);
  // Empty if some node serves.
  std::optional<Floor> Ask(const WorkloadRequest& request, const Need& need,
                           std::span<const Amount> amounts, bool everywhere);
  bool FindsNode(const SearchQuery& query, const Candidate& candidate,
                 std::span<const Amount> amounts, Floor& floor);

  ClusterState& cluster_;
  const std::shared_ptr<const Tenant> tenant_;
  const std::span<const NodeId> gains_;
  const Aim aim_;
  std::unordered_map<size_t, Family> families_;
  std::array<std::pair<size_t, Family*>, 64> recent_{};  // Of those. It halves the time of a scan.
  Time affordable_at_ = kNever;
  size_t line_ = 1;  // Added to a family, for the floors that hold only in the Line.
  bool has_floors_in_line_ = false;
};

}  // namespace orslot
