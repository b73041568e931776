// The top score goes to exactly one node, since kube-scheduler breaks ties at random.

#include "policies/verbs/verbs.h"

namespace orslot::verb {
namespace {

constexpr int kTopScore = 10;

// Pods that are not ours are never held, but they are steered off what tickets and reservations
// count on, which kube-scheduler cannot see.
std::vector<int> SteerAroundHolds(const VerbContext& context, const Pod& pod,
                                  std::span<const std::string_view> nodes) {
  const Graph& graph = context.cluster.graph();
  const Reservations& reservations = context.cluster.reservations();
  std::vector<int> scores(nodes.size());
  if (context.queue.tally().ticketed + context.queue.tally().clearing == 0 &&
      reservations.count() == 0)
    return scores;
  for (size_t i = 0; i < nodes.size(); ++i) {
    const std::optional<NodeId> node = graph.Find(nodes[i]);
    const bool spoken_for =
        node && (reservations.IsClosed(*node) || !graph.room(*node).free.Covers(pod.requests));
    scores[i] = spoken_for ? 0 : kTopScore;
  }
  if (std::ranges::count(scores, 0) == 0) scores.assign(nodes.size(), 0);
  return scores;
}

}  // namespace

std::vector<int> Prioritize(const VerbContext& context, const Pod& pod,
                            std::span<const std::string_view> nodes) {
  if (!pod.requirements || !context.lifecycle.observer.IsOurs(pod)) {
    return SteerAroundHolds(context, pod, nodes);
  }
  std::vector<int> scores(nodes.size());
  const auto favour = [&](NodeId node) {
    const auto found = std::ranges::find(nodes, context.cluster.graph().node(node).spec.name);
    if (found != nodes.end()) scores[found - nodes.begin()] = kTopScore;
    return found != nodes.end();
  };
  const QueuedPod* queued = context.queue.FindPod(pod.ref.uid);
  const Ticket* ticket = queued != nullptr ? queued->ticket() : nullptr;
  if (ticket != nullptr && favour(ticket->node())) return scores;

  Transaction what_if(context.cluster);
  if (ticket != nullptr) what_if.Evict(ticket->booking());
  const SearchQuery query = ticket != nullptr
                                ? AsTicketed(*queued, context.cluster)
                                : SearchQuery{context.requests.For(*pod.requirements)};
  if (const auto best = Search(what_if, query).Best(context.Known(nodes))) favour(best->node);
  return scores;
}

}  // namespace orslot::verb
