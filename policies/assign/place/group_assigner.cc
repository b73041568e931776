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

constexpr int kMostOrders = 24;
// To check and score one shape on a node that may have room.
constexpr int64_t kStepsPerSite = 5 * kStepsPerNode;
// Later orders differ only in the last few kinds, so of very many kinds they are not worth their
// cost.
constexpr int kMostKindsSeated = 256;
// Above this product of the kinds' sizes, PlanRoles would only give up.
constexpr double kMostStates = 4096;

size_t SizeOf(const Cast& cast) {
  return std::accumulate(cast.begin(), cast.end(), size_t{0},
                         [](size_t sum, const Kind& kind) { return sum + kind.members.size(); });
}

bool IsSmall(const Cast& cast) {
  double states = 1;
  for (const Kind& kind : cast) states *= static_cast<double>(kind.members.size() + 1);
  return states <= kMostStates;
}

// A member that already has a seat's shape takes that seat, which saves a replacement.
void HandOut(Seats found, const Kind& kind, Seats& seats) {
  std::map<AppliedShape, std::deque<Assignment>> by_shape;
  for (Assignment& seat : found) by_shape[seat.applied].push_back(std::move(seat));
  const auto take = [&](auto shape, size_t seat) {
    seats[seat] = std::move(shape->second.front());
    shape->second.pop_front();
    if (shape->second.empty()) by_shape.erase(shape);
  };
  for (const auto& [seat, written] : kind.members) {
    const auto same = written != nullptr && *written ? by_shape.find(**written) : by_shape.end();
    if (same != by_shape.end()) take(same, seat);
  }
  for (const auto& [seat, written] : kind.members) {
    if (!seats[seat].candidate) take(std::prev(by_shape.end()), seat);
  }
}

// The nodes that are left for workers that take one each.
std::vector<NodeId> Untaken(std::span<const NodeId> nodes, const Seats& seats) {
  std::set<NodeId> taken;
  for (const Assignment& seat : seats) taken.insert(seat.node);
  std::vector<NodeId> left(nodes.begin(), nodes.end());
  std::erase_if(left, [&](NodeId node) { return taken.contains(node); });
  return left;
}

}  // namespace

Counts ShapesTaken(const Seats& seats) {
  Counts taken(kMaxShapes);
  for (const Assignment& seat : seats) ++taken[seat.candidate->mix.first_shape];
  return taken;
}

// What one member of a kind may take, and where. Both best first.
struct Seating::Options {
  struct Site {
    std::pair<double, double> rank;  // By cost, and then by the placement policy.
    NodeId node = 0;
    uint64_t allowed = 0;  // Bit i for candidates[i].
  };

  std::vector<CandidatePtr> candidates;
  std::vector<Site> sites;
};

Sliced<Seats> Seating::Seat(const Cast& cast, std::span<const NodeId> nodes) {
  Sliced<Seats> in_turn = SeatInTurn(cast, nodes);
  while (in_turn.Step()) co_yield kPause;
  Seats& seats = in_turn.result();
  if (cast.size() == 1 || hopeless_) co_return std::move(seats);
  if (!seats.empty() && (by_cost_ != nullptr || ShapesTaken(seats)[0] == std::ssize(seats))) {
    co_return std::move(seats);
  }
  Seats at_once = SeatAtOnce(cast, nodes, seats.empty());
  co_return std::move(ShapesTaken(at_once) > ShapesTaken(seats) ? at_once : seats);
}

Sliced<Seats> Seating::SeatInTurn(const Cast& cast, std::span<const NodeId> nodes) {
  const Transaction::Checkpoint start = what_if_.checkpoint();
  std::vector<size_t> order(cast.size());
  std::iota(order.begin(), order.end(), 0);
  std::vector<bool> fits_alone(cast.size());
  hopeless_ = false;
  int orders = 0;
  do {
    Seats seats;
    int seated = 0;
    std::span<const NodeId> open = nodes;
    std::vector<NodeId> untaken;
    auto next = order.begin();
    for (; next != order.end(); ++next) {
      Seats found = SeatKind(cast[*next], open, seated);
      if (found.empty()) break;
      fits_alone[*next] = true;
      if (*next != order.back()) {
        for (const Assignment& seat : found) what_if_.Assume(seat);
        if (found[0].candidate->demand.one_per_node) open = untaken = Untaken(open, found);
      }
      if (seats.empty()) seats.resize(SizeOf(cast));
      HandOut(std::move(found), cast[*next], seats);
      co_yield kPause;
    }
    what_if_.RollBack(start);
    if (next == order.end()) co_return seats;
    findings_.most = std::max(findings_.most, seated);
    co_yield kPause;
    if (!fits_alone[*next]) {
      seated = 0;
      hopeless_ = next == order.begin() || SeatKind(cast[*next], nodes, seated).empty();
      fits_alone[*next] = !hopeless_;
    }
  } while (!hopeless_ && ++orders < kMostOrders && orders * std::ssize(cast) < kMostKindsSeated &&
           std::next_permutation(order.begin(), order.end()));
  co_return Seats();
}

Seats Seating::SeatAtOnce(const Cast& cast, std::span<const NodeId> nodes, bool last_resort) {
  if (!IsSmall(cast)) {
    findings_.exact &= !last_resort;
    return {};
  }
  std::vector<Options> options;
  std::vector<RoleNeed> needs;
  std::vector<RoleSite> sites;
  std::vector<NodeId> node_of;
  std::map<NodeId, size_t> site_of;
  for (const Kind& kind : cast) {
    const Options& own = options.emplace_back(OptionsOf(kind, nodes, /*after_others=*/false));
    RoleNeed& need = needs.emplace_back(RoleNeed{{}, static_cast<int>(kind.members.size())});
    for (const CandidatePtr& candidate : own.candidates) {
      need.choices.push_back({&candidate->demand, candidate->mix.first_shape});
    }
    for (const Options::Site& site : own.sites) {
      const auto [index, is_new] = site_of.try_emplace(site.node, sites.size());
      if (is_new) {
        sites.push_back({&what_if_.room(site.node), std::vector<uint64_t>(cast.size())});
        node_of.push_back(site.node);
      }
      sites[index->second].allowed[needs.size() - 1] = site.allowed;
    }
  }
  const int64_t used_before = effort_.used();
  RolePlan plan = PlanRoles(needs, sites, &effort_);
  what_if_.cluster().CountSteps(effort_.used() - used_before);
  findings_.exact &= plan.exact || !last_resort;
  if (plan.seats.empty()) return {};

  std::vector<Seats> by_kind(cast.size());
  for (auto& [kind, choice, site, footprint] : plan.seats) {
    by_kind[kind].push_back(
        SeatOf(cast[kind], options[kind].candidates[choice], node_of[site], std::move(footprint)));
  }
  Seats seats(plan.seats.size());
  for (size_t i = 0; i < cast.size(); ++i) HandOut(std::move(by_kind[i]), cast[i], seats);
  return seats;
}

// Adds to `seated` as many as fit, even if that is too few.
Seats Seating::SeatKind(const Kind& kind, std::span<const NodeId> nodes, int& seated) {
  const Options options = OptionsOf(kind, nodes, seated > 0);
  std::vector<Demand> demands;
  demands.reserve(options.candidates.size());
  for (const CandidatePtr& candidate : options.candidates) demands.push_back(candidate->demand);
  std::vector<WorkerSite> sites;
  sites.reserve(options.sites.size());
  for (const Options::Site& site : options.sites) {
    sites.push_back({&what_if_.room(site.node), site.allowed});
  }

  const int count = static_cast<int>(kind.members.size());
  const int64_t used_before = effort_.used();
  WorkerPlan workers = PlanWorkers(demands, sites, count, &effort_);
  what_if_.cluster().CountSteps(effort_.used() - used_before + kStepsPerPod);
  findings_.exact &= workers.exact || !workers.seats.empty();
  seated += workers.seats.empty() ? std::min(workers.most, count - 1) : count;
  Seats seats;
  seats.reserve(workers.seats.size());
  for (auto& [site, choice, footprint] : workers.seats) {
    seats.push_back(
        SeatOf(kind, options.candidates[choice], options.sites[site].node, std::move(footprint)));
  }
  return seats;
}

Seating::Options Seating::OptionsOf(const Kind& kind, std::span<const NodeId> nodes,
                                    bool after_others) {
  const ClusterState& cluster = what_if_.cluster();
  Search search(what_if_, kind.query);
  Checks& checks = search.checks();
  Options options;
  for (const CandidatePtr& candidate : search.candidates()) {
    if ((kind.label.empty() || candidate->mix.label == kind.label) &&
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
  cluster.CountSteps(std::ssize(options.candidates) * kStepsPerPod +
                     std::ssize(nodes) * kStepsPerNode);
  for (const NodeId node : nodes) {
    if (!what_if_.emptied() && !cluster.graph().MayHaveRoom(node, least) && !what_if_.Changes(node))
      continue;
    cluster.CountSteps(std::ssize(options.candidates) * kStepsPerSite);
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

  findings_.broke_terms |= checks.broke_terms();
  findings_.lacked_balance |= checks.lacked_balance();
  findings_.ran_out_of_credits |= checks.lacked_balance() && after_others;
  findings_.affordable_at = std::min(findings_.affordable_at, checks.retry().at);
  return options;
}

// The whole group runs for as long as its slowest member, so a seat's own duration is left out.
void Seating::OrderByCost(Options& options) const {
  const ClusterState& cluster = what_if_.cluster();
  constexpr double kUnseen = std::numeric_limits<double>::infinity();
  std::vector<double> least(options.candidates.size(), kUnseen);
  for (Options::Site& site : options.sites) {
    site.rank.first = kUnseen;
    for (uint64_t left = site.allowed; left != 0; left &= left - 1) {
      const int i = std::countr_zero(left);
      const Resources& held = options.candidates[i]->demand.total;
      const GroupOffer alone{RateToDouble(cluster.RateOf(held, site.node)), std::chrono::hours(1),
                             cluster.congestion().Surcharge(held, cluster.graph().kind(site.node))};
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

Assignment Seating::SeatOf(const Kind& kind, CandidatePtr candidate, NodeId node,
                           Footprint taken) const {
  const NodeKind& host = what_if_.cluster().graph().kind(node);
  AppliedShape applied = *kind.query.prepared->Apply(*candidate, host.supply);
  return {kind.query.prepared, std::move(candidate), std::move(applied), node, std::move(taken)};
}

}  // namespace orslot
