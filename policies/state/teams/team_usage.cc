#include "policies/state/teams/team_usage.h"

#include <fmt/format.h>
#include <algorithm>
#include <map>

namespace orslot {
namespace {

std::string IgnoredRule(const RuleSelectors& selectors, std::string_view field,
                        const std::vector<ResourceRule>& rules,
                        const std::vector<ResourceRule>* guarantees) {
  for (const ResourceRule& rule : rules) {
    for (const Resources::Entry& entry : rule.resources) {
      const std::string_view selected = rule.node_selector.empty() ? "" : " that its rule selects";
      if (selectors.Capacity(rule.node_selector, entry.name) == 0)
        return fmt::format("{} names {}, which no node{} has", field, entry.name, selected);
      const auto lies_within = [&](const ResourceRule& it) {
        return it.resources.Has(entry.name) && HasAll(it.node_selector, rule.node_selector);
      };
      if (guarantees != nullptr && std::ranges::none_of(*guarantees, lies_within)) {
        return fmt::format("{} names {}, and no rule of guaranteed lies within what it selects",
                           field, entry.name);
      }
    }
  }
  return "";
}

std::string IgnoredField(const ClusterState& cluster, const Team& team) {
  const AllocationSpec& spec = team.spec();
  const TeamQuota& quota = spec.team_quota;
  const RuleSelectors& selectors = cluster.guarantees().selectors();
  for (const std::string& ignored :
       {IgnoredRule(selectors, "guaranteed", quota.guaranteed, nullptr),
        IgnoredRule(selectors, "limit", quota.limit, nullptr),
        IgnoredRule(selectors, "lendingLimit", quota.lending_limit, &quota.guaranteed)}) {
    if (!ignored.empty()) return ignored;
  }
  if (!spec.has_credits && (spec.max_debt || spec.when_empty != WhenEmpty::kHold)) {
    return fmt::format("{} needs a budget: initial, rate, max, topUps or refill",
                       spec.max_debt ? "maxDebt" : "whenEmpty");
  }
  if (spec.rate == 0 && !spec.refill && (spec.start || spec.end != kNever)) {
    return "start and end bound only what accrues, and it has no rate: to date a guarantee or a "
           "limit, write them on its rule";
  }
  const bool has_budget = spec.initial > 0 || spec.rate > 0 || spec.max || !spec.top_ups.empty();
  const auto is_child = [&](const auto& other) { return other.second->parent.get() == &team; };
  if ((has_budget || !spec.share_by.empty()) &&
      std::ranges::none_of(cluster.TenantsOf(team), &Tenant::exists) &&
      std::ranges::any_of(cluster.teams().by_name(), is_child)) {
    return fmt::format("it has no namespace, and its {} does not reach the teams below it",
                       has_budget ? "budget" : "shareBy");
  }
  return "";
}

std::string InWords(const std::string& resource, Amount amount, std::string_view where,
                    const SchedulerConfig& config) {
  return fmt::format("{} {}{}", resource == config.gpu_resource ? "GPUs" : resource,
                     FormatAmount(resource, amount),
                     where.empty() ? "" : fmt::format(" ({})", where));
}

// A selector's values are enough to tell a model or a zone.
std::string Where(const QuotaRule& rule) {
  std::string where;
  for (const auto& [key, value] : rule.node_selector) where += (where.empty() ? "" : " ") + value;
  return where;
}

RoomInWords InWords(const TeamUsage& usage, const SchedulerConfig& config) {
  const Team& team = *usage.team;
  RoomInWords words;
  for (const QuotaRule& rule : team.guarantees) {
    if (rule.amount > 0)
      words.guaranteed.push_back(InWords(rule.resource, rule.amount, Where(rule), config));
  }
  for (const QuotaRule& rule : team.limits)
    words.limit.push_back(InWords(rule.resource, rule.amount, Where(rule), config));
  for (const auto& [resource, amount] : usage.borrowed)
    words.borrowed.push_back(InWords(resource, amount, "", config));
  for (const auto& [resource, amount] : usage.in_use) {
    std::map<std::string, Amount> selected;
    for (const std::vector<QuotaRule>* rules : {&team.guarantees, &team.limits}) {
      for (const QuotaRule& rule : *rules) {
        if (rule.resource == resource && !rule.node_selector.empty())
          selected.emplace(Where(rule), rule.used);
      }
    }
    Amount other = amount;
    for (const auto& [where, used] : selected) {
      words.in_use.push_back(InWords(resource, used, where, config));
      other -= used;
    }
    if (other > 0)
      words.in_use.push_back(InWords(resource, other, selected.empty() ? "" : "other", config));
  }
  return words;
}

TeamUsage UsageOf(const ClusterState& cluster, const Team& team, const Resources& held) {
  const Pools& pools = cluster.guarantees().pools();
  TeamUsage usage{.team = &team,
                  .overcommitment = pools.Overcommitment(team),
                  .ignored = IgnoredField(cluster, team)};
  Resources beyond = held;
  for (const QuotaRule& rule : team.guarantees)
    beyond.Add(rule.resource, -std::min(rule.used, rule.amount));
  for (const auto& [resource, amount] : held) {
    if (amount == 0 || resource == kPods || IsTypeCounter(resource)) continue;
    usage.in_use.Set(resource, amount);
    if (beyond[resource] > 0 && pools.IsGuaranteed(resource))
      usage.borrowed.Set(resource, beyond[resource]);
  }
  usage.words = InWords(usage, cluster.config());
  return usage;
}

}  // namespace

std::vector<TeamUsage> UsageOfTeams(const ClusterState& cluster, const std::string& after,
                                    size_t most) {
  std::map<const Team*, Resources> held;
  for (const auto& [name, team] : cluster.guarantees().teams().by_name()) {
    for (const Team* each = team.get(); each != nullptr; each = each->parent.get()) {
      held[each] += team->held;
    }
  }
  std::vector<TeamUsage> usages;
  const auto& teams = cluster.teams().by_name();
  for (auto each = teams.upper_bound(after); each != teams.end() && usages.size() < most; ++each)
    usages.push_back(UsageOf(cluster, *each->second, held[each->second.get()]));
  return usages;
}

TeamUsage UsageOfTeam(const ClusterState& cluster, const Team& team) {
  Resources held;
  for (const auto& [name, other] : cluster.guarantees().teams().by_name()) {
    if (other->IsWithin(team)) held += other->held;
  }
  return UsageOf(cluster, team, held);
}

}  // namespace orslot
