#include "policies/views.h"

#include <algorithm>

namespace orslot {

void QueueListing::Sort() {
  std::sort(workloads.begin(), workloads.end(), [](const auto& a, const auto& b) {
    const bool a_is_out = IsOutOfTheQueue(a.reason);
    return a_is_out != IsOutOfTheQueue(b.reason) ? !a_is_out : a.key < b.key;
  });
  // A team's services take its foremost places of their priority.
  std::map<std::string, std::vector<size_t>> places;
  for (const WaitingWorkload& it : workloads) {
    if (!it.key.line.batch) places[it.team];
  }
  for (size_t i = 0;
       i < workloads.size() && !places.empty() && !IsOutOfTheQueue(workloads[i].reason); ++i) {
    if (const auto team = places.find(workloads[i].team); team != places.end())
      team->second.push_back(i);
  }
  for (const auto& [team, own] : places) {
    std::vector<WaitingWorkload> moved;
    for (const size_t place : own) moved.push_back(std::move(workloads[place]));
    std::ranges::sort(moved, &QueueKey::IsAheadInTeam, &WaitingWorkload::key);
    for (size_t i = 0; i < own.size(); ++i) workloads[own[i]] = std::move(moved[i]);
  }
}

BalanceView BalanceView::Of(const Allocation& allocation, const AllocationStatus& status,
                            Time now) {
  const auto sum = [now](const std::vector<ResourceRule>& rules) {
    Resources all;
    for (const ResourceRule& rule : rules) {
      if (rule.period.Has(now)) all += rule.resources;
    }
    return all;
  };
  // Every rule of a limit binds, so one without a selector bounds the sum.
  const auto most = [&](const std::vector<ResourceRule>& rules) {
    Resources all = sum(rules);
    for (const ResourceRule& rule : rules) {
      for (const auto& [name, amount] : rule.resources) {
        if (rule.node_selector.empty() && rule.period.Has(now))
          all.Set(name, std::min(all[name], amount));
      }
    }
    return all;
  };
  const AllocationSpec& spec = allocation.spec;
  return {.ns = allocation.name,
          .balance = status.balance,
          .reserved = status.reserved,
          .used = status.used,
          .max = spec.max,
          .rate = spec.rate,
          .has_credits = spec.has_credits,
          .in_use = status.in_use,
          .borrowed = status.borrowed,
          .guaranteed = sum(spec.team_quota.guaranteed),
          .limit = most(spec.team_quota.limit),
          .lending_limit = most(spec.team_quota.lending_limit),
          .valid = status.valid.fault.empty(),
          .guarantee_fits = status.guarantee_fits.fault.empty(),
          .guarantee_kept = status.guarantee_kept.fault.empty(),
          .effective = status.effective.fault.empty(),
          .recent_use_by = status.recent_use_by,
          .namespaces = allocation.namespaces(),
          .parent = spec.team_quota.parent,
          .start = spec.start.value_or(Time()),
          .end = spec.end,
          .refill = spec.refill,
          .words = status.words};
}

}  // namespace orslot
