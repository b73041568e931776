// Moving a ticket to another node, when its own no longer serves or kube-scheduler wants another.
// Each method requires a pod that has a ticket for one of its present request's shapes.

#pragma once

#include <optional>
#include <span>

#include "policies/lifecycle/tickets.h"

namespace orslot {

// The pod in the shape of its ticket, and no other.
SearchQuery AsTicketed(const QueuedPod& pod, const ClusterState& cluster);

class Relocation : CorePart {
 public:
  Relocation(Core& core, Tickets& tickets) : CorePart(core), tickets_(tickets) {}

  // These return whether the ticket now fits where it is, and otherwise leave it as it was.

  // To `node`, which may be its own: another scheduler may have used the room.
  bool MoveTo(QueuedPod& pod, NodeId node);
  // To the best of `nodes`. With `any_shape`, an advisory pod may be booked in another shape.
  bool MoveAmong(QueuedPod& pod, std::span<const NodeId> nodes, bool any_shape);

  // To any of `nodes`, in exchange with a pod like it that has not passed filter: a member of its
  // group, or one that it is spread with.
  bool SwapAmong(QueuedPod& pod, std::span<const NodeId> nodes);

  // If the ticket no longer fits, moves a lone pod's to any node where it does, or else returns it.
  void Recheck(QueuedPod& pod);
  // The node has less room than it had.
  void RecheckNode(NodeId node);

 private:
  std::vector<PodSerial> HoldersOn(NodeId node) const;
  bool Adopt(QueuedPod& pod, std::optional<Assignment> assignment);

  Tickets& tickets_;
};

}  // namespace orslot
