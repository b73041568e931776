#include "policies/assign/preempt/shortage.h"

#include <algorithm>

#include "model/match/knapsack.h"

namespace orslot {

Shortage::Shortage(const Graph& graph, const WorkloadRequest& request)
    : graph_(graph), request_(request) {
  for (const Role& role : request.roles) {
    goes_by_amounts_ &= role.query.prepared->complete();
    for (const CandidatePtr& it : role.query.prepared->candidates())
      goes_by_amounts_ &= it->demand.parts.empty() && !it->demand.exclusive();
  }
}

void Shortage::LookAt(NodeId node) {
  if (!goes_by_amounts_) return;
  const auto [most, is_new] = most_needed_.try_emplace(&graph_.kind(node));
  if (is_new) most->second = MostNeededOn(graph_.kind(node));
  const Room& room = graph_.room(node);
  lacking_.clear();
  for (const auto& [name, amount] : most->second) {
    // Shared cards may have enough in all, and too little on each.
    const bool is_shared = !room.cards.empty() && name == graph_.options().gpu_resource;
    if (room.free[name] < amount || is_shared) lacking_.emplace_back(name);
  }
}

bool Shortage::IsEasedBy(const Booking& booking) const {
  const Footprint& held = booking.footprint;
  return !goes_by_amounts_ || held.whole_node ||
         std::ranges::any_of(lacking_, [&](std::string_view name) { return held.total[name] > 0; });
}

Resources Shortage::MostNeededOn(const NodeKind& kind) const {
  Resources most;
  for (const Role& role : request_.roles) {
    for (const CandidatePtr& candidate : role.query.prepared->candidates()) {
      const Amount pods = TimesCovered(candidate->demand.total, kind.empty.free,
                                       request_.chooses_size() ? kMaxWorkers : role.count);
      for (const auto& [name, amount] : candidate->demand.total)
        most.Set(name, std::min(most[name] + pods * amount, kMaxAmount));
    }
  }
  return most;
}

}  // namespace orslot
