#include "policies/state/teams/rule_selectors.h"

#include <algorithm>
#include <utility>

namespace orslot {

void RuleSelectors::Reset(const Teams& teams) {
  std::map<Labels, size_t> ids;
  for (const auto& [name, team] : teams.by_name()) {
    const TeamQuota& quota = team->spec().team_quota;
    for (const auto* rules : {&quota.guaranteed, &quota.limit, &quota.lending_limit}) {
      for (const ResourceRule& rule : *rules) ids.try_emplace(rule.node_selector);
    }
  }
  size_t next = 0;
  for (auto& [selector, id] : ids) id = next++;
  if (ids == ids_) return;

  ids_ = std::move(ids);
  by_id_.clear();
  by_label_.clear();
  by_kind_.clear();
  capacities_.clear();
  for (const auto& [selector, id] : ids_) {
    by_id_.push_back(&selector);
    const auto rarest = std::ranges::min_element(
        selector, {}, [&](const auto& label) { return by_label_[Label(label)].size(); });
    by_label_[rarest != selector.end() ? Label(*rarest) : Label()].push_back(id);
  }
}

RuleSelectors::Ids RuleSelectors::MetBy(const Labels& labels) const {
  Ids met;
  const auto look_under = [&](Label label) {
    const auto filed = by_label_.find(label);
    if (filed == by_label_.end()) return;
    for (const size_t id : filed->second) {
      if (HasAll(labels, *by_id_[id])) met.push_back(id);
    }
  };
  look_under({});
  for (const auto& label : labels) {
    if (Label(label) != Label()) look_under(label);
  }
  std::ranges::sort(met);
  return met;
}

const RuleSelectors::Ids& RuleSelectors::Of(const NodeKind& kind) const {
  FollowKinds();
  const auto [entry, is_new] = by_kind_.try_emplace(&kind);
  Ids& ids = entry->second;
  if (!is_new) return ids;
  ids = MetBy(kind.labels);
  for (const NodeKind::Devices& devices : kind.devices)
    std::ranges::copy(MetBy(devices.labels), std::back_inserter(ids));
  std::ranges::sort(ids);
  ids.erase(std::unique(ids.begin(), ids.end()), ids.end());
  return ids;
}

__int128 RuleSelectors::Capacity(const Labels& selector, const std::string& resource) const {
  FollowKinds();
  if (capacities_.empty()) {
    capacities_.resize(size());
    for (const auto& [kind, nodes] : graph_.kinds()) {
      for (const size_t id : Of(kind)) {
        for (const auto& [name, amount] : kind.recovered.free)
          capacities_[id][name] += __int128{kind.Selected(name, *by_id_[id])} * nodes;
      }
    }
  }
  const auto& capacities = capacities_[IdOf(selector)];
  const auto found = capacities.find(resource);
  return found != capacities.end() ? found->second : 0;
}

void RuleSelectors::FollowKinds() const {
  if (std::exchange(kinds_version_, graph_.kinds_version()) == graph_.kinds_version()) return;
  by_kind_.clear();
  capacities_.clear();
}

}  // namespace orslot
