// What the answers to the webhooks and to kube-scheduler draw on.

#pragma once

#include <algorithm>
#include <span>
#include <string_view>
#include <vector>

#include "policies/cycle/cycle.h"

namespace orslot {

struct VerbContext {
  ClusterState& cluster;
  PreparedRequests& requests;
  const BoundPods& bound;
  const Claims& claims;
  Queue& queue;
  Lifecycle& lifecycle;
  Cycle& cycle;
  Outbox& outbox;

  // kube-scheduler is working on this pod. Null if it is not ours.
  QueuedPod* Attend(const Pod& pod) const {
    cycle.Settle();
    QueuedPod* const queued = lifecycle.observer.Attend(pod);
    cycle.Allocate();
    return queued;
  }

  // A pod without a ticket is decided by the queue's own rules. It need not sit out a backoff when
  // kube-scheduler has come back to it, unless it would take a group along.
  void SeekTicket(QueuedPod& pod) const {
    if (pod.is<state::Backoff>() && !pod.workload().has_peers()) queue.Move(pod, state::Queued{});
    cycle.Allocate();
  }

  void ResumeBinds(const Workload& group) const {
    action::ResumeBinds resume;
    for (const QueuedPod* member : group.members()) {
      if (member->is<state::Permitted>()) resume.uids.push_back(member->ref().uid);
    }
    outbox.Emit(std::move(resume));
  }

  // Sorted, and without those that are not in the graph.
  std::vector<NodeId> Known(std::span<const std::string_view> names) const {
    std::vector<NodeId> nodes;
    for (const std::string_view name : names) {
      if (const std::optional<NodeId> node = cluster.graph().Find(name)) nodes.push_back(*node);
    }
    std::sort(nodes.begin(), nodes.end());
    return nodes;
  }
};

// Whether it has a ticket that kube-scheduler may act on.
inline bool IsOnItsWay(const QueuedPod& pod) {
  return pod.is<state::Offered, state::Permitted, state::Binding>();
}

}  // namespace orslot
