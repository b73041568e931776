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
  std::vector<const Line*> lines;
  std::set<std::pair<Labels, std::string>> distinct;
  for (const auto& [name, team] : teams.by_name()) {
    for (const Line& line : team->guarantees) {
      if (line.amount == 0) continue;
      lines.push_back(&line);
      distinct.emplace(line.node_selector, line.resource);
    }
  }
  pools_.clear();
  measured_at_.reset();
  for (const auto& [selector, resource] : distinct) {
    Pool& pool = pools_.emplace_back(Pool{selector, resource});
    for (const Line* line : lines) {
      const bool counted_above = line->within != nullptr && pool.Holds(*line->within);
      if (pool.Holds(*line) && !counted_above) pool.promised += line->amount;
    }
  }
}

void Pools::Pin(const Use& use, int times) {
  if (!use.pinned) return;
  for (Pool& pool : pools_) pool.pinned += __int128{PartOf(pool, use)} * times;
}

bool Pools::IsGuaranteed(std::string_view resource) const {
  return std::ranges::count(pools_, resource, &Pool::resource) > 0;
}

bool Pools::CanPin(std::span<const Use> uses) const {
  Measure();
  return std::ranges::all_of(pools_, [&](const Pool& pool) {
    __int128 more = 0;
    for (const Use& use : uses) more += PartOf(pool, use);
    return more == 0 || pool.promised + pool.pinned + more <= pool.capacity;
  });
}

std::string Pools::Overcommitment(const Team& team) const {
  Measure();
  for (const Line& line : team.guarantees) {
    for (const Line* whole : {&line, line.within}) {
      if (whole == nullptr || whole->own >= 0) continue;
      return fmt::format("{} are guaranteed {}, and {} has {}",
                         whole == &line ? "its children" : "it and its siblings",
                         Describe(whole->amount - whole->own, line.resource, whole->node_selector),
                         whole == &line ? "it" : "their parent",
                         FormatAmount(line.resource, whole->amount));
    }
    for (const Pool& pool : pools_) {
      if (!pool.Holds(line) || pool.promised <= pool.capacity) continue;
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
