#include "policies/lifecycle/pending_preemptions.h"

#include <algorithm>
#include <bit>
#include <set>

#include "policies/assign/place/search.h"
#include "policies/assign/preempt/eligibility.h"
#include "policies/assign/preempt/eviction_plan.h"
#include "policies/lifecycle/scheduler_rejections.h"

namespace orslot {

void PendingPreemptions::Begin(const Lineup& lineup, WorkloadPlan plan,
                               const Evictions::Causes& causes) {
  Case& open = cases_.emplace_back(Case{lineup.pods, lineup.request});
  ShapeSet shapes = 0;
  for (const Assignment& assignment : plan.assignments) shapes |= assignment.candidate->mix.shapes;
  for (Role& role : open.request.roles)
    role.query.mutability.allowed &= kAllShapes >> std::countl_zero(shapes);
  open.request.SetSpokenFor({});
  if (plan.scope) open.request.SetScope(GuaranteeScope{plan.scope->guarantor});

  for (const Booking* victim : plan.victims) open.victims.emplace_back(victim->uid);
  open.eviction = evictions_.Begin(plan.victims, causes, TakerOf(lineup, plan));
  Hold(open, std::move(plan.assignments));
  for (const PodSerial pod : lineup.pods) queue_.Move(*queue_.Find(pod), state::Clearing{});
}

void PendingPreemptions::Hear(const ClusterChanges& changes) {
  for (auto open = cases_.begin(); open != cases_.end() && !changes.gained.empty();) {
    open = TakeOtherRoom(*open, changes.gained) ? cases_.erase(open) : std::next(open);
  }
}

void PendingPreemptions::Restore() {
  std::map<QueueKey, QueuedPod*> takers;
  for (const auto& [serial, pod] : queue_.pods()) {
    if (pod.pending().cleared) takers.emplace(pod.key(), queue_.Find(serial));
  }
  const Graph& graph = cluster_.graph();
  for (const auto& [key, pod] : takers) {
    std::vector<NodeId> nodes;
    for (const std::string& name : pod->pending().cleared->nodes) {
      if (const std::optional<NodeId> node = graph.Find(name)) nodes.push_back(*node);
    }
    if (nodes.empty()) continue;
    const Time at = pod->pending().cleared->at;
    const std::string& said = pod->pending().condition.message;
    if (const size_t note = said.find(kVainRoundNote); note != std::string::npos) {
      const std::string rest = said.substr(note + kVainRoundNote.size());
      queue_.Learn(*pod, [&](Attempts& attempts) {
        attempts.vain = VainRoundOn(graph, nodes[0], at, rest.substr(0, rest.find(". ")));
      });
    }
    if (!pod->is<state::Queued>() || !pod->workload().complete()) continue;

    std::ranges::sort(nodes);
    std::vector<NodeId> others;
    std::ranges::set_difference(graph.ids(), nodes, std::back_inserter(others));
    const Lineup lineup = pod->workload().NextLineup(graph);
    WorkloadRequest there = lineup.request;
    there.SetSpokenFor(others);
    WorkloadPlan plan = PlanOnClearedRoom(cluster_, std::move(there)).Finish();
    const bool is_stale = plan.victims.empty() && at + kAgeKept < clock_.now();
    if (!plan.assignments.empty() && !is_stale) Begin(lineup, std::move(plan), nullptr);
  }
}

void PendingPreemptions::Settle() {
  // A case may have thousands of pods and victims, and this comes before every decision.
  const Versions versions{cluster_.version(), bound_.version(), queue_.version(),
                          queue_.tally().clearing};
  if (std::exchange(settled_as_of_, versions) == versions && next_run_ > clock_.now()) return;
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
    for (QueuedPod* pod : Waiting(open))
      queue_.Learn(*pod, [&](Attempts& attempts) { attempts.cleared_at = clock_.now(); });
    HandOver(open);
    return true;
  }
  Time deadline = open.claims_gone_by;
  for (const std::string& uid : open.victims) {
    const Booking& victim = *bound_.BookingOf(uid);
    const Time gone_by = victim.disruption.gone_by;
    if (!victim.leaving()) deadline = Time::min();  // Its eviction has been refused.
    if (gone_by != kNever) deadline = std::min(deadline, gone_by + kOverstay);
  }
  if (deadline > clock_.now()) {
    next_run_ = std::min(next_run_, deadline);
    return false;
  }
  for (QueuedPod* pod : Waiting(open)) tickets_.BackOff(*pod, "a victim has not gone");
  return true;
}

bool PendingPreemptions::Requeue(const Case& open) {
  evictions_.CallOff(open.eviction);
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
           return (*ticket->candidate()->suitability)[ticket->node()] == Suits::kNow;
         });
}

void PendingPreemptions::HandOver(Case& open) {
  const std::vector<QueuedPod*> pods = Waiting(open);
  for (QueuedPod* pod : pods) {
    queue_.Learn(*pod, [&](Attempts& attempts) {
      const int doublings = std::min(attempts.preemptions++, kMostPauseDoublings);
      attempts.evicts_after = clock_.now() + kPauseAfterVainEviction * (1 << doublings);
      attempts.replaced_to_evict = false;
    });
    queue_.Move(*pod, state::Queued{});
  }

  if (!open.request.chooses_size()) {
    for (size_t i = 0; i < pods.size(); ++i) tickets_.Assign(*pods[i], std::move(open.tickets[i]));
  } else if (pods[0]->workload().chooses_size()) {
    coscheduler_.Choose(pods[0]->workload(), std::move(open.tickets));
  }
  // Another scheduler may have used the room meanwhile.
  for (const NodeId node : open.nodes) relocation_.RecheckNode(node);
}

void PendingPreemptions::Hold(Case& open, std::vector<Assignment> assignments) {
  Transaction transaction(cluster_);
  Assume(transaction, open.request, std::move(assignments));
  open.tickets = transaction.Commit();
  open.nodes.clear();
  for (const TicketPtr& ticket : open.tickets) {
    ticket->SetHolder(0, open.request.roles[0].query.key, open.request.spec.key);
    open.nodes.insert(ticket->node());
  }
}

bool PendingPreemptions::TakeOtherRoom(Case& open, std::span<const NodeId> gains) {
  std::vector<NodeId> elsewhere;  // On a group's own nodes, each victim's end is a gain.
  std::ranges::copy_if(gains, std::back_inserter(elsewhere), [&](NodeId node) {
    return open.pods.size() == 1 || !open.nodes.contains(node);
  });
  if (elsewhere.empty() || open.ration.next() > clock_.now() || !IsIntact(open)) return false;
  const int64_t began = clock_.steps();
  Transaction what_if(cluster_);
  for (const TicketPtr& ticket : open.tickets) {
    what_if.Evict(ticket->booking());
    what_if.Refund(ticket->booking());
  }
  // A replaced pod takes the record of the eviction along, and a restart would then forget it.
  const auto goes_soon = [&](const std::string& uid) {
    const Booking* victim = bound_.BookingOf(uid);
    return victim == nullptr || victim->disruption.gone_by <= clock_.now() + kSuccessorTimeout;
  };
  WorkloadRequest request = open.request;
  if (std::ranges::all_of(open.victims, goes_soon)) {
    for (Role& role : request.roles) role.query.mutability.replaceable = false;
  }
  const auto has_gained = [&](const Role& role) {
    SearchQuery query = request.QueryOf(role);
    query.minds_neighbours = false;
    return Search(what_if, query).Best(elsewhere).has_value();
  };
  if (std::ranges::none_of(request.roles, has_gained)) return false;
  std::optional<WorkloadPlan> plan =
      PlanWorkload(what_if, request).FinishWithin(StepBudget::OfVerb(clock_));
  open.ration.Spend(clock_.now(), Ration::RestAfter(clock_.steps() - began));
  if (!plan || plan->assignments.empty()) return false;

  evictions_.CallOff(open.eviction);
  open.tickets.clear();
  Hold(open, std::move(plan->assignments));
  HandOver(open);
  return true;
}

action::Evict::Taker PendingPreemptions::TakerOf(const Lineup& lineup,
                                                 const WorkloadPlan& plan) const {
  const QueuedPod& first = *queue_.Find(lineup.pods[0]);
  action::Evict::Taker taker{first.ref(), {clock_.now()}};
  std::set<NodeId> named;
  const auto name = [&](NodeId node) {
    if (named.size() < kMostNamedInRecord && named.insert(node).second)
      taker.cleared.nodes.push_back(cluster_.graph().node(node).spec.name);
  };
  for (const Assignment& assignment : plan.assignments) name(assignment.node);
  for (const Booking* victim : plan.victims) name(victim->node);
  if (lineup.request.chooses_size()) {
    taker.resize =
        Coscheduler::ResizeOf(first.workload(), static_cast<int>(plan.assignments.size()));
  }
  return taker;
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
