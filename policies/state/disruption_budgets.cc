#include "policies/state/disruption_budgets.h"

#include <algorithm>

namespace orslot {

DisruptionBudgets::Selecting DisruptionBudgets::Of(const LabelDigests& pod) const {
  Selecting found;
  if (empty()) return found;
  const auto look_among = [&](const Budgets& budgets) {
    for (auto each = budgets.begin(); each != budgets.end() && !found.has_more; ++each) {
      if (*each == found.first || !(*each)->selector.Matches(pod)) continue;
      found.has_more = found.first != nullptr;
      if (!found.has_more) found.first = *each;
    }
  };
  look_among(unanchored_);
  for (const auto& [key, value] : pod.all()) {
    for (const Anchor& anchor : {Anchor(key, value), Anchor(key, std::nullopt)}) {
      if (const auto filed = by_anchor_.find(anchor); filed != by_anchor_.end())
        look_among(filed->second);
    }
  }
  return found;
}

void DisruptionBudgets::Set(DisruptionBudget budget) {
  const auto known = by_name_.find(budget.name);
  if (known != by_name_.end() && known->second.selector == budget.selector) {
    known->second = std::move(budget);
    return;
  }
  Remove(budget.name);
  DisruptionBudget& kept = by_name_[budget.name];
  kept = std::move(budget);

  // By the requirement that it has in common with the fewest others.
  const auto crowd = [&](const std::vector<Anchor>& anchors) {
    size_t others = 0;
    for (const Anchor& anchor : anchors)
      others += by_anchor_.contains(anchor) ? by_anchor_.at(anchor).size() : 0;
    return others;
  };
  const std::vector<std::vector<Anchor>> choices = kept.selector.Anchors();
  if (choices.empty()) return unanchored_.push_back(&kept);
  for (const Anchor& anchor : *std::ranges::min_element(choices, {}, crowd))
    by_anchor_[anchor].push_back(&kept);
}

void DisruptionBudgets::Remove(const std::string& name) {
  const auto known = by_name_.find(name);
  if (known == by_name_.end()) return;
  std::erase(unanchored_, &known->second);
  for (const std::vector<Anchor>& anchors : known->second.selector.Anchors()) {
    for (const Anchor& anchor : anchors) {
      std::erase(by_anchor_[anchor], &known->second);
      if (by_anchor_[anchor].empty()) by_anchor_.erase(anchor);
    }
  }
  by_name_.erase(known);
}

}  // namespace orslot
