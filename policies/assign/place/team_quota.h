// What its team's limit and other teams' guarantees say to a workload.

#pragma once

#include <span>
#include <string>

#include "policies/assign/place/fit_failure.h"
#include "policies/assign/query.h"
#include "policies/state/transaction.h"

namespace orslot {

struct TermsVerdict {
  FitFailure failure = FitFailure::kNone;
  Breach limit;  // For kLimit and kBeyondLimit.
};

// False if there is nothing to judge, as in most clusters.
bool HasTerms(const Transaction& what_if, const SearchQuery& query);

// Of all the seats of a workload. `query` is any member's.
TermsVerdict JudgeTerms(const Transaction& what_if, const SearchQuery& query,
                        std::span<const Assignment> seats);
// Of one pod, which may be in a group. The same for all nodes of a kind.
TermsVerdict JudgeTermsOfOne(const Transaction& what_if, const SearchQuery& query, const Use& use);

// They point into `seats`.
std::vector<Use> UsesOf(std::span<const Assignment> seats);

// "over the limit of Allocation vision for nvidia.com/gpu"
std::string Describe(const TermsVerdict& verdict);

}  // namespace orslot
