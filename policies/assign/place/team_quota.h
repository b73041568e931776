// What its team's limit and other teams' guarantees say to a workload.

#pragma once

#include <span>
#include <string>

#include "policies/assign/place/fit_failure.h"
#include "policies/assign/query.h"
#include "policies/state/transaction.h"

namespace orslot {

struct TeamQuotaVerdict {
  FitFailure failure = FitFailure::kNone;
  Breach limit;  // For kLimit and kBeyondLimit.
};

// False if there is nothing to judge, as in most clusters.
bool HasTeamQuota(const Transaction& what_if, const SearchQuery& query);

// Of all the assignments of a workload. `query` is any member's.
TeamQuotaVerdict JudgeTeamQuota(const Transaction& what_if, const SearchQuery& query,
                                std::span<const Assignment> assignments);
// Of one pod, which may be in a group. The same for all nodes of a kind.
TeamQuotaVerdict JudgeTeamQuotaOfOne(const Transaction& what_if, const SearchQuery& query,
                                     const Use& use);

// They point into `assignments`.
std::vector<Use> UsesOf(std::span<const Assignment> assignments);

// "over the limit of Allocation vision for nvidia.com/gpu"
std::string Describe(const TeamQuotaVerdict& verdict);

}  // namespace orslot
