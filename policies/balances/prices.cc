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

const PriceRule* RuleFor(const std::vector<PriceRule>& rules, std::string_view resource,
                         const Labels& labels) {
  const auto rule = std::ranges::find_if(rules, [&](const PriceRule& it) {
    return it.resources.contains(resource) && HasAll(labels, it.node_selector);
  });
  return rule != rules.end() ? &*rule : nullptr;
}

Rate PriceOf(const std::vector<PriceRule>& rules, const NodeKind& kind, const std::string& resource,
             const Labels& labels) {
  const PriceRule* rule = RuleFor(rules, resource, labels);
  const Rate own = rule != nullptr ? rule->resources.find(resource)->second : 0;
  const auto split = kind.parts.find(resource);
  if (split == kind.parts.end() && !IsMigSlice(resource)) return own;
  const CardPart part = split != kind.parts.end() ? split->second : PartOfMigSlice(resource);
  if (rule != nullptr && (part.card != resource || !SelectsWholeCards(rule->node_selector)))
    return own;
  const PriceRule* of_card = RuleFor(rules, part.card, labels);
  if (of_card == nullptr) return 0;
  return of_card->resources.find(part.card)->second * part.numerator / part.denominator;
}

}  // namespace

Prices Prices::Default(const std::string& gpu_resource) {
  return {
      {{.resources = {{std::string(kCpu), kCreditAnHour}, {gpu_resource, 20 * kCreditAnHour}}}}};
}

Rate Prices::RateOn(const NodeKind& kind, const Resources& resources) const {
  Rate rate = 0;
  for (const Resources::Entry& entry : resources) {
    rate += Times(PriceOf(rules, kind, entry.name, kind.LabelsOf(entry.name, resources)), entry);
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
