// One namespace's PodDisruptionBudgets. Each is filed under labels that its pods must have, so that
// a pod finds its own among many thousands.

#pragma once

#include <map>
#include <string>
#include <vector>

#include "model/pod/disruption.h"

namespace orslot {

class DisruptionBudgets {
 public:
  // No pod that several budgets select can be evicted, so it does not matter which those are.
  struct Selecting {
    const DisruptionBudget* first = nullptr;
    bool has_more = false;
  };

  const std::map<std::string, DisruptionBudget>& by_name() const { return by_name_; }
  bool empty() const { return by_name_.empty(); }
  Selecting Of(const LabelDigests& pod) const;

  void Set(DisruptionBudget budget);
  void Remove(const std::string& name);

 private:
  using Budgets = std::vector<const DisruptionBudget*>;

  std::map<std::string, DisruptionBudget> by_name_;
  std::map<Anchor, Budgets> by_anchor_;
  Budgets unanchored_;  // They ask for no label, and so select most pods.
};

}  // namespace orslot
