// The index of a namespace's budgets, against asking each of them.

#include "policies/state/disruption_budgets.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <random>

namespace orslot {
namespace {

TEST(DisruptionBudgets, FindWhatAskingEachWould) {
  std::mt19937 random(1);
  const auto any = [&](const char* prefix, int count) {
    return prefix + std::to_string(random() % count);
  };
  DisruptionBudgets budgets;
  std::array<int, 3> seen{};
  for (int turn = 0; turn < 5000; ++turn) {
    Constraints selector;
    for (size_t left = random() % 4; left > 0; --left) {
      const std::array ops = {"In", "In", "NotIn", "Exists", "DoesNotExist"};
      selector.affinity.resize(1);
      selector.affinity[0].push_back({any("k", 3), ops[random() % 5], {any("v", 4), any("v", 4)}});
    }
    const std::string name = any("budget", 6);
    random() % 3 == 0 ? budgets.Remove(name) : budgets.Set({"ns", name, LabelSelector(selector)});

    const LabelDigests pod({{any("k", 3), any("v", 4)}, {any("k", 3), any("v", 4)}});
    const auto selects = [&](const auto& it) { return it.second.selector.Matches(pod); };
    const auto selecting = std::ranges::count_if(budgets.by_name(), selects);
    const auto [first, has_more] = budgets.Of(pod);
    ASSERT_EQ(first != nullptr && first->selector.Matches(pod), selecting > 0) << turn;
    ASSERT_EQ(has_more, selecting > 1) << turn;
    ++seen[std::min<size_t>(selecting, 2)];
  }
  EXPECT_GT(std::ranges::min(seen), 100);
}

}  // namespace
}  // namespace orslot
