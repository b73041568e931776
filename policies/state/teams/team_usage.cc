#include "policies/state/teams/team_usage.h"

#include <algorithm>
#include <map>

namespace orslot {
namespace {

TeamUsage UsageOf(const Team& team, const Resources& held, const Pools& pools) {
  TeamUsage usage{.team = &team, .overcommitment = pools.Overcommitment(team)};
  Resources beyond = held;
  for (const QuotaRule& rule : team.guarantees)
    beyond.Add(rule.resource, -std::min(rule.used, rule.amount));
  for (const auto& [resource, amount] : held) {
    if (amount == 0 || resource == kPods || IsTypeCounter(resource)) continue;
    usage.in_use.Set(resource, amount);
    if (beyond[resource] > 0 && pools.IsGuaranteed(resource))
      usage.borrowed.Set(resource, beyond[resource]);
  }
  return usage;
}

}  // namespace

std::vector<TeamUsage> UsageOfTeams(const ClusterState& cluster) {
  const Pools& pools = cluster.guarantees().pools();
  std::map<const Team*, Resources> held;
  for (const auto& [name, team] : cluster.teams().by_name()) {
    for (const Team* each = team.get(); each != nullptr; each = each->parent.get()) {
      held[each] += team->held;
    }
  }
  std::vector<TeamUsage> usages;
  for (const auto& [name, team] : cluster.teams().by_name()) {
    usages.push_back(UsageOf(*team, held[team.get()], pools));
  }
  return usages;
}

TeamUsage UsageOfTeam(const ClusterState& cluster, const Team& team) {
  const Pools& pools = cluster.guarantees().pools();
  Resources held;
  for (const auto& [name, other] : cluster.teams().by_name()) {
    if (other->IsWithin(team)) held += other->held;
  }
  return UsageOf(team, held, pools);
}

}  // namespace orslot
