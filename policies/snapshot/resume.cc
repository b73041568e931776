#include "policies/snapshot/resume.h"

#include <algorithm>
#include <map>
#include "policies/snapshot/inside.h"

namespace orslot {
namespace {

// Sorted, and without those that had gone before they were copied.
std::vector<NodeId> IdsOf(const std::vector<std::string>& names, const Graph& graph) {
  std::vector<NodeId> ids;
  for (const std::string& name : names) {
    if (const std::optional<NodeId> id = graph.Find(name)) ids.push_back(*id);
  }
  std::sort(ids.begin(), ids.end());
  return ids;
}

// Each keeps its serial, which breaks ties and names its reservation.
void ResumePods(const Snapshot& snapshot, const VerbContext& context) {
  const Snapshot::Inside& inside = *snapshot.inside;
  Queue& queue = context.queue;
  std::map<PodSerial, size_t> by_serial;
  for (size_t i = 0; i < inside.places.size(); ++i) by_serial[inside.places[i].serial] = i;
  for (const auto& [serial, index] : by_serial) {
    const Snapshot::Waiting& pod = snapshot.waiting[index];
    if (context.bound.Has(pod.ref.uid)) continue;
    if (const Time bumped = inside.places[index].bumped; bumped != Time()) {
      const TopOwner& top_owner = pod.pending->top_owner;
      queue.directives().Set({Directive::Kind::kBump, pod.ref.ns,
                              top_owner.kind + '/' + top_owner.name, top_owner, bumped});
    }
    Attempts attempts = inside.places[index].attempts;
    attempts.nominated.clear();
    queue.SkipTo(serial);
    queue.Add({pod.ref, context.requests.For(*pod.requirements, pod.requirements), pod.pending},
              std::move(attempts), state::Queued{});
  }
  queue.SkipTo(inside.next_serial);
}

}  // namespace

void ResumeObjects(const Snapshot& snapshot, const VerbContext& context, Ledger& ledger) {
  const Snapshot::Inside& inside = *snapshot.inside;
  ClusterState& cluster = context.cluster;
  cluster.clock().Set(snapshot.now);
  cluster.Recall(inside.congestion, inside.placement);
  for (const Allocation& allocation : inside.allocations) ledger.Set(allocation, /*reload=*/true);
  for (const auto& [spec, sockets, devices] : inside.nodes) {
    cluster.SetNode(spec);
    if (!sockets.empty()) cluster.SetTopology(spec.name, sockets);
    if (!devices.empty()) cluster.SetDevices(spec.name, devices);
  }
  for (const Snapshot::Inside::Namespace& ns : inside.namespaces) {
    cluster.SetNamespace(ns.name, /*exists=*/true, ns.managed);
    cluster.SetNamespaceLabels(ns.name, ns.labels);
    // Nothing will bring a quota's own count down as pods end, so ours must do.
    for (auto [name, quota] : ns.constraints.quotas) {
      quota.used = {};
      cluster.SetQuota(std::move(quota));
    }
    for (const auto& [name, range] : ns.constraints.ranges) cluster.SetLimitRange(range);
    for (const auto& [name, budget] : ns.pdbs) cluster.SetPdb(budget);
  }
  for (const auto& [group, declared] : inside.declarations) {
    context.queue.Declare(group.substr(0, group.find(GroupSpec::kMark)), declared);
  }
  for (const Snapshot::Running& running : snapshot.running) {
    context.lifecycle.observer.SetBound(running.pod);
  }
  ResumePods(snapshot, context);
}

void ResumeMemory(const Snapshot& snapshot, const VerbContext& context, BoundPods& bound) {
  const Snapshot::Inside& inside = *snapshot.inside;
  ClusterState& cluster = context.cluster;
  for (const auto& [uid, memory] : inside.memories) bound.Recall(uid, memory);
  cluster.Recall(inside.standings);
  for (const Snapshot::Inside::Namespace& ns : inside.namespaces) {
    Account& account = cluster.TenantNamed(ns.name)->team().account;
    account.Advance(snapshot.now);
    account.SetRecentUse(ns.recent_use);
  }
  for (const auto& [reservation, nodes, open] : inside.reservations) {
    std::vector<NodeId> ids = IdsOf(nodes, cluster.graph());
    if (ids.empty() || context.queue.Find(reservation.holder.serial) == nullptr) continue;
    cluster.Reserve(reservation, std::move(ids), IdsOf(open, cluster.graph()));
  }
  for (auto [team, of, reservation, parts] : inside.team_reservations) {
    for (const auto& [name, part] : parts) {
      if (const std::optional<NodeId> node = cluster.graph().Find(name))
        reservation.parts[*node] = part;
    }
    if (!reservation.parts.empty() && context.queue.Find(reservation.holder.serial) != nullptr)
      cluster.ReserveInTeam(team, of, std::move(reservation));
  }
  for (const auto& [team, users] : inside.users) cluster.Recall(team, users);
  context.cycle.reserver().stays() = inside.stays;
  context.cycle.team_reserver().stays() = inside.team_stays;
}

}  // namespace orslot
