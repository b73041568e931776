// What its team's limit and reservations, and other teams' guarantees, say to a workload.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "policies/assign/place/fit_failure.h"
#include "policies/assign/query.h"
#include "policies/state/transaction.h"

namespace orslot {

struct TeamQuotaVerdict {
  FitFailure failure = FitFailure::kNone;
  Breach limit;  // For kLimit and kBeyondLimit. For kKept, only the resource.
};

// False if there is nothing to judge, as in most clusters.
bool HasTeamQuota(const Transaction& what_if, const SearchQuery& query);
// Of all the assignments of a workload. `query` is any member's.
TeamQuotaVerdict JudgeTeamQuota(const Transaction& what_if, const SearchQuery& query,
                                std::span<const Assignment> assignments);
// Of one pod, which may be in a group. The same for all nodes of a kind.
TeamQuotaVerdict JudgeTeamQuotaOfOne(const Transaction& what_if, const SearchQuery& query,
                                     const Use& use, const Candidate& candidate);
// The part for one pod that depends on the node itself.
FitFailure JudgeTeamQuotaOnNode(const Transaction& what_if, const SearchQuery& query,
                                const Use& use, const Candidate& candidate);
// False if that has nothing to judge.
bool HasTeamQuotaOnNodes(const Transaction& what_if, const SearchQuery& query);

// Their Grant::overtook.
Time WouldOvertake(const Transaction& what_if, const SearchQuery& query,
                   std::span<const Assignment> assignments);
// Whether the booking's end would bear on the verdicts for a workload of `team`.
bool BearsOnTeamQuota(const ClusterState& cluster, const Booking& booking, const Team& team);

// When a pod that starts now says that it will end; kNever if no reservation may rely on that.
Time BackfillEnd(const ClusterState& cluster, const SearchQuery& query, const Candidate& candidate);
// They point into `assignments`.
std::vector<Use> UsesOf(std::span<const Assignment> assignments, Line line);
// "over the limit of Allocation vision for nvidia.com/gpu"
std::string Describe(const TeamQuotaVerdict& verdict);

}  // namespace orslot
