#include "policies/assign/place/team_quota.h"

#include <fmt/format.h>

#include <algorithm>

namespace orslot {
namespace {

TeamQuotaVerdict Judge(const Transaction& what_if, const SearchQuery& query,
                       std::span<const Use> uses, const std::optional<GuaranteeScope>& scope) {
  const Guarantees& guarantees = what_if.cluster().guarantees();
  const Team& team = query.prepared->tenant().team();
  const Refunds& refunds = what_if.refunds();
  if (auto limit = guarantees.OverLimit(team, uses, what_if.emptied() ? nullptr : &refunds)) {
    return {what_if.emptied() ? FitFailure::kBeyondLimit : FitFailure::kLimit, std::move(*limit)};
  }
  bool allowed = true;
  if (scope) {
    allowed = guarantees.Covers(*scope->guarantor, uses, scope->basis, refunds);
  } else if (!what_if.emptied() && std::ranges::any_of(uses, &Use::non_preemptible)) {
    allowed = guarantees.pools().HasRoomForNonPreemptible(uses) ||
              guarantees.GuarantorFor(team, uses, refunds) != nullptr;
  }
  return {allowed ? FitFailure::kNone : FitFailure::kUnguaranteed};
}

}  // namespace

bool HasTeamQuota(const Transaction& what_if, const SearchQuery& query) {
  const bool any_guarantee = !what_if.cluster().guarantees().pools().empty();
  return query.prepared->tenant().team().bounded ||
         (any_guarantee && !query.prepared->requirements().preemptible);
}

TeamQuotaVerdict JudgeTeamQuota(const Transaction& what_if, const SearchQuery& query,
                                std::span<const Assignment> assignments) {
  const std::vector<Use> uses = UsesOf(assignments);
  const std::optional<GuaranteeScope>& scope = query.scope;
  if (scope && what_if.cluster().guarantees().NearnessOf(*scope->guarantor, uses) < scope->nearness)
    return {FitFailure::kUnguaranteed};
  return Judge(what_if, query, uses, scope);
}

TeamQuotaVerdict JudgeTeamQuotaOfOne(const Transaction& what_if, const SearchQuery& query,
                                     const Use& use) {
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
  return Judge(what_if, query, {&use, 1}, comes_along ? std::nullopt : query.scope);
}

std::vector<Use> UsesOf(std::span<const Assignment> assignments) {
  std::vector<Use> uses;
  uses.reserve(assignments.size());
  for (const Assignment& assignment : assignments) {
    uses.push_back({assignment.node, &assignment.footprint.total,
                    !assignment.prepared->requirements().preemptible});
  }
  return uses;
}

std::string Describe(const TeamQuotaVerdict& verdict) {
  if (verdict.failure == FitFailure::kUnguaranteed) {
    return "not preemptible, so it may not borrow room that is guaranteed to other teams";
  }
  return fmt::format("over the limit of Allocation {} for {}", verdict.limit.object,
                     verdict.limit.resource);
}

}  // namespace orslot
