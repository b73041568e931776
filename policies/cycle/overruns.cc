#include "policies/cycle/overruns.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "model/match/fit.h"
#include "policies/assign/place/plan.h"
#include "policies/assign/preempt/eligibility.h"
#include "policies/assign/preempt/ties.h"
#include "policies/cycle/starving.h"

namespace orslot {

Task<Time> Overruns::Review() {
  struct Holder {
    QueueKey key;
    std::vector<NodeId> nodes;
    TeamPtr guarantor;
  };
  std::vector<Holder> holders;
  for (const auto& [key, nodes] : cluster_.reservations().by_holder())
    holders.push_back({key, nodes});
  for (const std::string& name : cluster_.reserving_teams()) {
    const TeamPtr team = cluster_.teams().Find(name);
    const std::optional<TeamReservation>& own = team->reservations[TeamReservation::kGuarantee];
    if (!own) continue;
    Holder& holder = holders.emplace_back(Holder{own->holder, {}, team});
    for (const auto& [node, part] : own->parts) holder.nodes.push_back(node);
  }
  Time next = kNever;
  for (const Holder& holder : holders) {
    next = std::min(next, MakeWay(holder.key, holder.nodes, holder.guarantor));
    co_yield kPause;
  }
  co_return next;
}

Time Overruns::MakeWay(const QueueKey& holder, std::span<const NodeId> nodes,
                       const TeamPtr& guarantor) {
  Time next = kNever;
  const Workload* workload = HeadAt(queue_.classes(), holder);
  if (workload == nullptr) return next;
  const std::vector<const Booking*> overrunning = OverrunningOn(nodes, *workload, next);
  if (overrunning.empty()) return next;

  Transaction what_if(cluster_);
  WorkloadRequest request = workload->NextLineup(cluster_.graph()).request;
  if (guarantor) request.SetScope(GuaranteeScope{guarantor});
  for (const Booking* booking : overrunning)
    TakeAsEvicted(what_if, *booking, request.tenant().team());
  // Those that are going already may be enough, and then none is needed below.
  for (const NodeId node : nodes) {
    for (const NodeUsage* usage : cluster_.graph().node(node).usages) {
      const Booking& booking = ClusterState::BookingOf(usage);
      if (booking.leaving()) TakeAsEvicted(what_if, booking, request.tenant().team());
    }
  }
  const std::optional<WorkloadPlan> plan =
      PlanWorkload(what_if, request, nodes).FinishWithin(StepBudget::OfVerb(clock_));
  if (!plan) return next;

  std::map<NodeId, Demand> demands;
  for (const Assignment& assignment : plan->assignments)
    demands[assignment.node].Add(assignment.candidate->demand, 1);
  const Evictions::Cause cause{
      "Overran",
      fmt::format("it started ahead of {} on the word that it would have ended by now",
                  "a workload of namespace " + workload->first().ref().ns),
      /*keeps_age=*/false};
  std::set<std::string> needed;
  for (const Booking* const& booking : overrunning) {
    const auto demand = demands.find(booking->node);
    const auto fits = [&] { return Fits(demand->second, what_if.room(booking->node)); };
    if (demand != demands.end() && !what_if.RestoreIf({&booking, 1}, booking->node, fits))
      needed.emplace(booking->uid);
  }
  std::vector<const Booking*> victims;
  for (const std::string& uid : needed) {
    for (const Booking* tied : TiedTo(cluster_, *bound_.BookingOf(uid))) {
      if (std::ranges::count(victims, tied) == 0) victims.push_back(tied);
    }
  }
  if (victims.empty()) return next;
  if (Allowances().Allow(victims)) evictions_.Begin(victims, cause);
  return std::min(next, clock_.now() + kVictimSpared);
}

std::vector<const Booking*> Overruns::OverrunningOn(std::span<const NodeId> nodes,
                                                    const Workload& holder, Time& next) const {
  // One that outranks the holder, or has a guarantee against it, would only take the room back.
  const auto has_passed_it = [&](const Booking& it) {
    const QueuedPod& first = holder.first();
    const Team* const guarantor = cluster_.guarantees().StandingOf(it).guarantor;
    return it.disruption.backfilled && first.key().since < it.since &&
           it.priority <= first.key().priority &&
           (guarantor == nullptr || first.prepared().tenant().team().IsWithin(*guarantor));
  };
  const auto may_go = [&](const Booking* it) {
    return !it->non_preemptible() && !IsVital(cluster_, *it) && it->spared_until <= clock_.now();
  };
  std::vector<const Booking*> overrunning;
  for (const NodeId node : nodes) {
    clock_.CountSteps(std::ssize(cluster_.graph().node(node).usages) * kStepsPerNode);
    for (const NodeUsage* usage : cluster_.graph().node(node).usages) {
      const Booking& booking = ClusterState::BookingOf(usage);
      if (booking.until == kNever || booking.leaving() || !has_passed_it(booking)) continue;
      const Time due = std::max(booking.until + Duration(1), booking.spared_until);
      if (due > clock_.now()) {
        next = std::min(next, due);
        continue;
      }
      const std::vector<const Booking*> tied = TiedTo(cluster_, booking);
      if (!tied.empty() && std::ranges::all_of(tied, may_go) &&
          !bound_.limits().IsEnding(booking) && evictions_.CanTakeWhole(booking))
        overrunning.push_back(&booking);
    }
  }
  return overrunning;
}

}  // namespace orslot
