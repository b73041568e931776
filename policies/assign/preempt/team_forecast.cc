#include "policies/assign/preempt/team_forecast.h"

#include <queue>
#include "policies/assign/preempt/eligibility.h"
#include "policies/tuning.h"

namespace orslot {

namespace {

// The Outlook of a workload that reserves within a guarantee.
class WithinGuarantee {
 public:
  WithinGuarantee(const ClusterState& cluster, const WorkloadRequest& request)
      : cluster_(cluster), query_(request.roles[0].query) {
    query_.group = request.spec.key;
  }

  std::optional<Time> EndOf(const NodeUsage& usage) {
    if (std::exchange(as_of_, cluster_.version()) != cluster_.version()) {
      borrowers_.emplace(cluster_, query_, Grounds::kBorrowed);
      strays_.emplace(cluster_, query_, Grounds::kStrayed);
    }
    const Booking& booking = ClusterState::BookingOf(&usage);

    if (borrowers_->Admits(booking)) return cluster_.now();
    const Guarantees& guarantees = cluster_.guarantees();
    const TeamPtr& guarantor = query_.scope->guarantor;
    if (booking.team().IsWithin(*guarantor) || guarantees.StandingOf(booking).guarantor == nullptr)
      return std::nullopt;
    // Outside its own home nodes, other teams' covered pods may follow one another for ever.
    const Resources nothing;
    if (!guarantees.HasHomeFor(guarantor, {usage.node, &nothing})) return kNever;
    return strays_->Admits(booking) ? std::optional(cluster_.now()) : std::nullopt;
  }

 private:
  const ClusterState& cluster_;

  SearchQuery query_;
  std::optional<uint64_t> as_of_;
  std::optional<Eligibility> borrowers_;
  std::optional<Eligibility> strays_;
};

// Of the team and those below it. One that comes or goes in a pause may make it miss another.
template <typename Visit>
Task<> ForEachBooking(const ClusterState& cluster, TeamPtr team, const Visit& visit) {
  std::vector<std::shared_ptr<const Tenant>> tenants;
  for (const auto& [name, tenant] : cluster.tenants()) {
    if (tenant->team().IsWithin(*team)) tenants.push_back(tenant);
  }
  for (const std::shared_ptr<const Tenant>& tenant : tenants) {
    for (size_t i = 0; i < tenant->bookings().size(); ++i) {
      visit(*tenant->bookings()[i]);
      cluster.clock().CountSteps(kStepsPerGlance);
      if (i % kNodesForecast == kNodesForecast - 1) co_yield kPause;
    }
  }
  co_return Done();
}

// When enough of the team's pods will have ended to give back what the rule is `lacking`. For a
// rule of a guarantee, `tier` is the workload's.
Task<ExpectedEnding> WhenRuleHas(const ClusterState& cluster, TeamPtr team, QuotaRule rule,
                                 Amount lacking, const Outlook& outlook, std::optional<Tier> tier) {
  const Graph& graph = cluster.graph();
  std::vector<std::pair<ExpectedEnding, Amount>> endings;
  const auto note = [&](const Booking& booking) {
    const Standing& standing = cluster.guarantees().StandingOf(booking);
    const bool counts =
        !tier || (standing.guarantor != nullptr && standing.guarantor->IsWithin(*team) &&
                  (standing.guarantor != team.get() || standing.tier >= *tier));
    Amount part = tier ? 0 : PartOf(rule, UseOf(booking), graph);
    ForEachRule(team->guarantees, UseOf(booking), graph, [&](const QuotaRule& its, Amount amount) {
      if (tier && its.Holds(rule) && rule.Holds(its)) part = amount;
    });
    if (counts && part > 0) endings.emplace_back(EndingIn(outlook, booking, cluster.now()), part);
  };
  co_await ForEachBooking(cluster, team, note);
  const auto is_later = [](const auto& a, const auto& b) { return a.first.at > b.first.at; };
  std::priority_queue soonest(is_later, std::move(endings));
  for (; !soonest.empty(); soonest.pop()) {
    if ((lacking -= soonest.top().second) <= 0) co_return soonest.top().first;
  }
  co_return ExpectedEnding();
}

Task<std::optional<Prospect>> FindProspect(ClusterState& cluster, WorkloadRequest request,
                                           TeamPtr team, TeamReservation::Of of,
                                           std::optional<NodeId> on) {
  const bool in_guarantee = of == TeamReservation::kGuarantee;
  for (Role& role : request.roles) {
    role.query.may_backfill = false;
    role.query.under_limit_alone = true;
  }
  std::optional<WithinGuarantee> within;
  if (in_guarantee) {
    request.SetScope(
        GuaranteeScope{.guarantor = team, .basis = Guarantees::Basis::kNothing, .reserved = true});
    within.emplace(cluster, request);
  }
  const Outlook outlook = [&](const NodeUsage& usage) {
    return within ? within->EndOf(usage) : std::nullopt;
  };
  std::optional<Prospect> prospect;
  if (on) {
    prospect = ProspectOn(cluster, request.roles[0].query, *on, outlook);
  } else {
    prospect = co_await ProspectOf(cluster, request, outlook);
  }
  if (!prospect) co_return std::nullopt;

  static_cast<void>(cluster.guarantees());  // Brings the rules up to date after a pause.
  const Graph& graph = cluster.graph();

  std::vector<Use> uses;
  for (const auto& [node, part] : prospect->parts) uses.push_back({node, &part});
  const std::vector<QuotaRule> rules = in_guarantee ? team->guarantees : team->limits;
  const std::optional<Tier> tier =
      in_guarantee ? std::optional(request.roles[0].query.tier()) : std::nullopt;
  for (size_t i = 0; i < rules.size(); ++i) {
    const Amount need =
        in_guarantee ? NeedsOf(rules, uses, graph)[i] : PartOf(rules[i], uses, graph);
    const Amount taken = tier ? rules[i].covered - rules[i].protects.Below(*tier) : rules[i].used;
    const Amount lacking = taken + need - rules[i].amount;
    if (need == 0 || lacking <= 0) continue;
    const ExpectedEnding room =
        co_await WhenRuleHas(cluster, team, rules[i], lacking, outlook, tier);
    if (room.at == kNever) co_return std::nullopt;

    prospect->ready = std::max(prospect->ready, room.at);
    prospect->declared &= room.declared;
  }
  co_return prospect;
}

}  // namespace

Task<std::optional<Prospect>> ProspectInTeam(ClusterState& cluster, WorkloadRequest request,
                                             TeamPtr team, TeamReservation::Of of,
                                             std::optional<NodeId> on) {
  const std::optional<Prospect> anywhere = co_await FindProspect(cluster, request, team, of, on);
  if (on || of != TeamReservation::kGuarantee || anywhere) co_return anywhere;
  // In a large cluster, that search may have given up before it came to the team's own nodes.
  if (cluster.graph().ids().size() <= kNodesForecast || !request.roles[0].query.spoken_for.empty())
    co_return std::nullopt;
  std::vector<bool> has_pods(cluster.graph().id_limit());
  const auto note = [&](const Booking& booking) {
    if (booking.node < has_pods.size()) has_pods[booking.node] = true;
  };
  co_await ForEachBooking(cluster, team, note);
  std::vector<NodeId> others;
  for (NodeId node = 0; node < has_pods.size(); ++node) {
    if (!has_pods[node]) others.push_back(node);
  }
  request.SetSpokenFor(others);
  co_return co_await FindProspect(cluster, request, team, of, on);
}

}  // namespace orslot
