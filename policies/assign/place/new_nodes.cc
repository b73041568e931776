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
        Pack(query, candidate, count + rivals, false)) {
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

void NewNodes::Assume(const SearchQuery& query, const CandidatePtr& candidate, int count) {
  promised_ += CostOnNewNode(cluster_, *query.prepared, *candidate) * count;
  Pack(query, candidate, count, true);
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
bool NewNodes::Pack(const SearchQuery& query, const CandidatePtr& candidate, int count, bool keep) {
  const Graph& graph = cluster_.graph();
  const Resources& requests = candidate->usage.requests;
  const Transaction::Checkpoint start = packed_.checkpoint();
  const Checks checks(packed_, query);
  std::unordered_map<NodeId, Resources> taken = taken_;
  const auto has_room = [&](NodeId node) {
    const auto used = taken.find(node);
    return std::ranges::all_of(requests, [&](const Resources::Entry& need) {
      const Amount free =
          graph.kind(node).supply.OnlyWeCount(need.name) ? 0 : graph.room(node).free[need.name];
      return need.amount <= free - (used != taken.end() ? used->second[need.name] : 0);
    });
  };

  // A spread lets a pod onto a node once others have gone elsewhere.
  for (int before = 0; count > 0 && std::exchange(before, count) != count;) {
    cluster_.clock().CountSteps(std::ssize(graph.ids()) * kStepsPerNode);
    for (auto node = graph.ids().begin(); count > 0 && node != graph.ids().end(); ++node) {
      for (; count > 0 && (*candidate->suitability)[*node] == Suits::kNow && has_room(*node) &&
             checks.OnSurroundings(*candidate, *node) == FitFailure::kNone;
           --count) {
        taken[*node] += requests;
        if (!query.prepared->requirements().rules.is_set()) continue;
        packed_.Assume({query.prepared,
                        candidate,
                        {.counts = candidate->mix.counts, .device = candidate->mix.device},
                        *node,
                        {},
                        query.labels});
      }
    }
    if (query.prepared->requirements().rules->spread.empty()) break;
  }
  keep ? void(taken_ = std::move(taken)) : packed_.RollBack(start);
  return count == 0;
}

}  // namespace orslot
