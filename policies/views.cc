#include "policies/views.h"

#include <algorithm>

namespace orslot {

void QueueListing::Sort() {
  std::sort(workloads.begin(), workloads.end(), [](const auto& a, const auto& b) {
    const bool a_is_out = IsOutOfTheQueue(a.reason);
    return a_is_out != IsOutOfTheQueue(b.reason) ? !a_is_out : a.key < b.key;
  });
}

BalanceView BalanceView::Of(const Allocation& allocation, const AllocationStatus& status) {
  const auto sum = [](const std::vector<ResourceRule>& rules) {
    Resources all;
    for (const ResourceRule& rule : rules) all += rule.resources;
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
          .limit = sum(spec.team_quota.limit),
          .valid = status.valid.fault.empty(),
          .guarantee_fits = status.guarantee_fits.fault.empty(),
          .namespaces = allocation.namespaces(),
          .parent = spec.team_quota.parent,
          .start = spec.start.value_or(Time()),
          .end = spec.end};
}

}  // namespace orslot
