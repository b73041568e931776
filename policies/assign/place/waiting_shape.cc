#include "policies/assign/place/waiting_shape.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "policies/assign/place/group_planner.h"
#include "policies/assign/place/new_nodes.h"
#include "policies/assign/place/search.h"

namespace orslot {
namespace {

Supply SupplyOf(const AppliedShape& applied) {
  Supply supply{applied.withheld};
  for (const auto& [resource, device_class] : *applied.classes)
    supply.claims[resource] = {device_class};
  return supply;
}

// The shapes alone that a gated pod can take in place, on some node that has their devices.
ShapeSet InReach(const Graph& graph, const PreparedRequest& prepared, const AppliedShape& written) {
  ShapeSet reached = 0;
  for (const CandidatePtr& candidate : prepared.candidates()) {
    const Mix& mix = candidate->mix;
    const auto reaches = [&](const Supply& supply) {
      const std::optional<AppliedShape> applied = prepared.Apply(*candidate, supply);
      return applied && prepared.CanChangeInPlace(written, *applied);
    };
    if (mix.shapes == ShapeBit(mix.first_shape) &&
        (reaches(SupplyOf(written)) || std::ranges::any_of(graph.supplies(), [&](const auto& it) {
           return reaches(it.first);
         }))) {
      reached |= mix.shapes;
    }
  }
  return reached;
}

ShapeSet WithinQuota(ClusterState& cluster, const PreparedPtr& prepared) {
  const Transaction what_if(cluster);
  const SearchQuery any_shape{prepared};
  Checks checks(what_if, any_shape);
  ShapeSet within = kAllShapes;
  for (const CandidatePtr& candidate : prepared->candidates()) {
    if (checks.Anywhere(*candidate) == FitFailure::kQuota) within &= ~candidate->mix.shapes;
  }
  return within;
}

// Kubernetes 1.33 lets a memory limit only grow. So a pod that can change only in place waits in
// the shape with the lowest, of those that it can go back and forth between.
AppliedShape WithLowestMemoryLimit(ClusterState& cluster, const SearchQuery& query,
                                   const AppliedShape& wanted) {
  const PreparedRequest& prepared = *query.prepared;
  Amount lowest = prepared.CandidateFor(wanted)->usage.limits[kMemory];
  if (query.mutability.replaceable || lowest == 0) return wanted;
  const Transaction what_if(cluster);
  const SearchQuery any_shape{.prepared = query.prepared, .yielding = true};
  Checks checks(what_if, any_shape);
  AppliedShape written = wanted;
  for (const CandidatePtr& candidate : prepared.candidates()) {
    const std::optional<AppliedShape> other = prepared.Apply(*candidate, SupplyOf(wanted));
    if (candidate->usage.limits[kMemory] < lowest && other &&
        prepared.CanChangeInPlace(wanted, *other) && prepared.CanChangeInPlace(*other, wanted) &&
        checks.Anywhere(*candidate) == FitFailure::kNone) {
      lowest = candidate->usage.limits[kMemory];
      written = *other;
    }
  }
  return written;
}

std::optional<AppliedShape> ShapeThatGroupLacks(ClusterState& cluster, const SearchQuery& query,
                                                const GroupSpec& group,
                                                const std::vector<const AppliedShape*>& taken) {
  Transaction what_if(cluster);
  what_if.EvictEverything();
  WorkloadRequest request{{{query, group.workers}}, group};
  // However long it takes, since no later pass can mend the shape.
  WorkloadPlan plan = PlanGroup(what_if, request).Finish();
  // The members that have not come may be of other roles.
  if (plan.assignments.empty() && plan.most > std::ssize(taken) && !request.chooses_size()) {
    request.roles[0].count = plan.most;
    plan = PlanGroup(what_if, request).Finish();
  }
  std::map<AppliedShape, int> lacking;
  for (const AppliedShape* other : taken) --lacking[*other];
  std::map<AppliedShape, AppliedShape> written_as;
  for (const Assignment& assignment : plan.assignments) {
    const auto [written, is_new] = written_as.try_emplace(assignment.applied);
    if (is_new) written->second = WithLowestMemoryLimit(cluster, query, assignment.applied);
    if (++lacking[written->second] > 0) return written->second;
  }
  return std::nullopt;
}

std::optional<AppliedShape> BestOnNewNodes(ClusterState& cluster, const SearchQuery& query) {
  if (!cluster.config().autoscaling) return std::nullopt;
  const std::vector<CandidatePtr> shapes = NewNodes(cluster).ShapesFor(query);
  return shapes.empty() ? std::nullopt
                        : std::optional(ShapeOnNewNode(cluster, *query.prepared, *shapes[0]));
}

// For a pod that cannot be replaced, which must not wait for devices that may never register.
ShapeSet WithReadyDevices(const ClusterState& cluster, const SearchQuery& query) {
  if (query.mutability.replaceable) return kAllShapes;
  ShapeSet ready = 0;
  for (const CandidatePtr& candidate : query.prepared->candidates()) {
    if (SomeNodeCouldHold(cluster, *candidate)) ready |= candidate->mix.shapes;
  }
  return ready;
}

AppliedShape BestShape(ClusterState& cluster, SearchQuery query, ShapeSet within_quota) {
  Transaction emptied(cluster);
  emptied.EvictEverything();
  const std::optional<AppliedShape> on_new_nodes = BestOnNewNodes(cluster, query);
  if (on_new_nodes && query.mutability.replaceable) return *on_new_nodes;
  const ShapeSet timely = query.mutability.allowed;
  const ShapeSet ready = WithReadyDevices(cluster, query);
  for (const ShapeSet allowed :
       {timely & ready, within_quota & ready, timely, within_quota, kAllShapes}) {
    query.mutability.allowed = allowed;
    if (const std::optional<Assignment> best = Search(emptied, query).Best()) return best->applied;
    if (on_new_nodes) return *on_new_nodes;
  }
  const Mix& first = query.prepared->candidates()[0]->mix;
  AppliedShape applied{.counts = first.counts, .device = first.device};
  for (const auto& [name, amount] : first.demand.total) {
    if (!IsRequestable(name, amount) && !IsTypeCounter(name)) applied.withheld.push_back(name);
  }
  return applied;
}

}  // namespace

AppliedShape WaitingShape(ClusterState& cluster, SearchQuery query, const GroupSpec* group,
                          const std::vector<const AppliedShape*>& taken) {
  const ShapeSet within_quota = WithinQuota(cluster, query.prepared);
  query.mutability.allowed &= within_quota;
  if (group != nullptr) {
    for (const ShapeSet devices : {WithReadyDevices(cluster, query), kAllShapes}) {
      SearchQuery among = query;
      among.mutability.allowed &= devices;
      if (const auto lacking = ShapeThatGroupLacks(cluster, among, *group, taken)) return *lacking;
    }
  }
  return WithLowestMemoryLimit(cluster, query, BestShape(cluster, query, within_quota));
}

bool GainsByClaim(const Graph& graph, const PreparedRequest& without, const PreparedRequest& with,
                  const AppliedShape& written) {
  const ShapeSet before = InReach(graph, without, written);
  const ShapeSet after = InReach(graph, with, written);
  return after != before && (before & ~after) == 0;
}

std::optional<std::string> WarnOfLostShapes(const Graph& graph, const PreparedRequest& prepared,
                                            const AppliedShape& written) {
  std::vector<std::string_view> kept;
  std::vector<std::string_view> lost;
  const ShapeSet reached = InReach(graph, prepared, written);
  for (const CandidatePtr& candidate : prepared.candidates()) {
    const Mix& mix = candidate->mix;
    if (mix.shapes != ShapeBit(mix.first_shape) || candidate->choice > 0) continue;
    ((reached & mix.shapes) != 0 ? kept : lost).push_back(mix.label);
  }
  if (lost.empty()) return std::nullopt;
  const std::string own = prepared.CandidateFor(written)->mix.label;
  if (kept.empty()) kept.push_back(own);
  return fmt::format(
      "this pod must wait, and can take only {}: {} would need a new pod. A Job can take any",
      fmt::join(kept, ", "), fmt::join(lost, ", "));
}

}  // namespace orslot
