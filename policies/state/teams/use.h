// What a pod holds, as the rules of a guarantee or a limit count it.
#pragma once

#include <map>
#include <span>
#include <vector>

#include "model/graph/graph.h"
#include "policies/state/teams/team.h"

namespace orslot {

// What one pod holds, or would.
struct Use {
  NodeId node = 0;
  const Resources* held = nullptr;
  Tier tier;

  bool non_preemptible() const { return tier.non_preemptible; }
};

// What bookings that are taken to have ended would give back to each rule.
struct Refund {
  Amount used = 0;
  Amount leaving = 0;  // The part of that which was on its way out anyway.
  Amount covered = 0;
  ByTier protects;
};
using Refunds = std::map<const QuotaRule*, Refund>;

inline const Refund& RefundTo(const QuotaRule& rule, const Refunds& refunds) {
  static const Refund none;
  const auto found = refunds.find(&rule);
  return found != refunds.end() ? found->second : none;
}

// Calls `visit` with each rule of a guarantee under which something of `use` falls, and that
// amount. A resource falls under one rule at most.
template <typename Rules, typename Visit>
void ForEachRule(Rules& rules, const Use& use, const Graph& graph, Visit visit) {
  if (rules.empty()) return;
  for (const auto& [name, amount] : *use.held) {
    auto* rule =
        amount > 0 ? RuleFor(rules, name, graph.kind(use.node).LabelsOf(name, *use.held)) : nullptr;
    if (rule != nullptr) visit(*rule, amount);
  }
}

// How much of `use` the rule selects. A limit and a pool count all of that, whatever other rules
// do.
inline Amount PartOf(const QuotaRule& rule, const Use& use, const Graph& graph) {
  const Amount amount = (*use.held)[rule.resource];
  const bool selects = amount > 0 && HasAll(graph.kind(use.node).LabelsOf(rule.resource, *use.held),
                                            rule.node_selector);
  return selects ? amount : 0;
}

inline Amount PartOf(const QuotaRule& rule, std::span<const Use> uses, const Graph& graph) {
  Amount part = 0;
  for (const Use& use : uses) part += PartOf(rule, use, graph);
  return part;
}

// By the rules of a guarantee.
inline std::vector<Amount> NeedsOf(const std::vector<QuotaRule>& rules, std::span<const Use> uses,
                                   const Graph& graph) {
  std::vector<Amount> needs(rules.size());
  for (const Use& use : uses) {
    ForEachRule(rules, use, graph, [&](const QuotaRule& rule, Amount amount) {
      needs[&rule - rules.data()] += amount;
    });
  }
  return needs;
}

// The rule in whose home nodes a pod lies: that of a device before that of cores or memory.
template <typename Rules>
auto LeadingRule(Rules& rules, const Use& use, const Graph& graph) {
  std::pair<decltype(rules.data()), Amount> leading;
  ForEachRule(rules, use, graph, [&](auto& rule, Amount amount) {
    const bool leads = leading.first == nullptr ||
                       (IsExtended(rule.resource) && !IsExtended(leading.first->resource));
    if (leads) leading = {&rule, amount};
  });
  return leading;
}

inline Tier TierOf(std::span<const Use> uses) {
  return std::ranges::max(uses, {}, &Use::tier).tier;
}

}  // namespace orslot
