#include "policies/cycle/walk.h"

#include <algorithm>
#include "policies/state/transaction.h"
#include "policies/task.h"

namespace orslot {

std::optional<Wants> WantsOf(const ClusterState& cluster, const PreparedRequest& prepared,
                             ShapeSet allowed, const RetryWhen& retry, bool may_claim) {
  if (!prepared.complete()) return std::nullopt;
  const ShapeSet hopeful =
      allowed & (retry.exhausted | retry.awaited | (retry.lacking ? retry.lacking->shapes : 0));
  Wants wants;
  for (const CandidatePtr& candidate : prepared.candidates()) {
    if ((candidate->mix.shapes & ~hopeful) != 0) continue;
    Shelf::Label label{candidate->suitability};
    Want want{.declared = candidate->mix.duration.value_or(Duration::max()),
              .estimate = cluster.EstimateFor(candidate->mix.duration),
              .may_claim = may_claim,
              .may_preempt = may_claim && prepared.requirements().may_preempt};
    for (const auto& [name, amount] : candidate->demand.total) {
      if (amount == 0) continue;
      if (label.resources.size() == Want::kMostResources) return std::nullopt;
      want.amounts[label.resources.size()] = amount;
      label.resources.push_back(name);
    }
    if (retry.lacking) {
      want.cost = retry.lacking->cost;
      want.below = (want.cost + want.estimate.count() - 1) / want.estimate.count();
      if (want.below <= candidate->lowest_rate) want.below = 0;
    }
    wants.try_emplace(std::move(label), want).first->second.Widen(want);
  }
  return wants;
}

Time WhenAffordable(ClusterState& cluster, const Tenant& tenant, const Shelf& shelf) {
  const Credits cost = shelf.least().cost;
  if (cost == Want::kUnbounded) return kNever;
  const std::optional<Time> until =
      Transaction(cluster).LacksCreditsUntil(tenant, cost, tenant.yields());
  return std::max(until.value_or(Time()), cluster.now() + Duration(1));
}

std::optional<ClassId> Walk::Next() {
  if (shelf_->empty()) return std::nullopt;
  cluster_.clock().CountSteps(kStepsPerGlance + std::ssize(gains_) * kStepsPerNode);
  const std::vector<Opening> openings = Openings();
  const auto serves = [&](const QueueKey& key, const Want& want) {
    if (aim_ == Aim::kGuarantee) return HasGuarantee(want);
    return std::ranges::any_of(openings, [&](const auto& it) { return HasRoom(it, key, want); }) ||
           (want.cost != Want::kUnbounded && HasCredits(want.cost)) || HasRank(key, want);
  };
  if (!serves(shelf_->first_key(), shelf_->least())) return std::nullopt;
  const Shelf::Entry* entry = shelf_->Find(passed_, serves);
  if (entry == nullptr) return std::nullopt;
  found_ = entry->key;
  return entry->id;
}

// The gained nodes that may serve some class on the shelf.
std::vector<Walk::Opening> Walk::Openings() const {
  std::vector<Opening> openings;
  if (aim_ == Aim::kGuarantee) return openings;
  const Graph& graph = cluster_.graph();
  const auto& [suitability, resources] = shelf_->label();
  for (const NodeId node : gains_) {
    if ((*suitability)[node] != Suits::kNow) continue;
    Opening opening{node};
    for (size_t i = 0; i < resources.size(); ++i) {
      opening.free[i] = graph.room(node).free[resources[i]];
    }
    if (HasRoom(opening, shelf_->first_key(), shelf_->least())) openings.push_back(opening);
  }
  return openings;
}

bool Walk::HasRoom(const Opening& opening, const QueueKey& key, const Want& want) const {
  if (want.below == 0 || !std::ranges::equal(want.amounts, opening.free, std::less_equal())) {
    return false;
  }
  if (cluster_.reservations().IsClosed(opening.node)) {
    const Time now = cluster_.now();
    const bool backfills = want.declared != Duration::max() && !tenant_->overrunning(now);
    const Time ends = backfills ? now + want.declared : kNever;
    if (cluster_.reservations().On(opening.node)->Bars(key, ends)) return false;
  }
  // Those of a namespace that yields are left to its other walk, if they cannot pay.
  const bool may_yield = aim_ == Aim::kPaying && tenant_->yields();
  if (want.below == Want::kUnbounded && !may_yield) return true;
  const Rate rate = cluster_.RateOf(ResourcesOf(want), opening.node);
  return rate < want.below && (!may_yield || HasCredits(CostOf(rate, want.estimate)));
}

bool Walk::HasCredits(Credits cost) const {
  return !Transaction(cluster_).LacksCreditsUntil(*tenant_, cost, aim_ == Aim::kNotPaying);
}

bool Walk::HasGuarantee(const Want& want) const {
  if (!want.may_claim || cluster_.guarantees().pools().empty()) return false;
  const std::vector<std::string>& resources = shelf_->label().resources;
  for (const Team* team = &tenant_->team(); team != nullptr; team = team->parent.get()) {
    for (const QuotaRule& rule : team->guarantees) {
      const auto needed = std::ranges::find(resources, rule.resource);
      if (needed == resources.end()) continue;
      if (rule.covered + want.amounts[needed - resources.begin()] <= rule.amount) return true;
    }
  }
  return false;
}

// As MayOutrank.
bool Walk::HasRank(const QueueKey& key, const Want& want) const {
  if (gains_.empty()) return false;
  return (want.may_preempt && key.priority > cluster_.lowest_priority().value_or(INT32_MAX)) ||
         (want.may_claim && tenant_->allocation() != nullptr && !cluster_.borrowers().empty());
}

Resources Walk::ResourcesOf(const Want& want) const {
  const std::vector<std::string>& names = shelf_->label().resources;
  Resources resources;
  for (size_t i = 0; i < names.size(); ++i) resources.Set(names[i], want.amounts[i]);
  return resources;
}

}  // namespace orslot
