#include "policies/assign/place/team_quota.h"

#include <fmt/format.h>

#include <algorithm>

namespace orslot {
namespace {

TermsVerdict Judge(const Transaction& what_if, const SearchQuery& query, std::span<const Use> uses,
                   const std::optional<Claim>& claim) {
  const Guarantees& guarantees = what_if.cluster().guarantees();
  const Team& team = query.prepared->tenant().team();
  const Refunds& refunds = what_if.refunds();
  if (auto limit = guarantees.OverLimit(team, uses, what_if.emptied() ? nullptr : &refunds)) {
    return {what_if.emptied() ? FitFailure::kBeyondLimit : FitFailure::kLimit, std::move(*limit)};
  }
  bool allowed = true;
  if (claim) {
    allowed = guarantees.Covers(*claim->guarantor, uses, claim->basis, refunds);
  } else if (!what_if.emptied() && std::ranges::any_of(uses, &Use::pinned)) {
    allowed =
        guarantees.pools().CanPin(uses) || guarantees.GuarantorFor(team, uses, refunds) != nullptr;
  }
  return {allowed ? FitFailure::kNone : FitFailure::kUnguaranteed};
}

}  // namespace

bool HasTerms(const Transaction& what_if, const SearchQuery& query) {
  const bool any_guarantee = !what_if.cluster().guarantees().pools().empty();
  return query.prepared->tenant().team().bounded ||
         (any_guarantee && !query.prepared->requirements().preemptible);
}

TermsVerdict JudgeTerms(const Transaction& what_if, const SearchQuery& query,
                        std::span<const Assignment> seats) {
  const std::vector<Use> uses = UsesOf(seats);
  const std::optional<Claim>& claim = query.claim;
  if (claim && what_if.cluster().guarantees().NearnessOf(*claim->guarantor, uses) < claim->nearness)
    return {FitFailure::kUnguaranteed};
  return Judge(what_if, query, uses, claim);
}

TermsVerdict JudgeTermsOfOne(const Transaction& what_if, const SearchQuery& query, const Use& use) {
  const Guarantees& guarantees = what_if.cluster().guarantees();
  if (query.granted) {
    return {guarantees.AreAlike(*query.granted, use.node) ? FitFailure::kNone
                                                          : FitFailure::kUnguaranteed};
  }
  // A launcher may hold nothing that is guaranteed, and still be covered with its workers.
  const auto is_guaranteed = [&](const Resources::Entry& held) {
    return held.amount > 0 && guarantees.pools().IsGuaranteed(held.name);
  };
  const bool comes_along = query.in_group && std::ranges::none_of(*use.held, is_guaranteed);
  return Judge(what_if, query, {&use, 1}, comes_along ? std::nullopt : query.claim);
}

std::vector<Use> UsesOf(std::span<const Assignment> seats) {
  std::vector<Use> uses;
  uses.reserve(seats.size());
  for (const Assignment& seat : seats) {
    uses.push_back({seat.node, &seat.footprint.total, !seat.prepared->requirements().preemptible});
  }
  return uses;
}

std::string Describe(const TermsVerdict& verdict) {
  if (verdict.failure == FitFailure::kUnguaranteed) {
    return "not preemptible, so it may not borrow room that is guaranteed to other teams";
  }
  return fmt::format("over the limit of Allocation {} for {}", verdict.limit.object,
                     verdict.limit.resource);
}

}  // namespace orslot
