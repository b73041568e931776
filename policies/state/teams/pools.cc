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
  by_selector_.assign(selectors_.size(), {});
  for (const auto& [selector, resource] : distinct) {
    by_selector_[selectors_.IdOf(selector)].push_back(pools_.size());
    pools_.push_back({{selector, resource}});
  }
  guaranteed_.clear();
  for (const QuotaRule* rule : rules) {
    for (const size_t i : With(selectors_.MetBy(rule->node_selector))) {
      Pool& pool = pools_[i];
      if (!pool.Holds(*rule) || (rule->within != nullptr && pool.Holds(*rule->within))) continue;
      pool.promised += rule->amount;
      guaranteed_.insert(pool.resource);
    }
  }
  if (has_coming_) Foresee(teams, now);
}

std::vector<size_t> Pools::With(const RuleSelectors::Ids& selectors) const {
  std::vector<size_t> found;
  for (const size_t id : selectors) std::ranges::copy(by_selector_[id], std::back_inserter(found));
  return found;
}

std::vector<size_t> Pools::Under(std::span<const Use> uses) const {
  RuleSelectors::Ids ids;
  for (const Use& use : uses)
    std::ranges::copy(selectors_.Of(graph_.kind(use.node)), std::back_inserter(ids));
  std::ranges::sort(ids);
  ids.erase(std::unique(ids.begin(), ids.end()), ids.end());
  return With(ids);
}

void Pools::Foresee(const Teams& teams, Time now) {
  std::vector<std::map<Time, __int128>> changes(pools_.size());
  for (const auto& [name, team] : teams.by_name()) {
    for (const auto& [selector, resources, period] : team->spec().team_quota.guaranteed) {
      for (const size_t i : With(selectors_.MetBy(selector))) {
        const Amount amount = resources[pools_[i].resource];
        if (amount == 0 || period.end <= now) continue;
        if (period.start > now) pools_[i].coming.emplace(period.start, 0);
        if (IsPartOfAnAncestors(*team, selector, pools_[i], period)) continue;
        if (period.start > now) changes[i][period.start] += amount;
        changes[i][period.end] -= amount;
      }
    }
  }
  for (size_t i = 0; i < pools_.size(); ++i) {
    __int128 promised = pools_[i].promised;
    auto change = changes[i].begin();
    for (auto& [start, then] : pools_[i].coming) {
      for (; change != changes[i].end() && change->first <= start; ++change)
        promised += change->second;
      then = promised;
    }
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
  for (const size_t i : Under({&use, 1})) pools_[i].used += PartOf(pools_[i], use, graph_) * times;
}

// Every booking of another scheduler's comes here, so it makes no list.
void Pools::CountNonPreemptible(const Use& use, int times) {
  if (!use.non_preemptible() || empty()) return;
  for (const size_t id : selectors_.Of(graph_.kind(use.node))) {
    for (const size_t i : by_selector_[id])
      pools_[i].non_preemptible += __int128{PartOf(pools_[i], use, graph_)} * times;
  }
}

void Pools::CountSquatter(const Use& use, int times) {
  Resources& held = squatting_[use.node];
  const std::vector<size_t> here = Under({&use, 1});
  for (const size_t i : here) pools_[i].non_preemptible -= Stranded(pools_[i], use.node, held);
  times > 0 ? held += * use.held : held -= *use.held;
  for (const size_t i : here) pools_[i].non_preemptible += Stranded(pools_[i], use.node, held);
}

void Pools::AddRefund(const Use& use, Refunds& refunds) const {
  if (keepers_.empty()) return;
  for (const size_t i : Under({&use, 1}))
    refunds[&pools_[i]].used += PartOf(pools_[i], use, graph_);
}

bool Pools::WouldStrand(std::span<const Use> uses) const {
  return std::ranges::any_of(Under(uses),
                             [&](size_t i) { return StrandedBy(pools_[i], uses) > 0; });
}

bool Pools::HasRoomFor(std::span<const Use> uncovered, std::span<const Use> squatters,
                       Time until) const {
  Measure();
  const auto has_room = [&](size_t i) {
    const Pool& pool = pools_[i];
    const Amount more =
        PartOf(pool, uncovered, graph_) + std::max<Amount>(StrandedBy(pool, squatters), 0);
    if (more == 0) return true;
    const __int128 promised =
        std::max(pool.promised, MostPromised(pool, {.end = until}).value_or(0));
    return promised == 0 || promised + pool.non_preemptible + more <= pool.capacity;
  };
  return std::ranges::all_of(Under(uncovered), has_room) &&
         std::ranges::all_of(Under(squatters), has_room);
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
  for (const size_t i : Under(uses)) {
    const Pool& pool = pools_[i];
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
    for (const size_t i : With(selectors_.MetBy(rule.node_selector))) {
      const Pool& pool = pools_[i];
      if (!pool.Holds(rule) || pool.promised <= pool.capacity) continue;
      return fmt::format("teams are guaranteed {}, and the nodes have {}",
                         Describe(pool.promised, pool.resource, pool.node_selector),
                         Describe(pool.capacity, pool.resource, {}));
    }
  }
  for (const auto& [selector, resources, period] : team.spec().team_quota.guaranteed) {
    for (const size_t i : With(selectors_.MetBy(selector))) {
      const Pool& pool = pools_[i];
      const bool counts = resources.Has(pool.resource);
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
  for (const Pool& pool : pools_)
    pool.capacity = selectors_.Capacity(pool.node_selector, pool.resource);
}

}  // namespace orslot
