#include "policies/assign/place/group_planner.h"

#include <algorithm>
#include <functional>
#include <map>
#include <set>

#include "policies/assign/place/checks.h"
#include "policies/assign/place/group_assigner.h"
#include "policies/selection/durations.h"

namespace orslot {
namespace {

using Domain = std::vector<NodeId>;

// Nodes without the label form no domain, unless no node has it.
std::vector<Domain> DomainsOf(const Graph& graph, GroupSpec::Within within,
                              const std::string& near) {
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

// Each node's room, and what the checks say of each candidate there. Once emptied, most racks are
// made up alike.
using Makeup = std::pair<std::vector<const Room*>, std::vector<FitFailure>>;

Makeup MakeupOf(const Domain& domain, const PodSet& set, const Transaction& what_if) {
  const Checks checks(what_if, set.query);
  Makeup makeup;
  for (const NodeId node : domain) {
    makeup.first.push_back(&what_if.room(node));
    for (const CandidatePtr& candidate : set.query.prepared->candidates()) {
      makeup.second.push_back(checks.OnPlace(*candidate, node));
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
  // Only the ratios count where it declares none.
  const Duration unknown = prepared.request().has_speeds ? 1h : 0h;
  return ComparableDuration(prepared.request(), candidate.mix, unknown);
}

// The pod sets in each way that gives a role one shape, the preferred first. Sets `all` to false if
// those are too many.
std::vector<PodSets> Unmixed(const PodSets& sets, bool& all) {
  std::vector<std::vector<const PodSet*>> roles;
  for (const PodSet& set : sets) {
    roles.resize(std::max(roles.size(), set.role + 1));
    roles[set.role].push_back(&set);
  }
  struct Way {
    std::vector<const Mix*> mixes;  // By role.
    Counts taken = Counts(kMaxShapes);
  };
  std::vector<Way> ways(1);
  for (const std::vector<const PodSet*>& sets_of_role : roles) {
    const PodSet& first = *sets_of_role[0];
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
        for (const PodSet* set : sets_of_role)
          added.taken[rank] += static_cast<int>(set->members.size());
      }
    }
    std::ranges::stable_sort(longer, std::greater(), &Way::taken);
    all &= longer.size() <= kMostUnmixedWays;
    longer.resize(std::min(longer.size(), kMostUnmixedWays));
    ways = std::move(longer);
  }
  std::vector<PodSets> ways_to_try(ways.size(), sets);
  for (size_t i = 0; i < ways.size(); ++i) {
    for (PodSet& set : ways_to_try[i]) set.label = ways[i].mixes[set.role]->label;
  }
  return ways_to_try;
}

// The pod sets without their slower shapes, for each duration but the longest.
std::vector<PodSets> Quicker(const PodSets& sets) {
  std::set<Duration> durations;
  for (const PodSet& set : sets) {
    for (const CandidatePtr& candidate : set.query.prepared->candidates()) {
      durations.insert(DurationOf(*set.query.prepared, *candidate));
    }
  }
  durations.erase(std::prev(durations.end()));
  std::vector<PodSets> ways_to_try;
  for (const Duration longest : durations) {
    for (PodSet& set : ways_to_try.emplace_back(sets)) {
      for (const CandidatePtr& candidate : set.query.prepared->candidates()) {
        const Mix& mix = candidate->mix;
        if (mix.shapes == ShapeBit(mix.first_shape) &&
            DurationOf(*set.query.prepared, *candidate) > longest) {
          set.query.mutability.allowed &= ~mix.shapes;
        }
      }
    }
  }
  return ways_to_try;
}

// A ResourceQuota counts a GPU from a device plugin, and not one from a shared card.
void AddOnEachSupply(PodSets sets, const Graph& graph, std::vector<PodSets>& ways_to_try) {
  if (sets[0].supply || graph.supplies().size() == 1) return;
  for (const auto& [supply, kinds] : graph.supplies()) {
    for (PodSet& set : sets) set.supply = supply;
    ways_to_try.push_back(sets);
  }
}

class GroupPlanner {
 public:
  GroupPlanner(Transaction& what_if, const WorkloadRequest& request, const std::string& near)
      : what_if_(what_if),
        cluster_(what_if.cluster()),
        request_(request),
        costing_(CostingOf(request)),
        domains_(DomainsOf(cluster_.graph(), request.spec.within, near)) {}

  Task<WorkloadPlan> Run() {
    Task<Assignments> best =
        request_.chooses_size() ? AssignBestFormation() : AssignBest(nullptr, 0);
    plan_.assignments = co_await best;
    plan_.cost = CostOf(plan_.assignments);
    plan_.retry.tenant_loosens |= plan_.lacked_balance;
    co_return std::move(plan_);
  }

 private:
  Task<Assignments> AssignBestFormation() {
    Assignments best;
    for (const Formation& formation : request_.roles[0].query.prepared->request().formations) {
      Assignments found = co_await AssignMost(formation);
      Keep(std::move(found), best);
      if (!best.empty() && costing_ == nullptr) break;
    }
    co_return best;
  }

  // Bisects the range. What fits of too many is usually the answer, so that is tried next.
  Task<Assignments> AssignMost(const Formation& formation) {
    Assignments best;
    auto [least, most] = formation.workers;
    for (int workers = most; least <= most;) {
      fitting_ = 0;
      Assignments found = co_await AssignBest(&formation, workers);
      if (!found.empty()) {
        best = std::move(found);
        least = workers + 1;
      } else {
        most = std::min(workers - 1, fitting_);
      }
      workers = best.empty() && most < workers - 1 ? most : (least + most + 1) / 2;
    }
    co_return best;
  }

  // Of the request's members, or of so many `workers` in a `formation`.
  Task<Assignments> AssignBest(const Formation* formation, int workers) {
    const auto make_sets = [&](bool as_written) {
      return formation != nullptr ? PodSetsOfFormation(request_, *formation, workers, as_written)
                                  : PodSetsOfMembers(request_, as_written);
    };
    std::vector<PodSets> ways_to_try = {make_sets(false)};
    if (ways_to_try[0].empty()) co_return Assignments();
    if (!request_.spec.mix) ways_to_try = Unmixed(ways_to_try[0], plan_.exact);
    beyond_means_ = false;
    Assignments best;
    for (size_t i = 0; i < ways_to_try.size() && (best.empty() || costing_ != nullptr); ++i) {
      Assignments assignments = co_await AssignInBestDomain(ways_to_try[i]);
      const bool found_room = !assignments.empty();
      if (found_room && IsWithinMeans(assignments)) Keep(std::move(assignments), best);
      // A free mix finds room if anything does.
      if (i == 0 && request_.spec.mix) {
        const PodSets free = ways_to_try[0];
        if (costing_ != nullptr && (beyond_means_ || !best.empty())) {
          std::ranges::move(Quicker(free), std::back_inserter(ways_to_try));
        }
        if (beyond_means_) {
          ways_to_try.push_back(make_sets(true));
          std::ranges::move(Unmixed(free, plan_.exact), std::back_inserter(ways_to_try));
        }
      }
      if (found_room && best.empty() && plan_.over_quota)
        AddOnEachSupply(ways_to_try[i], cluster_.graph(), ways_to_try);
    }
    co_return best;
  }

  Task<Assignments> AssignInBestDomain(const PodSets& sets) {
    Assignments best;
    const bool may_repeat = what_if_.emptied() && sets.size() == 1 && domains_.size() > 1 &&
                            sets[0].query.prepared->complete() && !request_.pod_rules;
    std::set<Makeup> seen;
    for (const Domain& domain : domains_) {
      if (may_repeat && !seen.insert(MakeupOf(domain, sets[0], what_if_)).second) continue;
      Assignments found = co_await assigner_.Assign(sets, domain);
      Keep(std::move(found), best);
      if (!best.empty() && costing_ == nullptr && ShapesTaken(best)[0] == std::ssize(best)) break;
    }
    const GroupAssigner::Findings found = assigner_.TakeFindings();
    fitting_ = std::max(fitting_, found.most);
    beyond_means_ |= found.ran_out_of_credits;
    plan_.most = std::max(plan_.most, found.most);
    plan_.exact &= found.exact;
    plan_.met_unknown_failure |= found.met_unknown_failure;
    plan_.retry.tenant_loosens |= found.broke_team_quota;
    plan_.lacked_balance |= found.lacked_balance;
    plan_.broke_pod_rule |= found.broke_pod_rule;
    plan_.retry.at = std::min(plan_.retry.at, found.affordable_at);
    co_return best;
  }

  // Makes `assignments` the best if they are better.
  void Keep(Assignments assignments, Assignments& best) const {
    if (assignments.empty()) return;
    if (!best.empty()) {
      const double saving = CostOf(best) - CostOf(assignments);
      const bool comparable = assignments.size() == best.size();
      if (saving < 0 ||
          (saving == 0 && (!comparable || ShapesTaken(assignments) <= ShapesTaken(best)))) {
        return;
      }
    }
    best = std::move(assignments);
  }

  double CostOf(const Assignments& assignments) const {
    if (costing_ == nullptr || assignments.empty()) return 0;
    GroupOffer offer;
    Rate rate = 0;
    for (const Assignment& assignment : assignments) {
      const Resources& held = assignment.held();
      rate += cluster_.RateOf(held, assignment.node);
      offer.duration =
          std::max(offer.duration, DurationOf(*assignment.prepared, *assignment.candidate));
      offer.surcharge += cluster_.congestion().Surcharge(
          held, cluster_.graph().kind(assignment.node), assignment.prepared->request().has_speeds);
    }
    offer.price = RateToDouble(rate);
    offer.surcharge /= static_cast<double>(assignments.size());
    if (offer.duration == Duration(0)) offer.duration = cluster_.config().default_duration;
    return costing_->GroupCost(offer).value_or(0);
  }

  // Whether the TeamQuota, the ResourceQuotas and the balance allow the assignments together.
  bool IsWithinMeans(const Assignments& assignments) {
    const std::optional<Excess> excess = FindExcess(what_if_, request_, assignments);
    if (!excess) return true;
    beyond_means_ = plan_.retry.tenant_loosens = true;
    fitting_ = static_cast<int>(assignments.size());
    if (excess->team_quota.failure != FitFailure::kNone) plan_.team_quota = excess->team_quota;
    plan_.over_quota |= excess->over_quota;
    if (excess->poor_until) {
      plan_.lacked_balance = true;
      plan_.most = std::max(plan_.most, fitting_);
      plan_.retry.at = std::min(plan_.retry.at, *excess->poor_until);
    }
    return false;
  }

  Transaction& what_if_;
  const ClusterState& cluster_;
  const WorkloadRequest& request_;
  const Selection* const costing_;
  const std::vector<Domain> domains_;
  GroupAssigner assigner_{what_if_, costing_};
  WorkloadPlan plan_;
  // Of the present size.
  bool beyond_means_ = false;
  int fitting_ = 0;
};

Task<WorkloadPlan> Plan(Transaction& what_if, const WorkloadRequest& request, std::string near) {
  GroupPlanner planner(what_if, request, near);
  co_return co_await planner.Run();
}

}  // namespace

Task<WorkloadPlan> PlanGroup(Transaction& what_if, const WorkloadRequest& request) {
  // An affinity may be met by pods outside the group too, so it binds only a group that could keep
  // to it.
  bool keeps_near = !request.near.empty() && !what_if.emptied();
  if (keeps_near) {
    Transaction emptied(what_if.cluster());
    emptied.EvictEverything();
    WorkloadPlan at_best = co_await Plan(emptied, request, request.near);
    keeps_near = !at_best.assignments.empty();
  }
  const std::string near = keeps_near ? request.near : "";
  co_return co_await Plan(what_if, request, near);
}

}  // namespace orslot
