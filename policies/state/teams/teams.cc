#include "policies/state/teams/teams.h"

#include <fmt/format.h>

#include <tuple>

namespace orslot {
namespace {

// As in prices, rules with a selector are the exceptions, wherever they are listed.
std::vector<QuotaRule> RulesOf(const std::vector<ResourceRule>& written, Time now) {
  std::vector<QuotaRule> rules;
  for (const auto& [selector, resources, period] : written) {
    if (!period.Has(now)) continue;
    for (const auto& [name, amount] : resources) {
      rules.push_back({.node_selector = selector,
                       .resource = name,
                       .amount = amount,
                       .ends = period.end != kNever,
                       .own = amount});
    }
  }
  std::stable_partition(rules.begin(), rules.end(),
                        [](const QuotaRule& rule) { return !rule.node_selector.empty(); });
  return rules;
}

// Rules of `guaranteed` that select the same add up.
std::vector<ResourceRule> Summed(const std::vector<ResourceRule>& written, Time now) {
  std::vector<ResourceRule> summed;
  for (const ResourceRule& rule : written) {
    if (!rule.period.Has(now)) continue;
    const auto same = std::ranges::find(summed, rule.node_selector, &ResourceRule::node_selector);
    same != summed.end() ? void(same->resources += rule.resources) : summed.push_back(rule);
  }
  return summed;
}

// A rule of `lendingLimit` that selects several of the guarantee's is shared out by their sizes.
void KeepBack(const QuotaRule& lending, std::vector<QuotaRule>& guarantees) {
  __int128 all = 0;
  for (const QuotaRule& rule : guarantees) all += lending.Holds(rule) ? rule.amount : 0;
  if (all <= lending.amount) return;
  for (QuotaRule& rule : guarantees) {
    if (!lending.Holds(rule)) continue;
    rule.kept =
        std::max(rule.kept, static_cast<Amount>(rule.amount * (all - lending.amount) / all));
  }
}

void Nest(Team& team) {
  for (const Team* each = &team; each != nullptr; each = each->parent.get()) {
    team.bounded |= !each->guarantees.empty() || !each->limits.empty();
  }
  for (QuotaRule& rule : team.guarantees) {
    for (Team* above = team.parent.get(); above != nullptr; above = above->parent.get()) {
      QuotaRule* const whole = RuleFor(above->guarantees, rule.resource, rule.node_selector);
      if (whole == nullptr) continue;
      whole->own -= rule.amount;
      rule.within = whole;
      break;
    }
  }
}

void NoteLosses(Team& team, Time now) {
  for (const auto& [selector, resources, period] : team.spec().team_quota.guaranteed) {
    for (const auto& [name, amount] : resources) {
      for (QuotaRule& rule : team.guarantees) {
        if (period.Has(now) && period.end != kNever && rule.resource == name &&
            rule.node_selector == selector)
          rule.losses[period.end] += amount;
      }
      for (Team* above = team.parent.get(); above != nullptr && period.start > now;
           above = above->parent.get()) {
        QuotaRule* const whole = RuleFor(above->guarantees, name, selector);
        if (whole == nullptr) continue;
        whole->losses[period.start] += amount;
        break;
      }
    }
  }
}

}  // namespace

TeamPtr Teams::Find(std::string_view name) const {
  const auto found = by_name_.find(name);
  return found != by_name_.end() ? found->second : nullptr;
}

TeamPtr Teams::OwnerOf(const std::string& ns) const {
  const auto listed = listed_by_.find(ns);
  if (listed == listed_by_.end()) return nullptr;
  return Find(listed->second.begin()->name);
}

void Teams::Add(const TeamPtr& team) {
  by_name_[team->name()] = team;
  for (const std::string& ns : team->allocation()->namespaces()) {
    listed_by_[ns].insert(Lister::Of(*team, ns));
  }
}

void Teams::Remove(const Team& team) {
  for (const std::string& ns : team.allocation()->namespaces()) {
    listed_by_[ns].erase(Lister::Of(team, ns));
    if (listed_by_[ns].empty()) listed_by_.erase(ns);
  }
  by_name_.erase(team.name());
}

Time Teams::NextChangeAfter(Time now) const {
  Time next = kNever;
  for (const auto& [name, team] : by_name_) {
    const TeamQuota& quota = team->spec().team_quota;
    for (const auto* rules : {&quota.guaranteed, &quota.limit}) {
      for (const ResourceRule& rule : *rules) {
        const Time change = rule.period.start > now ? rule.period.start : rule.period.end;
        if (change > now) next = std::min(next, change);
      }
    }
  }
  return next;
}

TimeLimits Teams::TimeLimitsOf(const Team& team) const {
  TimeLimits limits;
  const Team* each = &team;
  for (int depth = 0; each != nullptr && each->allocation() != nullptr && depth <= kMostAncestors;
       ++depth) {
    limits = limits.Within(each->spec().team_quota.time_limits);
    each = Find(each->spec().team_quota.parent).get();
  }
  return limits;
}

void Teams::Resolve(Time now) {
  for (const auto& [name, team] : by_name_) {
    const TeamQuota& team_quota = team->spec().team_quota;
    team->mistake = MistakeOfParents(*team);
    team->parent = team->mistake.empty() ? Find(team_quota.parent) : nullptr;
    if (team->mistake.empty()) team->mistake = MistakeOfNamespaces(*team);
    if (team->mistake.empty()) team->mistake = team_quota.problem;
    team->guarantees = RulesOf(Summed(team_quota.guaranteed, now), now);
    for (const QuotaRule& lending : RulesOf(team_quota.lending_limit, now))
      KeepBack(lending, team->guarantees);
    team->limits = RulesOf(team_quota.limit, now);
    team->bounded = false;
  }
  for (const auto& [name, team] : by_name_) {
    Nest(*team);
    NoteLosses(*team, now);
  }
}

std::string Teams::MistakeOfParents(const Team& team) const {
  std::vector<std::string_view> path = {team.name()};
  for (const Team* each = &team; !each->spec().team_quota.parent.empty();) {
    const std::string& parent = each->spec().team_quota.parent;
    const bool again = std::ranges::count(path, parent) > 0;
    path.emplace_back(parent);
    if (again) return fmt::format("its parents form a cycle: {}", fmt::join(path, " > "));
    if (std::ssize(path) > kMostAncestors + 1) {
      return fmt::format("it has more than {} ancestors", kMostAncestors);
    }
    const TeamPtr next = Find(parent);
    if (!next) return fmt::format("{}, the parent of {}, does not exist", parent, each->name());
    each = next.get();
  }
  return "";
}

std::string Teams::MistakeOfNamespaces(const Team& team) const {
  for (const std::string& ns : team.allocation()->namespaces()) {
    const std::set<Lister>& listers = listed_by_.at(ns);
    if (listers.size() == 1) continue;
    const std::string& other =
        listers.begin()->name != team.name() ? listers.begin()->name : listers.rbegin()->name;
    return fmt::format("the namespace {} is in the Allocation {} too, and counts for {}", ns, other,
                       OwnerOf(ns)->name());
  }
  return "";
}

}  // namespace orslot
