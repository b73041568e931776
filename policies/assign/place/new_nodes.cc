#include "policies/assign/place/new_nodes.h"

#include <algorithm>
#include <functional>
#include <map>

#include "policies/task.h"

namespace orslot {
namespace {

Rate RateOnNewNode(const ClusterState& cluster, const Labels& selector, const Resources& held) {
  const Prices& prices = cluster.config().prices;
  return selector.empty() ? prices.LowestRateOf(held) : prices.RateOf(held, selector);
}

// By the pod's `select`, on a node that is just large enough.
double SelectionCost(const ClusterState& cluster, const PreparedRequest& prepared,
                     const Candidate& candidate) {
  const Labels selector = prepared.ConstraintsOf(candidate).selector;
  const Room room{candidate.demand.total, {Room::Socket()}};
  const auto price = [&](const Resources& held) {
    return RateToDouble(RateOnNewNode(cluster, selector, held));
  };
  Effort effort;
  const Offer offer{
      room, candidate.mix.shapes, price, &effort, nullptr, cluster.config().default_duration};
  return prepared.selection().Cost(prepared.request(), candidate.mix, offer);
}

}  // namespace

AppliedShape ShapeOnNewNode(const ClusterState& cluster, const PreparedRequest& prepared,
                            const Candidate& candidate) {
  return prepared.Apply(candidate, cluster.graph().SupplyOfNewNodes())
      .value_or(AppliedShape{.counts = candidate.mix.counts, .device = candidate.mix.device});
}

Credits CostOnNewNode(const ClusterState& cluster, const PreparedRequest& prepared,
                      const Candidate& candidate) {
  const Labels selector = prepared.ConstraintsOf(candidate).selector;
  return CostOf(RateOnNewNode(cluster, selector, candidate.demand.total),
                cluster.EstimateFor(candidate.mix.duration));
}

bool SomeNodeCouldHold(const ClusterState& cluster, const Candidate& candidate) {
  const Graph& graph = cluster.graph();
  return std::ranges::any_of(graph.ids(), [&](NodeId node) {
    cluster.clock().CountSteps(kStepsPerNode);
    return (*candidate.suitability)[node] >= Suits::kOnceRecovered &&
           graph.kind(node).empty.free.Covers(candidate.demand.total);
  });
}

std::vector<CandidatePtr> NewNodes::ShapesFor(const SearchQuery& query, int count, int rivals) {
  const PreparedRequest& prepared = *query.prepared;
  Checks checks(what_if_, query);
  std::vector<CandidatePtr> open = prepared.candidates();
  std::erase_if(open,
                [&](const auto& shape) { return checks.OnNewNode(*shape) != FitFailure::kNone; });
  const auto has_nodes = [&](const auto& shape) { return SomeNodeCouldHold(cluster_, *shape); };
  if (!query.mutability.replaceable && std::ranges::any_of(open, has_nodes)) {
    std::erase_if(open, std::not_fn(has_nodes));
  }

  std::multimap<std::pair<int, double>, CandidatePtr> ranked;
  for (const CandidatePtr& candidate : open) {
    if (NeedsWhatOnlyWeCount(*candidate) || !IsWithinMeans(query, *candidate, count) ||
        Pack(*candidate, count + rivals, false)) {
      continue;
    }
    ranked.emplace(std::pair(-candidate->slots, SelectionCost(cluster_, prepared, *candidate)),
                   candidate);
  }
  std::vector<CandidatePtr> shapes;
  shapes.reserve(ranked.size());
  for (auto& [rank, candidate] : ranked) shapes.push_back(std::move(candidate));
  return shapes;
}

void NewNodes::Assume(const PreparedRequest& prepared, const Candidate& candidate, int count) {
  promised_ += CostOnNewNode(cluster_, prepared, candidate) * count;
  Pack(candidate, count, true);
}

bool NewNodes::IsWithinMeans(const SearchQuery& query, const Candidate& candidate, int count) {
  const PreparedRequest& prepared = *query.prepared;
  if (!prepared.tenant().constraints().quotas.empty()) {
    const ContainerResources each = query.Counted();
    ContainerResources usage;
    ContainerResources counted;
    for (int i = 0; i < count; ++i) {
      usage += candidate.usage;
      counted += each;
    }
    if (what_if_.OverQuota(prepared, usage, counted)) return false;
  }
  if (!prepared.tenant().has_credits()) return true;
  const std::optional<Time> poor_until = what_if_.LacksCreditsUntil(
      prepared.tenant(), promised_ + CostOnNewNode(cluster_, prepared, candidate) * count);
  affordable_at_ = std::min(affordable_at_, poor_until.value_or(kNever));
  return !poor_until;
}

// Shared cards, say, in a cluster that has no others.
bool NewNodes::NeedsWhatOnlyWeCount(const Candidate& candidate) const {
  return std::ranges::any_of(candidate.demand.total, [&](const Resources::Entry& need) {
    bool withheld = false;
    for (const auto& [kind, nodes] : cluster_.graph().kinds()) {
      if (kind.recovered.free[need.name] == 0) continue;
      if (!kind.supply.OnlyWeCount(need.name)) return false;
      withheld = true;
    }
    return withheld && need.amount > 0;
  });
}

// It knows nothing of sockets, racks, keywords or reservations.
bool NewNodes::Pack(const Candidate& candidate, int count, bool keep) {
  const Graph& graph = cluster_.graph();
  const Resources& requests = candidate.usage.requests;
  cluster_.clock().CountSteps(std::ssize(graph.ids()) * kStepsPerNode);
  for (const NodeId node : graph.ids()) {
    if ((*candidate.suitability)[node] != Suits::kNow) continue;
    const auto taken = taken_.find(node);
    Amount packed = count;
    for (const auto& [name, amount] : requests) {
      Amount free = graph.kind(node).supply.OnlyWeCount(name) ? 0 : graph.room(node).free[name];
      if (taken != taken_.end()) free -= taken->second[name];
      if (amount > 0) packed = std::min(packed, free / amount);
    }
    for (Amount i = 0; keep && i < packed; ++i) taken_[node] += requests;
    count -= static_cast<int>(packed);
    if (count == 0) return true;
  }
  return false;
}

}  // namespace orslot
