#include "policies/state/teams/pools.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <utility>

namespace orslot {
namespace {

std::string Describe(__int128 amount, const std::string& resource, const Labels& selector) {
  std::string words = fmt::format(
      "{} of {}",
      FormatAmount(resource, static_cast<Amount>(std::min<__int128>(amount, INT64_MAX))), resource);
  for (const auto& [key, value] : selector) words += fmt::format(" with {}={}", key, value);
  return words;
}

}  // namespace

void Pools::Reset(const Teams& teams) {
  std::vector<const QuotaRule*> rules;
  std::set<std::pair<Labels, std::string>> distinct;
  for (const auto& [name, team] : teams.by_name()) {
    for (const QuotaRule& rule : team->guarantees) {
      if (rule.amount == 0) continue;
      rules.push_back(&rule);
      distinct.emplace(rule.node_selector, rule.resource);
    }
  }
  pools_.clear();
  measured_at_.reset();
  for (const auto& [selector, resource] : distinct) {
    Pool& pool = pools_.emplace_back(Pool{selector, resource});
    for (const QuotaRule* rule : rules) {
      const bool counted_above = rule->within != nullptr && pool.Holds(*rule->within);
      if (pool.Holds(*rule) && !counted_above) pool.promised += rule->amount;
    }
  }
}

void Pools::CountNonPreemptible(const Use& use, int times) {
  if (!use.non_preemptible) return;
  for (Pool& pool : pools_) pool.non_preemptible += __int128{PartOf(pool, use)} * times;
}

bool Pools::IsGuaranteed(std::string_view resource) const {
  return std::ranges::count(pools_, resource, &Pool::resource) > 0;
}

bool Pools::HasRoomForNonPreemptible(std::span<const Use> uses) const {
  Measure();
  return std::ranges::all_of(pools_, [&](const Pool& pool) {
    __int128 more = 0;
    for (const Use& use : uses) more += PartOf(pool, use);
    return more == 0 || pool.promised + pool.non_preemptible + more <= pool.capacity;
  });
}

std::string Pools::Overcommitment(const Team& team) const {
  Measure();
  for (const QuotaRule& rule : team.guarantees) {
    for (const QuotaRule* whole : {&rule, rule.within}) {
      if (whole == nullptr || whole->own >= 0) continue;
      return fmt::format("{} are guaranteed {}, and {} has {}",
                         whole == &rule ? "its children" : "it and its siblings",
                         Describe(whole->amount - whole->own, rule.resource, whole->node_selector),
                         whole == &rule ? "it" : "their parent",
                         FormatAmount(rule.resource, whole->amount));
    }
    for (const Pool& pool : pools_) {
      if (!pool.Holds(rule) || pool.promised <= pool.capacity) continue;
      return fmt::format("teams are guaranteed {}, and the nodes have {}",
                         Describe(pool.promised, pool.resource, pool.node_selector),
                         Describe(pool.capacity, pool.resource, {}));
    }
  }
  return "";
}

Amount Pools::PartOf(const Pool& pool, const Use& use) const {
  const Amount amount = (*use.held)[pool.resource];
  return amount > 0 && HasAll(graph_.kind(use.node).LabelsOf(pool.resource, *use.held),
                              pool.node_selector)
             ? amount
             : 0;
}

void Pools::Measure() const {
  if (std::exchange(measured_at_, graph_.kinds_version()) == graph_.kinds_version()) return;
  for (const Pool& pool : pools_) {
    pool.capacity = 0;
    for (const auto& [kind, nodes] : graph_.kinds()) {
      pool.capacity += __int128{kind.Selected(pool.resource, pool.node_selector)} * nodes;
    }
  }
}

}  // namespace orslot
