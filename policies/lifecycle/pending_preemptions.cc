#include "policies/lifecycle/pending_preemptions.h"

#include <algorithm>
#include <set>

#include "policies/assign/preempt/eligibility.h"

namespace orslot {

void PendingPreemptions::Begin(const Lineup& lineup, WorkloadPlan plan,
                               const Evictions::Cause& cause) {
  Case& open = cases_.emplace_back(Case{lineup.pods, lineup.request.chooses_size()});
  for (const Booking* victim : plan.victims) open.victims.emplace_back(victim->uid);
  // With nobody evicted for it, other room that comes free meanwhile is as good.
  if (std::ranges::all_of(plan.victims, &Booking::leaving))
    open.replan_at = clock_.now() + kPauseAfterVainEviction;
  evictions_.Begin(plan.victims, cause);
  Transaction transaction(cluster_);
  Assume(transaction, lineup.request, std::move(plan.assignments));
  open.tickets = transaction.Commit();
  for (const TicketPtr& ticket : open.tickets) ticket->SetHolder(0, lineup.request.spec.key);
  for (const PodSerial pod : lineup.pods) queue_.Move(*queue_.Find(pod), state::Clearing{});
}

void PendingPreemptions::Settle() {
  next_run_ = kNever;
  for (auto open = cases_.begin(); open != cases_.end();) {
    open = Settle(*open) ? cases_.erase(open) : std::next(open);
  }
}

bool PendingPreemptions::Settle(Case& open) {
  if (!IsIntact(open)) return Requeue(open);
  std::erase_if(open.victims, [&](const auto& uid) { return bound_.BookingOf(uid) == nullptr; });
  if (open.victims.empty() && open.claims_gone_by == kNever) {
    open.claims_gone_by = clock_.now() + kOverstay;
  }
  if (open.victims.empty() && (open.claims_gone_by <= clock_.now() || !AwaitsClaims(open))) {
    HandOver(open);
    return true;
  }
  if (open.replan_at <= clock_.now()) return Requeue(open);
  Time deadline = open.claims_gone_by;
  for (const std::string& uid : open.victims) {
    const Booking& victim = *bound_.BookingOf(uid);
    const Time gone_by = victim.disruption.gone_by;
    if (!victim.leaving()) deadline = Time::min();  // Its eviction has been refused.
    if (gone_by != kNever) deadline = std::min(deadline, gone_by + kOverstay);
  }
  if (deadline > clock_.now()) {
    next_run_ = std::min({next_run_, deadline, open.replan_at});
    return false;
  }
  for (QueuedPod* pod : Waiting(open)) tickets_.BackOff(*pod, "a victim has not gone");
  return true;
}

bool PendingPreemptions::Requeue(const Case& open) {
  for (QueuedPod* pod : Waiting(open)) queue_.Move(*pod, state::Queued{});
  return true;
}

// A victim's devices come free a moment after it has gone.
bool PendingPreemptions::AwaitsClaims(const Case& open) const {
  return std::ranges::any_of(open.tickets, [&](const TicketPtr& ticket) {
    return std::ranges::any_of(cluster_.graph().node(ticket->node()).usages,
                               [](const NodeUsage* usage) {
                                 const Booking& booking = ClusterState::BookingOf(usage);
                                 return booking.disruption.is_claim && !booking.meter.started;
                               });
  });
}

bool PendingPreemptions::IsIntact(const Case& open) {
  return Waiting(open).size() == open.pods.size() &&
         std::ranges::all_of(open.tickets, [&](const TicketPtr& ticket) {
           return cluster_.graph().node(ticket->node()).present;
         });
}

void PendingPreemptions::HandOver(Case& open) {
  const std::vector<QueuedPod*> pods = Waiting(open);
  for (QueuedPod* pod : pods) {
    queue_.Learn(*pod, [&](Attempts& attempts) {
      const int doublings = std::min(attempts.preemptions++, kMostPauseDoublings);
      attempts.evicts_after = clock_.now() + kPauseAfterVainEviction * (1 << doublings);
    });
    queue_.Move(*pod, state::Queued{});
  }
  std::set<NodeId> nodes;
  for (const TicketPtr& ticket : open.tickets) nodes.insert(ticket->node());
  if (!open.chooses_size) {
    for (size_t i = 0; i < pods.size(); ++i) tickets_.Assign(*pods[i], std::move(open.tickets[i]));
  } else if (pods[0]->workload().chooses_size()) {
    coscheduler_.Choose(pods[0]->workload(), std::move(open.tickets));
  }
  // Another scheduler may have used the room meanwhile.
  for (const NodeId node : nodes) relocation_.RecheckNode(node);
}

std::vector<QueuedPod*> PendingPreemptions::Waiting(const Case& open) {
  std::vector<QueuedPod*> pods;
  for (const PodSerial serial : open.pods) {
    QueuedPod* const pod = queue_.Find(serial);
    if (pod != nullptr && pod->is<state::Clearing>()) pods.push_back(pod);
  }
  return pods;
}

}  // namespace orslot
