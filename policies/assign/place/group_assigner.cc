#include "policies/assign/place/group_assigner.h"

#include <algorithm>
#include <bit>
#include <deque>
#include <limits>
#include <map>
#include <numeric>
#include <set>

#include "model/match/roles.h"
#include "model/match/workers.h"
#include "policies/assign/place/search.h"

namespace orslot {
namespace {

size_t SizeOf(const PodSets& sets) {
  return std::accumulate(sets.begin(), sets.end(), size_t{0},
                         [](size_t sum, const PodSet& set) { return sum + set.members.size(); });
}

bool IsSmall(const PodSets& sets) {
  double states = 1;
  for (const PodSet& set : sets) states *= static_cast<double>(set.members.size() + 1);
  return states <= kMostRoleStates;
}

// A member that already has an assignment's shape takes that assignment, which saves a replacement.
void HandOut(Assignments found, const PodSet& set, Assignments& assignments) {
  std::map<AppliedShape, std::deque<Assignment>> by_shape;
  for (Assignment& assignment : found)
    by_shape[assignment.applied].push_back(std::move(assignment));
  const auto take = [&](auto shape, size_t assignment) {
    assignments[assignment] = std::move(shape->second.front());
    shape->second.pop_front();
    if (shape->second.empty()) by_shape.erase(shape);
  };
  for (const auto& [assignment, written] : set.members) {
    const auto same = written != nullptr && *written ? by_shape.find(**written) : by_shape.end();
    if (same != by_shape.end()) take(same, assignment);
  }
  for (const auto& [assignment, written] : set.members) {
    if (!assignments[assignment].candidate) take(std::prev(by_shape.end()), assignment);
  }
}

// The nodes that are left for workers that take one each.
std::vector<NodeId> Untaken(std::span<const NodeId> nodes, const Assignments& assignments) {
  std::set<NodeId> taken;
  for (const Assignment& assignment : assignments) taken.insert(assignment.node);
  std::vector<NodeId> left(nodes.begin(), nodes.end());
  std::erase_if(left, [&](NodeId node) { return taken.contains(node); });
  return left;
}

}  // namespace

Counts ShapesTaken(const Assignments& assignments) {
  Counts taken(kMaxShapes);
  for (const Assignment& assignment : assignments) ++taken[assignment.candidate->mix.first_shape];
  return taken;
}

// What one member of a pod set may take, and where. Both best first.
struct GroupAssigner::Options {
  struct Site {
    std::pair<double, double> rank;  // By cost, and then by the placement policy.
    NodeId node = 0;
    uint64_t allowed = 0;  // Bit i for candidates[i].
  };

  std::vector<CandidatePtr> candidates;
  std::vector<Site> sites;
};

Task<Assignments> GroupAssigner::Assign(const PodSets& sets, std::span<const NodeId> nodes) {
  Assignments assignments = co_await AssignInTurn(sets, nodes);
  if (sets.size() == 1 || hopeless_ || sets[0].query.beside_rules) co_return assignments;
  if (!assignments.empty() &&
      (by_cost_ != nullptr || ShapesTaken(assignments)[0] == std::ssize(assignments))) {
    co_return assignments;
  }
  Assignments at_once = AssignAtOnce(sets, nodes, assignments.empty());
  co_return std::move(ShapesTaken(at_once) > ShapesTaken(assignments) ? at_once : assignments);
}

Task<Assignments> GroupAssigner::AssignInTurn(const PodSets& sets, std::span<const NodeId> nodes) {
  const Transaction::Checkpoint start = what_if_.checkpoint();
  std::vector<size_t> order(sets.size());
  std::iota(order.begin(), order.end(), 0);
  std::vector<bool> fits_alone(sets.size());
  hopeless_ = false;
  int orders = 0;
  do {
    Assignments assignments;
    int assigned = 0;
    std::span<const NodeId> open = nodes;
    std::vector<NodeId> untaken;
    auto next = order.begin();
    for (; next != order.end(); ++next) {
      Assignments found = AssignSet(sets[*next], open, assigned);
      if (found.empty()) break;
      fits_alone[*next] = true;
      if (*next != order.back()) {
        for (const Assignment& assignment : found) what_if_.Assume(assignment);
        if (found[0].candidate->demand.one_per_node) open = untaken = Untaken(open, found);
      }
      if (assignments.empty()) assignments.resize(SizeOf(sets));
      HandOut(std::move(found), sets[*next], assignments);
      co_yield kPause;
    }
    what_if_.RollBack(start);
    if (next == order.end()) co_return assignments;
    findings_.most = std::max(findings_.most, assigned);
    co_yield kPause;
    // One with an affinity may need another to go first.
    if (!fits_alone[*next] && sets[*next].query.prepared->requirements().rules->affinity.empty()) {
      assigned = 0;
      hopeless_ = next == order.begin() || AssignSet(sets[*next], nodes, assigned).empty();
      fits_alone[*next] = !hopeless_;
    }
  } while (!hopeless_ && ++orders < kMostOrders && orders * std::ssize(sets) < kMostSetsAssigned &&
           std::next_permutation(order.begin(), order.end()));
  co_return Assignments();
}

Assignments GroupAssigner::AssignAtOnce(const PodSets& sets, std::span<const NodeId> nodes,
                                        bool last_resort) {
  if (!IsSmall(sets)) {
    findings_.exact &= !last_resort;
    return {};
  }
  std::vector<Options> options;
  std::vector<RoleNeed> needs;
  std::vector<RoleSite> sites;
  std::vector<NodeId> node_of;
  std::map<NodeId, size_t> site_of;
  for (const PodSet& set : sets) {
    const Options& own = options.emplace_back(OptionsOf(set, nodes, /*after_others=*/false));
    RoleNeed& need = needs.emplace_back(RoleNeed{{}, static_cast<int>(set.members.size())});
    for (const CandidatePtr& candidate : own.candidates) {
      need.choices.push_back({&candidate->demand, candidate->mix.first_shape});
    }
    for (const Options::Site& site : own.sites) {
      const auto [index, is_new] = site_of.try_emplace(site.node, sites.size());
      if (is_new) {
        sites.push_back({&what_if_.room(site.node), std::vector<uint64_t>(sets.size())});
        node_of.push_back(site.node);
      }
      sites[index->second].allowed[needs.size() - 1] = site.allowed;
    }
  }
  const int64_t used_before = effort_.used();
  RolePlan plan = PlanRoles(needs, sites, &effort_);
  what_if_.cluster().clock().CountSteps(effort_.used() - used_before);
  findings_.exact &= plan.exact || !last_resort;
  if (plan.assignments.empty()) return {};

  std::vector<Assignments> by_set(sets.size());
  for (auto& [set, choice, site, footprint] : plan.assignments) {
    by_set[set].push_back(AssignmentOf(sets[set], options[set].candidates[choice], node_of[site],
                                       std::move(footprint)));
  }
  Assignments assignments(plan.assignments.size());
  for (size_t i = 0; i < sets.size(); ++i) HandOut(std::move(by_set[i]), sets[i], assignments);
  return assignments;
}

// Adds to `assigned` as many as fit, even if that is too few.
Assignments GroupAssigner::AssignSet(const PodSet& set, std::span<const NodeId> nodes,
                                     int& assigned) {
  const Options options = OptionsOf(set, nodes, assigned > 0);
  std::vector<Demand> demands;
  demands.reserve(options.candidates.size());
  for (const CandidatePtr& candidate : options.candidates) demands.push_back(candidate->demand);
  std::vector<WorkerSite> sites;
  sites.reserve(options.sites.size());
  for (const Options::Site& site : options.sites) {
    sites.push_back({&what_if_.room(site.node), site.allowed});
  }

  const int count = static_cast<int>(set.members.size());
  const int64_t used_before = effort_.used();
  WorkerPlan workers = PlanWorkers(demands, sites, count, &effort_);
  what_if_.cluster().clock().CountSteps(effort_.used() - used_before + kStepsPerPod);
  findings_.exact &= workers.exact || !workers.assignments.empty();
  Assignments assignments;
  assignments.reserve(workers.assignments.size());
  for (auto& [site, choice, footprint] : workers.assignments) {
    assignments.push_back(AssignmentOf(set, options.candidates[choice], options.sites[site].node,
                                       std::move(footprint)));
  }
  int most = workers.most;
  if (set.query.beside_rules && !assignments.empty() && !CanBeNeighbours(what_if_, assignments)) {
    assignments = AssignOneByOne(set, options, most);
  }
  assigned += assignments.empty() ? std::min(most, count - 1) : count;
  return assignments;
}

// The solver knows only room. Where its answer breaks a rule about other pods, each member takes
// the first shape and node that the earlier ones leave it. Failing that, all take one shape.
Assignments GroupAssigner::AssignOneByOne(const PodSet& set, const Options& options, int& most) {
  const Transaction::Checkpoint start = what_if_.checkpoint();
  const Search search(what_if_, set.query);
  Neighbours neighbours(what_if_, search.prepared(), set.query.labels);
  // For each shape, the site that served last. Only an affinity or a spread can open an earlier
  // one.
  const PodRules& rules = *search.prepared().requirements().rules;
  const bool looks_back = !rules.affinity.empty() || !rules.spread.empty();
  const size_t sites = options.sites.size();
  std::vector<size_t> cursors;
  const auto first_fit = [&](uint64_t shapes) -> std::optional<Assignment> {
    for (size_t i = 0; i < options.candidates.size(); ++i) {
      const CandidatePtr& candidate = options.candidates[i];
      for (const size_t end = sites + (looks_back ? cursors[i] : 0);
           (shapes & ShapeBit(i)) != 0 && cursors[i] < end; ++cursors[i]) {
        const Options::Site& site = options.sites[cursors[i] % sites];
        what_if_.cluster().clock().CountSteps(kStepsPerNode);
        if ((site.allowed & ShapeBit(i)) == 0 ||
            neighbours.On(*candidate, site.node) != FitFailure::kNone ||
            (candidate->demand.one_per_node && !what_if_.AssumedOn(site.node).empty())) {
          continue;
        }
        if (std::optional<Assignment> found = search.Place(candidate, site.node)) return found;
      }
    }
    return std::nullopt;
  };

  most = 0;
  const size_t alone = options.candidates.size() > 1 ? options.candidates.size() : 0;
  for (size_t way = 0; way <= alone; ++way) {
    Assignments found;
    cursors.assign(options.candidates.size(), 0);
    while (found.size() < set.members.size()) {
      std::optional<Assignment> next = first_fit(way == 0 ? kAllShapes : ShapeBit(way - 1));
      if (!next) break;
      what_if_.Assume(found.emplace_back(std::move(*next)));
    }
    what_if_.RollBack(start);
    if (found.size() == set.members.size()) return found;
    most = std::max(most, static_cast<int>(found.size()));
  }
  findings_.exact = false;
  findings_.met_unknown_failure = findings_.broke_pod_rule = true;
  return {};
}

GroupAssigner::Options GroupAssigner::OptionsOf(const PodSet& set, std::span<const NodeId> nodes,
                                                bool after_others) {
  const ClusterState& cluster = what_if_.cluster();
  SearchQuery query = set.query;
  query.minds_neighbours = !query.beside_rules;  // A node may suit a member once others are placed.
  Search search(what_if_, query);
  Checks& checks = search.checks();
  Options options;
  for (const CandidatePtr& candidate : search.candidates()) {
    if ((set.label.empty() || candidate->mix.label == set.label) &&
        options.candidates.size() < kMaxShapes &&
        checks.Anywhere(*candidate) == FitFailure::kNone) {
      options.candidates.push_back(candidate);
    }
  }
  findings_.exact &= search.prepared().complete() && search.candidates().size() <= kMaxShapes;

  Graph::Glance least{kMaxAmount, kMaxAmount};
  for (const CandidatePtr& candidate : options.candidates) {
    const Graph::Glance need = cluster.graph().GlanceAt(candidate->demand.total);
    least = {std::min(least.cores, need.cores), std::min(least.gpus, need.gpus)};
  }
  cluster.clock().CountSteps(std::ssize(options.candidates) * kStepsPerPod +
                             std::ssize(nodes) * kStepsPerNode);
  for (const NodeId node : nodes) {
    if (!what_if_.emptied() && !cluster.graph().MayHaveRoom(node, least) && !what_if_.Changes(node))
      continue;
    if (set.supply && cluster.graph().kind(node).supply != *set.supply) continue;
    cluster.clock().CountSteps(std::ssize(options.candidates) * kStepsPerCheck);
    const Room& room = what_if_.room(node);
    Options::Site site{.node = node};
    for (size_t i = 0; i < options.candidates.size(); ++i) {
      const Demand& demand = options.candidates[i]->demand;
      if (!room.free.Covers(demand.total)) continue;
      if (checks.On(*options.candidates[i], node) != FitFailure::kNone) continue;
      // The placement policy orders the nodes, by how it likes one worker on each.
      if (site.allowed == 0) {
        site.rank.second = cluster.placement().Score(demand, cluster.graph().kind(node), room);
      }
      site.allowed |= ShapeBit(i);
    }
    if (site.allowed != 0) options.sites.push_back(site);
  }
  if (by_cost_ != nullptr) OrderByCost(options);
  std::ranges::stable_sort(options.sites, {}, &Options::Site::rank);

  findings_.broke_team_quota |= checks.broke_team_quota();
  findings_.met_unknown_failure |= checks.met_unknown_failure();
  findings_.lacked_balance |= checks.lacked_balance();
  findings_.ran_out_of_credits |= checks.lacked_balance() && after_others;
  findings_.affordable_at = std::min(findings_.affordable_at, checks.retry().at);
  return options;
}

// The whole group runs for as long as its slowest member, so an assignment's own duration is left
// out.
void GroupAssigner::OrderByCost(Options& options) const {
  const ClusterState& cluster = what_if_.cluster();
  constexpr double kUnseen = std::numeric_limits<double>::infinity();
  std::vector<double> least(options.candidates.size(), kUnseen);
  for (Options::Site& site : options.sites) {
    site.rank.first = kUnseen;
    for (uint64_t left = site.allowed; left != 0; left &= left - 1) {
      const int i = std::countr_zero(left);
      const Resources& held = options.candidates[i]->demand.total;
      const GroupOffer alone{RateToDouble(cluster.RateOf(held, site.node)), std::chrono::hours(1),
                             cluster.congestion().Surcharge(held, cluster.graph().kind(site.node),
                                                            /*by_speed=*/false)};
      const double cost = by_cost_->GroupCost(alone).value_or(0);
      least[i] = std::min(least[i], cost);
      site.rank.first = std::min(site.rank.first, cost);
    }
  }
  std::vector<size_t> order(least.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](size_t i) { return least[i]; });
  const std::vector<CandidatePtr> listed = options.candidates;
  for (size_t i = 0; i < order.size(); ++i) options.candidates[i] = listed[order[i]];
  for (Options::Site& site : options.sites) {
    const uint64_t as_listed = std::exchange(site.allowed, 0);
    for (size_t i = 0; i < order.size(); ++i) site.allowed |= (as_listed >> order[i] & 1U) << i;
  }
}

Assignment GroupAssigner::AssignmentOf(const PodSet& set, CandidatePtr candidate, NodeId node,
                                       Footprint taken) const {
  const NodeKind& host = what_if_.cluster().graph().kind(node);
  AppliedShape applied = *set.query.prepared->Apply(*candidate, host.supply);
  return {set.query.prepared, std::move(candidate), std::move(applied), node,
          std::move(taken),   set.query.labels};
}

}  // namespace orslot
