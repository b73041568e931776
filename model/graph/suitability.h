// Which nodes suit the constraints that pods have, worked out once and kept current.
//
// A pod's own constraints can be large, and each of its shapes adds a little. So the own ones are
// kept and judged once, however many shapes there are.

#pragma once

#include <map>
#include <memory>
#include <span>
#include <vector>
#include "model/api/constraints.h"

namespace orslot {

struct Node;

// Whether each node, by id, suits one set of constraints.
enum class Suits : uint8_t {
  kNever,
  kTainted,        // It would, but for a taint that stays.
  kOnceRecovered,  // From taints that pass, as those of a cordon do.
  kNow,
};
using Suitability = std::vector<Suits>;

class Suitabilities {
 public:
  using Ptr = std::shared_ptr<const Suitability>;

  // One for each of `added`, of which only the selector and the tolerations count. `nodes` are by
  // id.
  std::vector<Ptr> For(const Constraints& own, std::span<const Constraints> added,
                       std::span<const Node> nodes);
  // For a node that is new, or has changed.
  void Judge(size_t id, const Node& node);

 private:
  struct Family {
    Suitability own;
    std::map<Constraints, std::shared_ptr<Suitability>> by_added;
  };

  void ForgetUnused();

  std::map<Constraints, Family> families_;
  size_t bytes_ = 0;
  size_t forget_at_ = 0;
};

}  // namespace orslot
