#include "policies/balances/prices.h"

#include <algorithm>
#include <optional>

namespace orslot {
namespace {

Rate Times(Rate price, const Resources::Entry& entry) {
  const Amount unit = IsCountedInBytes(entry.name) ? Amount{1} << 30 : kUnit;
  // An absurd amount at an absurd price must not overflow once it is multiplied by a time.
  constexpr Rate kDearest = 9'000'000'000'000 * kCreditAnHour;
  return std::min((price * entry.amount + unit - 1) / unit, kDearest);
}

}  // namespace

Prices Prices::Default(const std::string& gpu_resource) {
  return {
      {{.resources = {{std::string(kCpu), kCreditAnHour}, {gpu_resource, 20 * kCreditAnHour}}}}};
}

Rate Prices::RateOf(const Resources& resources, const Labels& node_labels) const {
  Rate rate = 0;
  for (const Resources::Entry& entry : resources) {
    for (const PriceRule& rule : rules) {
      const auto price = rule.resources.find(entry.name);
      if (price == rule.resources.end() || !HasAll(node_labels, rule.node_selector)) continue;
      rate += Times(price->second, entry);
      break;
    }
  }
  return rate;
}

Rate Prices::LowestRateOf(const Resources& resources) const {
  Rate rate = 0;
  for (const Resources::Entry& entry : resources) {
    std::optional<Rate> lowest;
    for (const PriceRule& rule : rules) {
      const auto price = rule.resources.find(entry.name);
      if (price == rule.resources.end()) continue;
      lowest = std::min(lowest.value_or(price->second), price->second);
      // Unless a rule covers every node, some node may give the resource away.
      if (rule.node_selector.empty()) {
        rate += Times(*lowest, entry);
        break;
      }
    }
  }
  return rate;
}

}  // namespace orslot
