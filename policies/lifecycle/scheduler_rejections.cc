#include "policies/lifecycle/scheduler_rejections.h"

#include <algorithm>

#include "model/match/fit.h"
#include "policies/lifecycle/backoff.h"

namespace orslot {
namespace {

std::vector<NodeId> Union(std::span<const NodeId> a, std::span<const NodeId> b) {
  std::vector<NodeId> both;
  std::ranges::set_union(a, b, std::back_inserter(both));
  return both;
}

}  // namespace

VainRound VainRoundOn(const Graph& graph, NodeId node, Time at, std::string refusal) {
  const auto was_there = [&](const NodeUsage* usage) {
    return !usage->ticket && usage->since < at;
  };
  return {std::move(refusal), node, at,
          static_cast<int>(std::ranges::count_if(graph.node(node).usages, was_there))};
}

void SchedulerRejections::Suspect(QueuedPod& pod) {
  state::Offered::Progress progress = pod.as<state::Offered>()->progress;
  progress.refused_at = std::min(progress.refused_at, clock_.now() + kRejectionGrace);
  queue_.Move(pod, state::Offered{progress});
}

void SchedulerRejections::Conclude(QueuedPod& pod) {
  if (pod.is_pinned()) return RefuseNode(pod);  // kube-scheduler has seen no other.
  const ShapeSet shapes = pod.ticket()->candidate()->mix.shapes;
  const std::string why = "kube-scheduler refused the shape " + pod.ticket()->label();
  const bool again = (pod.attempts().lineage.tried & shapes) != 0;
  Remember(pod, NodesRefusedTo(pod), shapes);
  if (again) {
    tickets_.BackOff(pod, why);
  } else {
    tickets_.Return(pod, why);
  }
}

void SchedulerRejections::RefuseNode(QueuedPod& pod) {
  Remember(pod, Union(pod.attempts().refused_nodes, std::array{pod.ticket()->node()}), 0);
  tickets_.Return(pod, pod.is_pinned() ? "kube-scheduler refused the node that it is pinned to"
                                       : "kube-scheduler refused the nominated node");
}

void SchedulerRejections::NoteOffered(QueuedPod& pod, std::span<const NodeId> nodes) {
  queue_.Learn(pod, [&](Attempts& attempts) {
    std::erase_if(attempts.refused_nodes,
                  [&](NodeId node) { return std::ranges::binary_search(nodes, node); });
    if (std::ranges::binary_search(nodes, attempts.vain->node)) attempts.vain = {};
  });
}

void SchedulerRejections::Hear(const ClusterChanges& changes) {
  if (!changes.nodes && !changes.pods) return;
  if (!changes.gained.empty()) NoteEnds(changes.gained);
  for (QueuedPod* pod :
       QueuedPods(changes.nodes ? queue_.with_refusals() : queue_.awaiting_pods())) {
    const Attempts& known = pod->attempts();
    if (!known.awaits_retry()) continue;
    // Each retry can cost a replacement, so they slow to one in five minutes.
    const Time earliest = known.refused_at + BackoffAfter(known.lineage.replacements);
    queue_.Learn(*pod, [&](Attempts& attempts) {
      attempts.retry_shapes_at = std::max(clock_.now() + kRejectionGrace, earliest);
    });
  }
}

void SchedulerRejections::Forgive(QueuedPod& pod) {
  const Time now = clock_.now();
  const AppliedShape* applied = pod.applied();
  const ShapeSet own =
      applied != nullptr ? pod.prepared().CandidateFor(*applied)->mix.shapes : kAllShapes;
  queue_.Learn(pod, [&](Attempts& attempts) {
    if (attempts.vain->at + kVainRoundRemembered <= now) attempts.vain = {};
    if (attempts.retry_shapes_at <= now) {
      attempts.retry_shapes_at = kNever;
      attempts.spare_replacement |= (attempts.lineage.tried & ~own) != 0;
      attempts.lineage.tried &= own;
    }
    if (attempts.forget_at <= now) {
      attempts.forget_at = kNever;
      attempts.refused_nodes.clear();
      attempts.lineage.tried &= own;
    }
  });
}

void SchedulerRejections::NoteEnds(std::span<const NodeId> nodes) {
  std::vector<QueuedPod*> helped;
  std::ranges::copy_if(
      queue_.with_refusals(), std::back_inserter(helped), [&](const QueuedPod* pod) {
        const Sparse<VainRound>& vain = pod->attempts().vain;
        return vain.is_set() && std::ranges::binary_search(nodes, vain->node) &&
               VainRoundOn(cluster_.graph(), vain->node, vain->at, "").beside < vain->beside;
      });
  for (QueuedPod* pod : helped) queue_.Learn(*pod, [](Attempts& attempts) { attempts.vain = {}; });
}

void SchedulerRejections::NoteEdit(NodeId node) {
  for (QueuedPod* pod : QueuedPods(queue_.with_refusals())) {
    if (pod->attempts().vain.is_set() && pod->attempts().vain->node == node)
      queue_.Learn(*pod, [](Attempts& attempts) { attempts.vain = {}; });
  }
}

void SchedulerRejections::ForgetNode(NodeId node) {
  for (QueuedPod* pod : QueuedPods(queue_.with_refusals())) NoteOffered(*pod, std::array{node});
}

// kube-scheduler has seen every node with room, unless the pod is pinned. The others may still suit
// it when they free.
std::vector<NodeId> SchedulerRejections::NodesRefusedTo(const QueuedPod& pod) const {
  const Graph& graph = cluster_.graph();
  const Ticket& ticket = *pod.ticket();
  if (pod.is_pinned()) return Union(pod.attempts().refused_nodes, std::array{ticket.node()});
  std::vector<NodeId> with_room;
  std::ranges::copy_if(graph.ids(), std::back_inserter(with_room), [&](NodeId node) {
    return node == ticket.node() || Fits(ticket.candidate()->demand, graph.room(node));
  });
  return Union(pod.attempts().refused_nodes, with_room);
}

void SchedulerRejections::Remember(QueuedPod& pod, std::vector<NodeId> nodes, ShapeSet shapes) {
  queue_.Learn(pod, [&](Attempts& attempts) {
    attempts.refused_nodes = std::move(nodes);
    attempts.lineage.tried |= shapes;
    attempts.refused_at = clock_.now();
    if (clock_.now() < attempts.cleared_at + 2 * config_.ticket_timeout) {
      attempts.vain = VainRoundOn(cluster_.graph(), pod.ticket()->node(), clock_.now(),
                                  RefusalOf(pod.pending()));
    }
    const bool lapsed = attempts.forget_at <= clock_.now();
    attempts.forget_at =
        std::min(lapsed ? kNever : attempts.forget_at, clock_.now() + kRejectionRemembered);
  });
}

}  // namespace orslot
