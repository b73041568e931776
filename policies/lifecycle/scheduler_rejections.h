// kube-scheduler refuses pods for what orslot does not model, such as a limit on attached volumes.
// Such a pod keeps off those nodes and gives its other shapes a turn, until the cause may have
// ended.

#pragma once

#include <span>

#include "policies/lifecycle/tickets.h"

namespace orslot {

VainRound VainRoundOn(const Graph& graph, NodeId node, Time at, std::string refusal);

class SchedulerRejections : CorePart {
 public:
  SchedulerRejections(Core& core, Tickets& tickets) : CorePart(core), tickets_(tickets) {}

  // These require state::Offered.

  // It seems to have been refused. That stands unless it passes filter soon.
  void Suspect(QueuedPod& pod);
  // Every node that has room for its shape has been refused. Returns its ticket.
  void Conclude(QueuedPod& pod);
  // The same of its ticket's node alone.
  void RefuseNode(QueuedPod& pod);

  // What undoes a refusal.

  // What kube-scheduler offers, it no longer refuses. `nodes` are sorted.
  void NoteOffered(QueuedPod& pod, std::span<const NodeId> nodes);
  // kube-scheduler tries a pod's own shape again by itself. Only we can try the others.
  void Hear(const ClusterChanges& changes);
  // For a queued pod whose timer has passed.
  void Forgive(QueuedPod& pod);
  // The node has been edited, so those that it was cleared for in vain may evict again.
  void NoteEdit(NodeId node);
  // Its id may be given to another node.
  void ForgetNode(NodeId node);

 private:
  void NoteEnds(std::span<const NodeId> nodes);
  std::vector<NodeId> NodesRefusedTo(const QueuedPod& pod) const;
  void Remember(QueuedPod& pod, std::vector<NodeId> nodes, ShapeSet shapes);

  Tickets& tickets_;
};

}  // namespace orslot
