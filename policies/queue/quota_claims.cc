#include "policies/queue/quota_claims.h"

#include <algorithm>

namespace orslot {
namespace {

ContainerResources Times(const ContainerResources& each, int times) {
  ContainerResources total;
  for (const auto& [name, amount] : each.requests) total.requests.Set(name, amount * times);
  for (const auto& [name, amount] : each.limits) total.limits.Set(name, amount * times);
  return total;
}

// Its newest member that has a shape; null if there is none.
const QueuedPod* Sample(const Workload& group) {
  const QueuedPods& members = group.members();
  const auto found = std::find_if(members.rbegin(), members.rend(), [](const QueuedPod* member) {
    return member->applied() != nullptr && !member->leaving();
  });
  return found != members.rend() ? *found : nullptr;
}

// What its absent members will use, if they are like the last that came.
ContainerResources Lack(const Workload& group) {
  if (group.awaits_declaration()) return {};
  const QueuedPod& sample = *Sample(group);
  return Times(sample.prepared().UsageIn(*sample.applied()),
               std::max(group.size() - group.started() - group.tally().counted, 0));
}

std::optional<Breach> OverQuota(const PreparedRequest& prepared, const ContainerResources& usage,
                                const ContainerResources& returned = {}) {
  return prepared.tenant().constraints().OverQuota(prepared.requirements(), usage, returned);
}

}  // namespace

std::vector<const Workload*> GatheringIn(const Queue& queue, const std::string& ns) {
  std::vector<const Workload*> groups;
  const auto ids = queue.gathering().find(ns);
  if (ids == queue.gathering().end()) return groups;
  for (const Workload::Id& id : ids->second) {
    const Workload& group = queue.workloads().at(id);
    if (group.tally().counted > 0 && Sample(group) != nullptr) groups.push_back(&group);
  }
  std::ranges::sort(groups, {},
                    [](const Workload* g) { return (*g->members().begin())->serial(); });
  return groups;
}

std::optional<Breach> WouldSplitQuota(const ClusterState& cluster, const Queue& queue,
                                      const Workload* own, const PreparedRequest& prepared,
                                      const AppliedShape& applied, int pods) {
  if (prepared.tenant().constraints().quotas.empty()) return std::nullopt;
  const std::vector<const Workload*> groups = GatheringIn(queue, prepared.requirements().ns);
  ContainerResources wanted = Times(prepared.UsageIn(applied), pods);
  const auto add_shared = [](const Resources& claim, Resources& sum) {
    for (const auto& [name, amount] : claim) {
      if (sum[name] > 0) sum.Add(name, amount);
    }
  };
  for (auto older = groups.begin(); older != groups.end() && *older != own; ++older) {
    // One whose pods have stopped coming claims nothing, or it would hold the others up for good.
    if ((*older)->last_arrival() + cluster.config().group_timeout <= cluster.now()) continue;
    const ContainerResources claim = Lack(**older);
    add_shared(claim.requests, wanted.requests);
    add_shared(claim.limits, wanted.limits);
  }
  std::optional<Breach> breach = OverQuota(prepared, wanted);
  const auto is_rival = [&](const Workload* other) {
    return other != own && Sample(*other)->QuotaUsage()[breach->resource] > 0;
  };
  return breach && std::ranges::any_of(groups, is_rival) ? breach : std::nullopt;
}

bool HaveSplitQuota(const std::vector<const Workload*>& groups) {
  const auto is_short = [](const Workload* group) {
    return OverQuota(Sample(*group)->prepared(), Lack(*group)).has_value();
  };
  if (groups.size() < 2 || !is_short(groups[0])) return false;
  ContainerResources returned;
  for (const Workload* other : std::span(groups).subspan(1)) {
    if (!is_short(other) && Lack(*other) != ContainerResources()) return false;
    for (const auto& [key, pod] : other->queued()) {
      const Mutability& mutability = pod->membership().place->likeness.mutability;
      if (mutability.replaceable) returned += pod->prepared().UsageIn(*mutability.written);
    }
  }
  const ContainerResources lack = Lack(*groups[0]);
  return !OverQuota(Sample(*groups[0])->prepared(), lack, returned);
}

}  // namespace orslot
