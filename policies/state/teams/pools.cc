#include "policies/state/teams/pools.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <utility>

namespace orslot {
namespace {

int DepthOf(const Team& team) { return team.parent ? 1 + DepthOf(*team.parent) : 0; }

// Whether a rule of the team lies within one above it, which the pool counts in its place.
bool IsPartOfAnAncestors(const Team& team, const Labels& selector, const QuotaRule& pool,
                         Period period) {
  const auto holds_it = [&](const ResourceRule& whole) {
    return whole.resources.Has(pool.resource) && HasAll(selector, whole.node_selector) &&
           HasAll(whole.node_selector, pool.node_selector) && whole.period.start <= period.start &&
           period.end <= whole.period.end;
  };
  return team.parent && (std::ranges::any_of(team.parent->spec().team_quota.guaranteed, holds_it) ||
                         IsPartOfAnAncestors(*team.parent, selector, pool, period));
}

std::string Describe(__int128 amount, const std::string& resource, const Labels& selector) {
  std::string words = fmt::format(
      "{} of {}",
      FormatAmount(resource, static_cast<Amount>(std::min<__int128>(amount, INT64_MAX))), resource);
  for (const auto& [key, value] : selector) words += fmt::format(" with {}={}", key, value);
  return words;
}

}  // namespace

void Pools::Reset(const Teams& teams, Time now) {
  std::vector<const QuotaRule*> rules;
  std::set<std::pair<Labels, std::string>> distinct;
  keepers_.clear();
  squatting_.clear();
  has_coming_ = false;
  for (const auto& [name, team] : teams.by_name()) {
    for (const auto& [selector, resources, period] : team->spec().team_quota.guaranteed) {
      if (period.start <= now) continue;
      has_coming_ = true;
      for (const auto& [resource, amount] : resources) distinct.emplace(selector, resource);
    }
    for (const QuotaRule& rule : team->guarantees) {
      if (rule.amount == 0) continue;
      rules.push_back(&rule);
      if (rule.kept > 0) keepers_.push_back({team.get(), &rule});
      distinct.emplace(rule.node_selector, rule.resource);
    }
  }
  std::ranges::stable_sort(keepers_, std::greater(),
                           [](const Keeper& it) { return DepthOf(*it.team); });
  pools_.clear();
  measured_at_.reset();
  for (const auto& [selector, resource] : distinct) {
    Pool& pool = pools_.emplace_back(Pool{{selector, resource}});
    for (const QuotaRule* rule : rules) {
      const bool counted_above = rule->within != nullptr && pool.Holds(*rule->within);
      if (pool.Holds(*rule) && !counted_above) pool.promised += rule->amount;
    }
    if (has_coming_) Foresee(pool, teams, now);
  }
}

void Pools::Foresee(Pool& pool, const Teams& teams, Time now) {
  std::map<Time, __int128> changes;
  for (const auto& [name, team] : teams.by_name()) {
    for (const auto& [selector, resources, period] : team->spec().team_quota.guaranteed) {
      const Amount amount = HasAll(selector, pool.node_selector) ? resources[pool.resource] : 0;
      if (amount == 0 || period.end <= now) continue;
      if (period.start > now) pool.coming.emplace(period.start, 0);
      if (IsPartOfAnAncestors(*team, selector, pool, period)) continue;
      if (period.start > now) changes[period.start] += amount;
      changes[period.end] -= amount;
    }
  }
  __int128 promised = pool.promised;
  auto change = changes.begin();
  for (auto& [start, then] : pool.coming) {
    for (; change != changes.end() && change->first <= start; ++change) promised += change->second;
    then = promised;
  }
}

std::optional<__int128> Pools::MostPromised(const Pool& pool, Period period) {
  std::optional<__int128> most;
  for (auto each = pool.coming.lower_bound(period.start);
       each != pool.coming.end() && each->first < period.end; ++each)
    most = std::max(most.value_or(0), each->second);
  return most;
}

bool Pools::HasRoomLater(const QuotaRule& rule, Amount more, Period period) const {
  Measure();
  return std::ranges::all_of(pools_, [&](const Pool& pool) {
    const std::optional<__int128> promised =
        pool.Holds(rule) || rule.Holds(pool) ? MostPromised(pool, period) : std::nullopt;
    return !promised || *promised + pool.non_preemptible + more <= pool.capacity;
  });
}

void Pools::CountUse(const Use& use, int times) {
  if (keepers_.empty()) return;
  for (Pool& pool : pools_) pool.used += PartOf(pool, use, graph_) * times;
}

void Pools::CountNonPreemptible(const Use& use, int times) {
  if (!use.non_preemptible()) return;
  for (Pool& pool : pools_) pool.non_preemptible += __int128{PartOf(pool, use, graph_)} * times;
}

void Pools::CountSquatter(const Use& use, int times) {
  Resources& held = squatting_[use.node];
  for (Pool& pool : pools_) pool.non_preemptible -= Stranded(pool, use.node, held);
  times > 0 ? held += * use.held : held -= *use.held;
  for (Pool& pool : pools_) pool.non_preemptible += Stranded(pool, use.node, held);
}

void Pools::AddRefund(const Use& use, Refunds& refunds) const {
  if (keepers_.empty()) return;
  for (const Pool& pool : pools_) refunds[&pool].used += PartOf(pool, use, graph_);
}

bool Pools::IsGuaranteed(std::string_view resource) const {
  return std::ranges::any_of(
      pools_, [&](const Pool& pool) { return pool.promised > 0 && pool.resource == resource; });
}

bool Pools::WouldStrand(std::span<const Use> uses) const {
  return std::ranges::any_of(pools_, [&](const Pool& pool) { return StrandedBy(pool, uses) > 0; });
}

bool Pools::HasRoomFor(std::span<const Use> uncovered, std::span<const Use> squatters,
                       Time until) const {
  Measure();
  return std::ranges::all_of(pools_, [&](const Pool& pool) {
    const Amount more =
        PartOf(pool, uncovered, graph_) + std::max<Amount>(StrandedBy(pool, squatters), 0);
    if (more == 0) return true;
    const __int128 promised =
        std::max(pool.promised, MostPromised(pool, {.end = until}).value_or(0));
    return promised == 0 || promised + pool.non_preemptible + more <= pool.capacity;
  });
}

Amount Pools::DevicesWorth(const QuotaRule& rule, NodeId node, const Resources& held) const {
  const NodeKind& kind = graph_.kind(node);
  const Resources& has = kind.recovered.free;
  const Amount devices =
      IsExtended(rule.resource) ? kind.Selected(rule.resource, rule.node_selector) : 0;
  // Each device needs one pod's slot.
  Amount worth = devices - (has[kPods] - held[kPods]) + held[rule.resource];
  for (const std::string_view resource : {kCpu, kMemory}) {
    if (has[resource] > 0)
      worth =
          std::max(worth, static_cast<Amount>(__int128{devices} * held[resource] / has[resource]));
  }
  return std::max(std::clamp<Amount>(worth, 0, devices) / kUnit * kUnit, held[rule.resource]);
}

const std::string* Pools::TakesKept(const Team& team, std::span<const Use> uses,
                                    const Refunds& refunds) const {
  if (keepers_.empty()) return nullptr;
  Measure();
  for (const Pool& pool : pools_) {
    // A workload that only takes its victims' place leaves as much idle as there was.
    const Amount more = PartOf(pool, uses, graph_) - RefundTo(pool, refunds).used;
    const Amount kept = more > 0 ? KeptIdle(pool, team, refunds) : 0;
    if (kept > 0 && pool.used + more + kept > pool.capacity) return &pool.resource;
  }
  return nullptr;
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
  for (const auto& [selector, resources, period] : team.spec().team_quota.guaranteed) {
    for (const Pool& pool : pools_) {
      const bool counts = resources.Has(pool.resource) && HasAll(selector, pool.node_selector);
      const __int128 promised = counts ? MostPromised(pool, period).value_or(0) : 0;
      if (promised <= pool.capacity) continue;
      return fmt::format("from a later date, teams are guaranteed {}, and the nodes have {}",
                         Describe(promised, pool.resource, pool.node_selector),
                         Describe(pool.capacity, pool.resource, {}));
    }
  }
  return "";
}

// How many more than now.
Amount Pools::StrandedBy(const Pool& pool, std::span<const Use> squatters) const {
  std::map<NodeId, Resources> by_node;
  for (const Use& use : squatters) by_node[use.node] += *use.held;
  Amount more = 0;
  for (auto& [node, held] : by_node) {
    if (const auto there = squatting_.find(node); there != squatting_.end()) {
      more -= Stranded(pool, node, there->second);
      held += there->second;
    }
    more += Stranded(pool, node, held);
  }
  return more;
}

Amount Pools::Stranded(const Pool& pool, NodeId node, const Resources& held) const {
  return DevicesWorth(pool, node, held) - held[pool.resource];
}

// What a parent keeps includes what its children do. No team keeps room from those below it.
Amount Pools::KeptIdle(const Pool& pool, const Team& asker, const Refunds& refunds) const {
  std::map<const QuotaRule*, Amount> below;  // Null is above all.
  for (const auto& [team, rule] : keepers_) {
    if (!pool.Holds(*rule)) continue;
    const Amount own =
        asker.IsWithin(*team) ? 0 : rule->kept - rule->used + RefundTo(*rule, refunds).used;
    const QuotaRule* above = rule->within;
    while (above != nullptr && (above->kept == 0 || !pool.Holds(*above))) above = above->within;
    below[above] += std::max(own, below[rule]);
  }
  return below[nullptr];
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
