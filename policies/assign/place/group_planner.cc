#include "policies/assign/place/group_planner.h"

#include <algorithm>
#include <functional>
#include <map>
#include <set>

#include "policies/assign/place/group_assigner.h"
#include "policies/selection/durations.h"

namespace orslot {
namespace {

constexpr size_t kMostUnmixedCasts = 256;

using Domain = std::vector<NodeId>;

// Nodes without the label form no domain, unless no node has it.
std::vector<Domain> Domains(const Graph& graph, GroupSpec::Within within, const std::string& near) {
  using Within = GroupSpec::Within;
  if (within == Within::kCluster && near.empty()) return {graph.ids()};
  std::map<std::pair<std::string_view, std::string_view>, Domain> by_name;
  for (const NodeId id : graph.ids()) {
    const Node& node = graph.node(id);
    if (within != Within::kCluster) {
      by_name[{within == Within::kRack ? node.rack : node.zone, node.zone}].push_back(id);
    } else if (const auto label = node.spec.labels.find(near); label != node.spec.labels.end()) {
      by_name[{label->second, ""}].push_back(id);
    }
  }
  const bool any_named = !by_name.empty() && !by_name.rbegin()->first.first.empty();
  std::vector<Domain> domains;
  for (auto& [name, nodes] : by_name) {
    if (!any_named || !name.first.empty()) domains.push_back(std::move(nodes));
  }
  return domains;
}

// By more than their Makeup.
bool TellsNodesApart(const SearchQuery& query) {
  return !query.prepared->complete() || !query.mutability.refused.empty() ||
         !query.spoken_for.empty() || query.claim || query.granted ||
         query.within != GroupSpec::Within::kCluster;
}

// Each node's room, and the candidates that it suits. Once emptied, most racks are made up alike.
using Makeup = std::pair<std::vector<const Room*>, std::vector<Suits>>;

Makeup MakeupOf(const Domain& domain, const Kind& kind, const Transaction& what_if) {
  Makeup makeup;
  for (const NodeId node : domain) {
    makeup.first.push_back(&what_if.room(node));
    for (const CandidatePtr& candidate : kind.query.prepared->candidates()) {
      makeup.second.push_back((*candidate->suitability)[node]);
    }
  }
  return makeup;
}

// That of the first role whose policy weighs groups; null if none does.
const Selection* CostingOf(const WorkloadRequest& request) {
  for (const Role& role : request.roles) {
    const Selection& selection = role.query.prepared->selection();
    if (selection.GroupCost({})) return &selection;
  }
  return nullptr;
}

Duration DurationOf(const PreparedRequest& prepared, const Candidate& candidate) {
  return ComparableDuration(prepared.request(), candidate.mix, /*unknown=*/Duration(0));
}

// The cast in each way that gives a role one shape, the preferred first. Sets `all` to false if
// those are too many.
std::vector<Cast> Unmixed(const Cast& cast, bool& all) {
  std::vector<std::vector<const Kind*>> roles;
  for (const Kind& kind : cast) {
    roles.resize(std::max(roles.size(), kind.role + 1));
    roles[kind.role].push_back(&kind);
  }
  struct Way {
    std::vector<const Mix*> mixes;  // By role.
    Counts taken = Counts(kMaxShapes);
  };
  std::vector<Way> ways(1);
  for (const std::vector<const Kind*>& kinds : roles) {
    const Kind& first = *kinds[0];
    const std::vector<CandidatePtr>& candidates = first.query.prepared->candidates();
    std::vector<Way> longer;
    for (size_t rank = 0; rank < std::min(candidates.size(), kMaxShapes); ++rank) {
      const Mix& mix = candidates[rank]->mix;
      if ((!first.label.empty() && mix.label != first.label) ||
          (mix.shapes & ~first.query.mutability.allowed) != 0) {
        continue;
      }
      for (const Way& way : ways) {
        Way& added = longer.emplace_back(way);
        added.mixes.push_back(&mix);
        for (const Kind* kind : kinds) added.taken[rank] += static_cast<int>(kind->members.size());
      }
    }
    std::ranges::stable_sort(longer, std::greater(), &Way::taken);
    all &= longer.size() <= kMostUnmixedCasts;
    longer.resize(std::min(longer.size(), kMostUnmixedCasts));
    ways = std::move(longer);
  }
  std::vector<Cast> casts(ways.size(), cast);
  for (size_t i = 0; i < ways.size(); ++i) {
    for (Kind& kind : casts[i]) kind.label = ways[i].mixes[kind.role]->label;
  }
  return casts;
}

// The cast without its slower shapes, for each duration but the longest.
std::vector<Cast> Quicker(const Cast& cast) {
  std::set<Duration> durations;
  for (const Kind& kind : cast) {
    for (const CandidatePtr& candidate : kind.query.prepared->candidates()) {
      durations.insert(DurationOf(*kind.query.prepared, *candidate));
    }
  }
  durations.erase(std::prev(durations.end()));
  std::vector<Cast> casts;
  for (const Duration longest : durations) {
    for (Kind& kind : casts.emplace_back(cast)) {
      for (const CandidatePtr& candidate : kind.query.prepared->candidates()) {
        const Mix& mix = candidate->mix;
        if (mix.shapes == ShapeBit(mix.first_shape) &&
            DurationOf(*kind.query.prepared, *candidate) > longest) {
          kind.query.mutability.allowed &= ~mix.shapes;
        }
      }
    }
  }
  return casts;
}

class GroupPlanner {
 public:
  GroupPlanner(Transaction& what_if, const WorkloadRequest& request, const std::string& near)
      : what_if_(what_if),
        cluster_(what_if.cluster()),
        request_(request),
        costing_(CostingOf(request)),
        domains_(Domains(cluster_.graph(), request.spec.within, near)) {}

  Sliced<WorkloadPlan> Run() {
    Sliced<Seats> seating = request_.chooses_size() ? SeatBestFormation() : SeatBest(nullptr, 0);
    while (seating.Step()) co_yield kPause;
    plan_.seats = std::move(seating.result());
    plan_.cost = CostOf(plan_.seats);
    plan_.retry.tenant_loosens |= plan_.lacked_balance || plan_.over_quota;
    plan_.retry.exhausted = plan_.retry.tenant_loosens ? 0 : kAllShapes;
    co_return std::move(plan_);
  }

 private:
  Sliced<Seats> SeatBestFormation() {
    Seats best;
    for (const Formation& formation : request_.roles[0].query.prepared->request().formations) {
      Sliced<Seats> seating = SeatMost(formation);
      while (seating.Step()) co_yield kPause;
      Keep(std::move(seating.result()), best);
      if (!best.empty() && costing_ == nullptr) break;
    }
    co_return best;
  }

  // Bisects the range. What fits of too many is usually the answer, so that is tried next.
  Sliced<Seats> SeatMost(const Formation& formation) {
    Seats best;
    auto [least, most] = formation.workers;
    for (int workers = most; least <= most;) {
      fitting_ = 0;
      Sliced<Seats> seating = SeatBest(&formation, workers);
      while (seating.Step()) co_yield kPause;
      if (!seating.result().empty()) {
        best = std::move(seating.result());
        least = workers + 1;
      } else {
        most = std::min(workers - 1, fitting_);
      }
      workers = best.empty() && most < workers - 1 ? most : (least + most + 1) / 2;
    }
    co_return best;
  }

  // Of the request's members, or of so many `workers` in a `formation`.
  Sliced<Seats> SeatBest(const Formation* formation, int workers) {
    const auto make_cast = [&](bool as_written) {
      return formation != nullptr ? CastFormation(request_, *formation, workers, as_written)
                                  : CastMembers(request_, as_written);
    };
    std::vector<Cast> casts = {make_cast(false)};
    if (casts[0].empty()) co_return Seats();
    if (!request_.spec.mix) casts = Unmixed(casts[0], plan_.exact);
    beyond_means_ = false;
    Seats best;
    for (size_t i = 0; i < casts.size() && (best.empty() || costing_ != nullptr); ++i) {
      Sliced<Seats> seating = SeatInBestDomain(casts[i]);
      while (seating.Step()) co_yield kPause;
      Seats& seats = seating.result();
      if (!seats.empty() && IsWithinMeans(seats)) Keep(std::move(seats), best);
      // A free mix finds room if anything does.
      if (i > 0 || !request_.spec.mix) continue;
      const Cast free = casts[0];
      if (costing_ != nullptr && (beyond_means_ || !best.empty())) {
        std::ranges::move(Quicker(free), std::back_inserter(casts));
      }
      if (beyond_means_) {
        casts.push_back(make_cast(true));
        std::ranges::move(Unmixed(free, plan_.exact), std::back_inserter(casts));
      }
    }
    co_return best;
  }

  Sliced<Seats> SeatInBestDomain(const Cast& cast) {
    Seats best;
    const bool may_repeat = what_if_.emptied() && cast.size() == 1 && domains_.size() > 1 &&
                            !TellsNodesApart(cast[0].query);
    std::set<Makeup> seen;
    for (const Domain& domain : domains_) {
      if (may_repeat && !seen.insert(MakeupOf(domain, cast[0], what_if_)).second) continue;
      Sliced<Seats> seating = seating_.Seat(cast, domain);
      while (seating.Step()) co_yield kPause;
      Keep(std::move(seating.result()), best);
      if (!best.empty() && costing_ == nullptr && ShapesTaken(best)[0] == std::ssize(best)) break;
    }
    const Seating::Findings found = seating_.TakeFindings();
    fitting_ = std::max(fitting_, found.most);
    beyond_means_ |= found.ran_out_of_credits;
    plan_.most = std::max(plan_.most, found.most);
    plan_.exact &= found.exact;
    plan_.retry.tenant_loosens |= found.broke_terms;
    plan_.lacked_balance |= found.lacked_balance;
    plan_.retry.at = std::min(plan_.retry.at, found.affordable_at);
    co_return best;
  }

  // Makes `seats` the best if they are better.
  void Keep(Seats seats, Seats& best) const {
    if (seats.empty()) return;
    if (!best.empty()) {
      const double saving = CostOf(best) - CostOf(seats);
      const bool comparable = seats.size() == best.size();
      if (saving < 0 || (saving == 0 && (!comparable || ShapesTaken(seats) <= ShapesTaken(best)))) {
        return;
      }
    }
    best = std::move(seats);
  }

  double CostOf(const Seats& seats) const {
    if (costing_ == nullptr || seats.empty()) return 0;
    GroupOffer offer;
    Rate rate = 0;
    for (const Assignment& seat : seats) {
      const Resources& held = seat.footprint.total;
      rate += cluster_.RateOf(held, seat.node);
      offer.duration = std::max(offer.duration, DurationOf(*seat.prepared, *seat.candidate));
      offer.surcharge += cluster_.congestion().Surcharge(held, cluster_.graph().kind(seat.node));
    }
    offer.price = RateToDouble(rate);
    offer.surcharge /= static_cast<double>(seats.size());
    if (offer.duration == Duration(0)) offer.duration = cluster_.config().default_duration;
    return costing_->GroupCost(offer).value_or(0);
  }

  // Whether the teams' terms, the quota and the balance allow all of the seats together.
  bool IsWithinMeans(const Seats& seats) {
    const Tenant& tenant = request_.tenant();
    const SearchQuery& query = request_.roles[0].query;
    if (TermsVerdict terms = JudgeTerms(what_if_, query, seats);
        terms.failure != FitFailure::kNone) {
      plan_.terms = std::move(terms);
      beyond_means_ = plan_.retry.tenant_loosens = true;
      fitting_ = static_cast<int>(seats.size());
      return false;
    }
    if (!tenant.budgeted() && tenant.constraints().quotas.empty()) return true;
    const Transaction::Checkpoint start = what_if_.checkpoint();
    Assume(what_if_, request_, seats);
    const bool over_quota = what_if_.OverQuota(*query.prepared).has_value();
    const std::optional<Time> poor_until = what_if_.LacksCreditsUntil(tenant, 0, query.yielding);
    what_if_.RollBack(start);
    if (!over_quota && !poor_until) return true;
    beyond_means_ = true;
    fitting_ = static_cast<int>(seats.size());
    plan_.over_quota |= over_quota;
    if (poor_until && !over_quota) {
      plan_.lacked_balance = true;
      plan_.most = std::max(plan_.most, fitting_);
      plan_.retry.at = std::min(plan_.retry.at, *poor_until);
    }
    return false;
  }

  Transaction& what_if_;
  const ClusterState& cluster_;
  const WorkloadRequest& request_;
  const Selection* const costing_;
  const std::vector<Domain> domains_;
  Seating seating_{what_if_, costing_};
  WorkloadPlan plan_;
  // Of the present size.
  bool beyond_means_ = false;
  int fitting_ = 0;
};

Sliced<WorkloadPlan> Plan(Transaction& what_if, const WorkloadRequest& request, std::string near) {
  GroupPlanner planner(what_if, request, near);
  Sliced<WorkloadPlan> planning = planner.Run();
  while (planning.Step()) co_yield kPause;
  co_return std::move(planning.result());
}

}  // namespace

Sliced<WorkloadPlan> PlanGroup(Transaction& what_if, const WorkloadRequest& request) {
  // An affinity may be to pods outside the group, so it binds only a group that could keep to it.
  bool keeps_near = !request.near.empty() && !what_if.emptied();
  if (keeps_near) {
    Transaction emptied(what_if.cluster());
    emptied.EvictEverything();
    Sliced<WorkloadPlan> at_best = Plan(emptied, request, request.near);
    while (at_best.Step()) co_yield kPause;
    keeps_near = !at_best.result().seats.empty();
  }
  Sliced<WorkloadPlan> planning = Plan(what_if, request, keeps_near ? request.near : "");
  while (planning.Step()) co_yield kPause;
  co_return std::move(planning.result());
}

}  // namespace orslot
