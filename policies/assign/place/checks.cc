#include "policies/assign/place/checks.h"

#include <algorithm>

#include "model/match/fit.h"

namespace orslot {
namespace {

bool InSameDomain(const Node& a, const Node& b, GroupSpec::Within within) {
  return a.zone == b.zone && (within == GroupSpec::Within::kZone || a.rack == b.rack);
}

std::optional<Breach> OverPodLimit(const Sizing& sizing, const ContainerResources& container) {
  for (const auto& [name, limit] : sizing.pod_level.limits) {
    if (std::max(sizing.OfContainers(container.requests)[name], container.limits[name]) > limit) {
      return Breach{"", name};
    }
  }
  return std::nullopt;
}

}  // namespace

Checks::Checks(const Transaction& what_if, const SearchQuery& query)
    : what_if_(what_if),
      graph_(what_if.cluster().graph()),
      query_(query),
      prepared_(*query.prepared),
      guarantees_(what_if.cluster().guarantees()),
      minds_neighbours_(
          query.minds_neighbours &&
          (Neighbours::MayMatter(what_if.cluster(), prepared_) || query.beside_rules)),
      minds_calendar_(!what_if.cluster().calendar().empty() && !what_if.emptied()),
      tier_(query.tier()),
      has_team_quota_on_nodes_(HasTeamQuotaOnNodes(what_if, query)) {
  if (const Allocation* allocation = prepared_.tenant().allocation()) {
    keywords_ = allocation->spec.keywords;
    pays_ = allocation->spec.has_credits && (!query.yielding || allocation->spec.max_debt);
  }
}

FitFailure Checks::Anywhere(const Candidate& candidate) {
  if ((candidate.mix.shapes & ~query_.mutability.allowed) != 0) return FitFailure::kNotAllowed;
  FitFailure nearest = FitFailure::kUnsuited;
  for (const auto& [supply, kinds] : graph_.supplies()) {
    nearest = std::max(nearest, OnSupply(candidate, supply));
  }
  if (nearest != FitFailure::kNone) return Note(nearest);
  return Note(OfPrice(candidate, candidate.lowest_rate / graph_.most_parts()));
}

FitFailure Checks::OnNewNode(const Candidate& candidate) {
  if ((candidate.mix.shapes & ~query_.mutability.allowed) != 0) return FitFailure::kNotAllowed;
  return OnSupply(candidate, graph_.SupplyOfNewNodes());
}

FitFailure Checks::On(const Candidate& candidate, NodeId node) {
  return std::min(Note(OnPlace(candidate, node)), Note(OnKind(candidate, node)));
}

FitFailure Checks::OnPlace(const Candidate& candidate, NodeId node) const {
  const Suits suits = (*candidate.suitability)[node];
  if (suits == Suits::kNever) return FitFailure::kUnsuited;
  if (query_.within != GroupSpec::Within::kCluster &&
      !InSameDomain(graph_.node(node), graph_.node(query_.beside), query_.within)) {
    return FitFailure::kUnsuited;
  }
  if (suits < what_if_.needed()) {
    return suits == Suits::kTainted ? FitFailure::kTainted : FitFailure::kUnavailable;
  }

  if (minds_calendar_ && !SuitsCalendar(candidate, node, query_.starts)) [[unlikely]] {
    return FitFailure::kMaintenance;
  }
  if (minds_neighbours_ || !prepared_.volumes().empty()) [[unlikely]] {
    const FitFailure failure = OnSurroundings(candidate, node);
    if (failure != FitFailure::kNone) return failure;
  }
  const Mutability& mutability = query_.mutability;
  if (!mutability.refused.empty() && std::ranges::binary_search(mutability.refused, node) &&
      (!mutability.written || mutability.written->Has(candidate.mix))) {
    return FitFailure::kRefused;
  }
  if (!mutability.pinned.empty() && !mutability.replaceable &&
      mutability.pinned != graph_.node(node).spec.name) {
    return FitFailure::kRefused;
  }
  if (!query_.spoken_for.empty() && std::ranges::binary_search(query_.spoken_for, node)) {
    return FitFailure::kReserved;
  }
  const Use use{node, &candidate.demand.total, tier_};
  if (has_team_quota_on_nodes_) [[unlikely]] {
    const FitFailure failure = JudgeTeamQuotaOnNode(what_if_, query_, use, candidate);
    if (failure != FitFailure::kNone) {
      broke_team_quota_ = retry_.tenant_loosens = true;  // Its cause can end on another node.
      return failure;
    }
  }
  if (const std::optional<GuaranteeScope>& scope = query_.scope) {
    const bool is_near =
        scope->nearness == HomeNodes::Nearness::kAway ||
        guarantees_.NearnessOf(*scope->guarantor, {&use, 1}, query_.overtaken()) >= scope->nearness;
    return is_near ? FitFailure::kNone : FitFailure::kUnguaranteed;
  }
  const Reservation* reservation = what_if_.ReservationOn(node);
  if (reservation == nullptr) return FitFailure::kNone;
  const bool bars = query_.IsBehind(reservation->holder, reservation->holder < query_.key) &&
                    reservation->Bars(BackfillEnd(what_if_.cluster(), query_, candidate));
  return bars && !MayPass(*reservation, candidate) ? FitFailure::kReserved : FitFailure::kNone;
}

bool Checks::SuitsCalendar(const Candidate& candidate, NodeId node, Time starts) const {
  if (!minds_calendar_) return true;
  const ClusterState& cluster = what_if_.cluster();
  starts = std::max(starts, cluster.now());
  if (cluster.calendar().NextOn(node, starts).start <= starts) return false;
  if (query_.granted == node ||
      !cluster.calendar().MayInterrupt(node, starts, query_.DurationOf(candidate)))
    return true;
  const bool is_doomed = candidate.duration && !prepared_.requirements().checkpoints;
  return !is_doomed && !tier_.non_preemptible && !query_.avoids_maintenance;
}

// A holder that has reserved within its guarantee too is sure of its room there. So it need not
// keep a pod waiting that is crowded out of another.
bool Checks::MayPass(const Reservation& reservation, const Candidate& candidate) const {
  const Team& team = prepared_.tenant().team();
  if (team.guarantees.empty() || !query_.may_backfill || query_.in_group || tier_.non_preemptible ||
      !what_if_.cluster().ReservesInGuarantee(reservation.holder))
    return false;
  retry_.tenant_loosens = true;
  return guarantees_.WouldFitBySize(team, candidate.demand.total, 1, tier_, query_.key.since);
}

FitFailure Checks::OnSurroundings(const Candidate& candidate, NodeId node) const {
  if (query_.granted == node) return FitFailure::kNone;  // kube-scheduler has the last word.
  for (const Suitabilities::Ptr& volume : prepared_.volumes()) {
    if ((*volume)[node] == Suits::kNever) return FitFailure::kVolume;
  }
  return minds_neighbours_ ? neighbours()->On(candidate, node) : FitFailure::kNone;
}

Neighbours* Checks::neighbours() const {
  if (minds_neighbours_ && !neighbours_)
    neighbours_ = std::make_unique<Neighbours>(what_if_, prepared_, query_.labels);
  return neighbours_.get();
}

FitFailure Checks::OnKind(const Candidate& candidate, NodeId node) {
  if (OpinionOn(node) == Opinion::kNo) return FitFailure::kVetoed;
  const NodeKind& kind = graph_.kind(node);
  const FitFailure failure = OnSupply(candidate, kind.supply);
  const bool has_team_quota = HasTeamQuota(what_if_, query_);
  if (failure != FitFailure::kNone || (!pays_ && !has_team_quota)) return failure;
  // A socket or node that is held whole is paid for whole.
  const Demand& demand = candidate.demand;
  const std::optional<Footprint> whole =
      demand.exclusive() ? Place(demand, kind.empty) : std::nullopt;
  const Resources& held = whole ? whole->total : demand.total;
  const Sparse<Resources> most = prepared_.MostHeld(held, node);
  const Use use{node, most.is_set() ? &*most : &held, tier_};
  const FitFailure of_team_quota = has_team_quota ? OfTeamQuota(candidate, use) : FitFailure::kNone;
  if (of_team_quota != FitFailure::kNone) return of_team_quota;
  return OfPrice(candidate, what_if_.cluster().RateOf(*use.held, node));
}

FitFailure Checks::Note(FitFailure failure) {
  met_unknown_failure_ |= TraitsOf(failure).recurs == FailureTraits::Recurs::kUnknown;
  return failure;
}

FitFailure Checks::OfTeamQuota(const Candidate& candidate, const Use& use) {
  const TeamQuotaVerdict verdict = JudgeTeamQuotaOfOne(what_if_, query_, use, candidate);
  if (verdict.failure == FitFailure::kNone) return verdict.failure;
  breach_ = verdict.limit;
  retry_.tenant_loosens = true;
  broke_team_quota_ = true;
  return verdict.failure;
}

FitFailure Checks::OnSupply(const Candidate& candidate, const Supply& supply) {
  for (auto verdict = verdicts_.rbegin(); verdict != verdicts_.rend(); ++verdict) {
    if (verdict->counts == candidate.mix.counts && verdict->device == candidate.mix.device &&
        verdict->supply == supply) {
      return verdict->failure;
    }
  }
  const FitFailure failure = JudgeApplied(candidate, supply);
  verdicts_.push_back({candidate.mix.counts, candidate.mix.device, supply, failure});
  return failure;
}

FitFailure Checks::JudgeApplied(const Candidate& candidate, const Supply& supply) {
  if (const std::optional<Duration>& max = prepared_.time_limits().max;
      max && std::max(candidate.limit, prepared_.requirements().time_limit) > max) {
    return FitFailure::kTooLong;
  }
  const std::optional<AppliedShape> applied = prepared_.Apply(candidate, supply);
  if (!applied) return FitFailure::kUndeliverable;
  const PodRequirements& requirements = prepared_.requirements();
  const Mutability& mutability = query_.mutability;
  const bool is_own = applied == mutability.written;
  const bool claims = !applied->classes->empty() || !requirements.claimed.empty();
  const bool counted = is_own && !mutability.unresized && (!claims || query_.granted);
  if (requirements.advisory || counted) return FitFailure::kNone;
  if (!is_own && mutability.written && !mutability.replaceable &&
      !(mutability.gated && prepared_.CanChangeInPlace(*mutability.written, *applied))) {
    return FitFailure::kOutOfReach;
  }

  const NamespaceConstraints& constraints = prepared_.tenant().constraints();
  if (constraints.empty() && requirements.sizing.pod_level.limits.empty()) {
    return FitFailure::kNone;
  }
  const ContainerResources container = Deliver(requirements, candidate.mix, *applied).resources;
  const ContainerResources usage = UsageOf(requirements, container);
  FitFailure failure = FitFailure::kPodLimit;
  std::optional<Breach> breach = OverPodLimit(requirements.sizing, container);
  if (!breach) {
    failure = FitFailure::kLimitRange;
    breach = constraints.OutOfRange(requirements, container, usage);
  }
  if (!breach) {
    failure = FitFailure::kUnspecified;
    breach = constraints.Unspecified(requirements, container, usage);
  }
  if (!breach && !query_.in_group) {
    failure = FitFailure::kQuota;
    breach = what_if_.OverQuota(prepared_, claims ? prepared_.HeldIn(*applied) : usage,
                                query_.Counted());
  }
  if (!breach) return FitFailure::kNone;
  breach_ = *breach;
  retry_.tenant_loosens = true;
  return failure;
}

FitFailure Checks::OfPrice(const Candidate& candidate, Rate rate) {
  if (!pays_ || rate == 0 || query_.paid) return FitFailure::kNone;
  const Credits cost = CostOf(rate, what_if_.cluster().EstimateFor(candidate.mix.duration));
  const std::optional<Time> until =
      what_if_.LacksCreditsUntil(prepared_.tenant(), cost, query_.yielding);
  if (!until) return FitFailure::kNone;
  if (what_if_.emptied()) return FitFailure::kBeyondMeans;
  lacked_balance_ = retry_.tenant_loosens = true;
  retry_.at = std::min(retry_.at, *until);
  return FitFailure::kBalance;
}

}  // namespace orslot
