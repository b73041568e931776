#include "policies/assign/explain/obstacle.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "policies/assign/explain/remedy.h"

namespace orslot {
namespace {

double ShareAvailable(const std::optional<Shortfall>& shortfall) {
  if (!shortfall) return -1;
  return static_cast<double>(shortfall->available) /
         static_cast<double>(std::max<Amount>(shortfall->needed, 1));
}

// A shape is judged by the smallest candidates that have it alone: one for each type of device.
std::map<ShapeSet, std::vector<CandidatePtr>> SmallestOfEachShape(const Transaction& what_if,
                                                                  const SearchQuery& query) {
  const Search search(what_if, query);
  const std::optional<AppliedShape>& written = query.mutability.written;
  std::map<ShapeSet, std::vector<CandidatePtr>> smallest;
  for (const CandidatePtr& candidate : search.candidates()) {
    const Mix& mix = candidate->mix;
    if (mix.shapes != ShapeBit(mix.first_shape) && !(written && written->Has(mix))) continue;
    std::vector<CandidatePtr>& kept = smallest[mix.shapes];
    if (!kept.empty() && candidate->slots < kept[0]->slots) kept.clear();
    if (kept.empty() || candidate->slots == kept[0]->slots) kept.push_back(candidate);
  }
  return smallest;
}

// One that stays comes before one that passes.
Taint UntoleratedTaint(const Constraints& constraints, const Node& node) {
  Taint found;
  for (const Taint& taint : node.spec.taints) {
    if (!constraints.Tolerates(taint) && (found.key.empty() || found.IsPassing())) found = taint;
  }
  return found;
}

std::vector<const Candidate*> SmallEnoughFor(const NodeKind& kind,
                                             const PreparedRequest& prepared) {
  std::vector<const Candidate*> found;
  for (const CandidatePtr& candidate : prepared.candidates()) {
    if (kind.recovered.free.Covers(candidate->demand.total)) found.push_back(candidate.get());
  }
  return found;
}

// A misspelt GPU model is the usual cause, and most users may not list the nodes.
std::set<std::string> ModelsOtherThanIn(const Labels& selector, const ClusterState& cluster) {
  const std::string& label = cluster.config().gpu_model_label;
  const auto named = selector.find(label);
  if (named == selector.end()) return {};
  std::set<std::string> models;
  for (const auto& [kind, nodes] : cluster.graph().kinds()) {
    if (const auto model = kind.labels.find(label); model != kind.labels.end())
      models.insert(model->second);
  }
  if (models.contains(named->second)) models.clear();
  return models;
}

// What a kind of node lacks when it is empty.
struct Lack {
  FitFailure failure = FitFailure::kNone;
  std::optional<Shortfall> shortfall;
};

Lack LackOf(const Demand& demand, const NodeKind& kind, bool once_recovered) {
  if (auto shortfall = FindShortfall(demand, kind.recovered)) {
    return {FitFailure::kTooLarge, shortfall};
  }
  if (once_recovered || kind.empty == kind.recovered) return {};
  const std::optional<Shortfall> shortfall = FindShortfall(demand, kind.empty);
  return {shortfall ? FitFailure::kUnreadyDevices : FitFailure::kNone, shortfall};
}

// Judges the nodes first, so that "no node is large enough" comes before "the quota is used up".
Obstacle ObstacleOf(const Transaction& what_if, const SearchQuery& query,
                    const CandidatePtr& candidate) {
  Search search(what_if, query);
  const ClusterState& cluster = what_if.cluster();
  const Graph& graph = cluster.graph();
  cluster.clock().CountSteps(std::ssize(graph.ids()) * kStepsPerCheck);
  Obstacle nearest{candidate, FitFailure::kUnsuited};
  const bool allowed = (candidate->mix.shapes & ~query.mutability.allowed) == 0;
  std::vector<bool> judged(graph.id_limit() + 1);
  std::map<const NodeKind*, std::pair<FitFailure, Lack>> by_kind;
  NodeId nearest_node = 0;
  for (std::span<const NodeId> left = graph.ids(); !left.empty(); left = left.subspan(1)) {
    const NodeId node = left.front();
    graph.Prefetch(left);
    FitFailure failure = search.checks().OnPlace(*candidate, node);
    if (failure == FitFailure::kUnsuited) continue;
    const auto [known, fresh] = by_kind.try_emplace(&graph.kind(node));
    auto& [of_kind, when_empty] = known->second;
    if (fresh) {
      of_kind = search.checks().OnKind(*candidate, node);
      when_empty = LackOf(candidate->demand, graph.kind(node), what_if.emptied());
    }
    failure = std::min(failure, of_kind);
    if (failure == FitFailure::kUnsuited || failure < nearest.failure) continue;
    if (failure == FitFailure::kNone && judged[graph.state_number(node)]) continue;
    judged[graph.state_number(node)] =
        judged[graph.state_number(node)] || failure == FitFailure::kNone;

    auto [lack, shortfall] = when_empty;
    if (lack == FitFailure::kTooLarge && failure == FitFailure::kTainted) continue;
    // A node that lacks a resource altogether is better described by that than by its delivery.
    if (lack == FitFailure::kTooLarge && failure > FitFailure::kVetoed) {
      failure = lack;
    } else if (lack != FitFailure::kNone) {
      failure = std::min(failure, lack);
    } else if (!allowed) {
      failure = std::min(failure, FitFailure::kNotAllowed);
    } else if (failure > FitFailure::kRoom && failure != FitFailure::kBalance) {
      shortfall = FindShortfall(candidate->demand, what_if.room(node));
      if (shortfall) failure = FitFailure::kRoom;
    }
    if (failure > nearest.failure ||
        (failure == nearest.failure &&
         ShareAvailable(shortfall) > ShareAvailable(nearest.shortfall))) {
      nearest.failure = failure;
      nearest.shortfall = std::move(shortfall);
      nearest_node = node;
    }
  }

  if (nearest.failure == FitFailure::kTainted || nearest.failure == FitFailure::kUnavailable) {
    nearest.taint =
        UntoleratedTaint(query.prepared->ConstraintsOf(*candidate), graph.node(nearest_node));
  }
  if (nearest.failure == FitFailure::kMaintenance) {
    nearest.maintenance = cluster.calendar().NextOn(nearest_node, cluster.now());
    nearest.has_begun = nearest.maintenance.start <= cluster.now();
  }
  if (nearest.failure == FitFailure::kUnsuited)
    nearest.models = ModelsOtherThanIn(query.prepared->ConstraintsOf(*candidate).selector, cluster);
  if (nearest.failure == FitFailure::kBalance || nearest.failure == FitFailure::kBeyondMeans) {
    nearest.cost = CostOf(cluster.RateOf(candidate->demand.total, nearest_node),
                          cluster.EstimateFor(candidate->mix.duration));
  }
  nearest.breach = search.checks().breach();
  if (nearest.failure == FitFailure::kBalance) nearest.until = search.checks().retry().at;
  return nearest;
}

bool IsFraction(const Resources::Entry& need) {
  return !IsTypeCounter(need.name) && need.amount > 0 && !IsRequestable(need.name, need.amount);
}

std::string Quantify(const std::string& resource, Amount amount,
                     const PodRequirements& requirements) {
  if (resource != requirements.gpu_resource && resource != kCpu) {
    return fmt::format("{} of {}", FormatAmount(resource, amount), resource);
  }
  return fmt::format("{} {}{}", ToUnits(resource, amount), resource == kCpu ? "core" : "GPU",
                     amount == kUnit ? "" : "s");
}

// In the shape's own words, where it is the mix's device that is short.
std::string DescribeNeed(const Shortfall& shortfall, const Mix& mix,
                         const PodRequirements& requirements) {
  if (shortfall.resource != mix.device->resource) {
    return Quantify(shortfall.resource, shortfall.needed, requirements);
  }
  const Settings& settings = *requirements.request->shapes[mix.first_shape].settings;
  std::string need = settings.gpu_memory > 0
                         ? FormatAmount(kMemory, settings.gpu_memory) + " of a GPU's memory"
                         : Quantify(shortfall.resource, shortfall.needed, requirements);
  for (const auto& [name, value] : settings.device) need += fmt::format(" with {}={}", name, value);
  return need;
}

Shortfall ShortfallOf(const Obstacle& obstacle) {
  Shortfall shortfall = obstacle.shortfall.value_or(Shortfall());
  if (IsTypeCounter(shortfall.resource))
    shortfall.resource = obstacle.candidate->mix.device->resource;
  return shortfall;
}

std::string DescribeShortfall(const Obstacle& obstacle, const PodRequirements& requirements,
                              bool with_free_amounts) {
  using Scope = Shortfall::Scope;
  const Shortfall shortfall = ShortfallOf(obstacle);
  const Mix& mix = obstacle.candidate->mix;
  const bool ever = obstacle.failure == FitFailure::kTooLarge;
  with_free_amounts &= mix.device->each == 0 || shortfall.resource != mix.device->resource;
  if (shortfall.scope == Scope::kWholeNode || shortfall.scope == Scope::kWholeSocket) {
    return fmt::format("needs {}; {}",
                       shortfall.scope == Scope::kWholeNode ? "a whole node" : "whole sockets",
                       ever ? "no node has enough" : "too few are idle");
  }
  if (shortfall.resource == kPods) return "every suitable node runs as many pods as it may";
  const std::string_view place = shortfall.scope == Scope::kSocket ? "socket"
                                 : shortfall.scope == Scope::kCard ? "shared card"
                                                                   : "node";
  const std::string needs =
      fmt::format("needs {} on one {}{}", DescribeNeed(shortfall, mix, requirements), place,
                  requirements.volumes.empty() ? "" : " that can reach its volumes");
  const std::string most =
      IsCountedInBytes(shortfall.resource)
          ? FormatAmount(shortfall.resource, shortfall.available)
          : fmt::format("{}", ToUnits(shortfall.resource, shortfall.available));
  if (ever && shortfall.available == 0) return needs + "; no suitable node has any";
  if (ever) return fmt::format("{}; the largest has {}", needs, most);
  return with_free_amounts ? fmt::format("{}; the most free is {} where it could run", needs, most)
                           : needs + "; none has that free";
}

std::string DescribeMaintenance(const Obstacle& obstacle) {
  const auto [start, end] = obstacle.maintenance;
  if (obstacle.has_begun)
    return "the nodes with room are under maintenance until " + FormatTime(end);
  const std::optional<Duration>& duration = obstacle.candidate->duration;
  return fmt::format("the nodes with room have maintenance from {} to {}, and it {}",
                     FormatTime(start), FormatTime(end),
                     duration ? "may run for " + FormatDuration(*duration)
                              : "is not preemptible and has no time limit");
}

}  // namespace

Task<std::vector<Obstacle>> FindObstacles(const Transaction& what_if, const SearchQuery& query) {
  std::vector<Obstacle> obstacles;
  for (const auto& [shapes, alike] : SmallestOfEachShape(what_if, query)) {
    const CandidatePtr& candidate = alike[0];
    Obstacle& obstacle = obstacles.emplace_back(ObstacleOf(what_if, query, candidate));
    for (const CandidatePtr& other : std::span(alike).subspan(1)) {
      co_yield kPause;
      Obstacle next = ObstacleOf(what_if, query, other);
      if (std::pair(next.failure, obstacle.until) > std::pair(obstacle.failure, next.until)) {
        obstacle = std::move(next);
      }
    }
    const Time opens =
        query.key.since + query.prepared->request().shapes[candidate->mix.first_shape].after;
    if (obstacle.failure == FitFailure::kNotAllowed && opens > what_if.cluster().now()) {
      obstacle.until = opens;
    }
    co_yield kPause;
  }
  co_return obstacles;
}

std::optional<Taint> FindTaintInTheWay(const Graph& graph, const PreparedRequest& prepared) {
  std::map<const NodeKind*, std::vector<const Candidate*>> held_by;
  for (const NodeId node : graph.ids()) {
    const auto [held, is_new] = held_by.try_emplace(&graph.kind(node));
    if (is_new) held->second = SmallEnoughFor(graph.kind(node), prepared);
    const Candidate* best = nullptr;
    for (const Candidate* candidate : held->second) {
      if (best == nullptr || (*candidate->suitability)[node] > (*best->suitability)[node]) {
        best = candidate;
      }
    }
    if (best != nullptr && (*best->suitability)[node] == Suits::kTainted) {
      return UntoleratedTaint(prepared.ConstraintsOf(*best), graph.node(node));
    }
  }
  return std::nullopt;
}

std::string Describe(const Obstacle& obstacle, const PreparedRequest& prepared,
                     bool with_free_amounts) {
  switch (obstacle.failure) {
    case FitFailure::kUnsuited:
      return fmt::format("no node matches its selector, affinity and tolerations{}{}",
                         obstacle.models.empty() ? "" : "; the nodes' GPU models are ",
                         fmt::join(obstacle.models, ", "));
    case FitFailure::kVolume:
      return "no suitable node can reach its volumes";
    case FitFailure::kVetoed:
      return "the suitable nodes veto the namespace's keywords";
    case FitFailure::kUndeliverable:
      if (!prepared.requirements().claimed.empty()) return "no suitable node can serve its claims";
      if (std::ranges::none_of(obstacle.candidate->mix.demand.total, IsFraction)) {
        return "the suitable nodes give that resource only to a shape, and not to a container's "
               "own request";
      }
      return "no suitable node can give it: fractions need shared cards or a custom resource";
    case FitFailure::kTooLarge:
    case FitFailure::kRoom:
      return DescribeShortfall(obstacle, prepared.requirements(), with_free_amounts);
    case FitFailure::kTainted:
      return fmt::format(
          "the nodes that could hold it have the taint {}, which it does not tolerate",
          obstacle.taint.ToString());
    case FitFailure::kOutOfReach:
      return "it takes a new pod, and this one cannot be replaced";
    case FitFailure::kPodLimit:
      return fmt::format("its {} is over the pod's own limit in spec.resources",
                         obstacle.breach.resource);
    case FitFailure::kUnspecified:
      return fmt::format("it has no {}, which ResourceQuota {} demands", obstacle.breach.resource,
                         obstacle.breach.object);
    case FitFailure::kLimitRange:
      return fmt::format("its {} is outside LimitRange {}", obstacle.breach.resource,
                         obstacle.breach.object);
    case FitFailure::kBeyondMeans:
      return fmt::format(
          "costs more than the namespace's Allocation can ever hold; it needs {} credits",
          FormatCredits(obstacle.cost));
    case FitFailure::kTooLong:
      return fmt::format(
          "its time limit of {} is above the {} that its team's timeLimit allows",
          FormatDuration(*std::max(obstacle.candidate->limit, prepared.requirements().time_limit)),
          FormatDuration(*prepared.time_limits().max));
    case FitFailure::kMaintenance:
      return DescribeMaintenance(obstacle);
    case FitFailure::kUnavailable:
      return fmt::format("the nodes that could hold it are cordoned or not ready ({})",
                         obstacle.taint.key);
    case FitFailure::kUnreadyDevices:
      return fmt::format("the nodes that could hold it wait for their device plugin to offer {}",
                         ShortfallOf(obstacle).resource);
    case FitFailure::kNotAllowed:
      if (obstacle.until == kNever) return "kube-scheduler has refused it";
      return "only after waiting " +
             FormatDuration(prepared.request().shapes[obstacle.candidate->mix.first_shape].after);
    case FitFailure::kQuota:
      return fmt::format("over ResourceQuota {} for {}", obstacle.breach.object,
                         obstacle.breach.resource);
    case FitFailure::kBeyondLimit:
    case FitFailure::kLimit:
    case FitFailure::kUnguaranteed:
    case FitFailure::kPromised:
    case FitFailure::kStrands:
    case FitFailure::kKept:
    case FitFailure::kReservedInTeam:
      return Describe(TeamQuotaVerdict{obstacle.failure, obstacle.breach});
    case FitFailure::kVolumeInUse:
      return "another pod uses its ReadWriteOncePod volume";
    case FitFailure::kPodAffinity:
      return "no node with room meets its pod affinity";
    case FitFailure::kSpread:
      return "no node with room meets its topology spread constraints";
    case FitFailure::kAntiAffinity:
      return "its pod anti-affinity keeps it off the nodes with room";
    case FitFailure::kRepelled:
      return "another pod's anti-affinity keeps it off the nodes with room";
    case FitFailure::kHostPort:
      return "its host port is taken on the nodes with room";
    case FitFailure::kRefused:
      return "kube-scheduler refuses the nodes with room";
    case FitFailure::kAnothersHome:
      return "not preemptible, so it must keep off the nodes that another team has reserved within "
             "its guarantee";
    case FitFailure::kReserved:
      return "the nodes with room are reserved for a pod that has waited longer";
    case FitFailure::kBalance:
      return fmt::format(
          "the namespace's balance does not cover it; it needs {} credits, besides those that are "
          "reserved for other pods",
          FormatCredits(obstacle.cost));
    case FitFailure::kNone:
      break;
  }
  return "fits";
}

Explanation Summarize(const std::vector<Obstacle>& obstacles, const PreparedRequest& prepared,
                      bool with_free_amounts) {
  Explanation explanation;
  std::set<FitFailure> failures;
  bool lacks_balance = false;
  bool lacks_more = false;
  for (const Obstacle& obstacle : obstacles) {
    if (!explanation.message.empty()) explanation.message += ". ";
    explanation.message +=
        obstacle.candidate->mix.label + ": " + Describe(obstacle, prepared, with_free_amounts);
    failures.insert(obstacle.failure);
    lacks_balance |= obstacle.failure == FitFailure::kBalance;
    lacks_more |= obstacle.failure >= FitFailure::kRoom && obstacle.failure != FitFailure::kBalance;
  }
  if (std::ranges::all_of(obstacles, &Obstacle::final)) {
    explanation.reason = WaitReason::kUnsatisfiable;
  } else if (lacks_balance && !lacks_more) {
    explanation.reason = WaitReason::kBalance;
  }
  explanation.remedy = RemedyFor(failures);
  return explanation;
}

std::string StartNote(const ExpectedStart& start) {
  if (start.at == kNever) return "";
  return fmt::format(". Earliest expected start: {}{}", FormatTime(start.at),
                     start.guess ? " (a guess)" : "");
}

}  // namespace orslot
