#include "policies/cycle/enforcer.h"

#include <fmt/format.h>

#include <algorithm>

#include "policies/assign/preempt/eligibility.h"
#include "policies/assign/preempt/ties.h"

namespace orslot {

void Enforcer::Run() {
  bound_.Run();
  retry_at_ = kNever;
  const auto evict_each = [&](const auto& uids, const Evictions::Cause& cause) {
    for (const std::string_view uid : uids) {
      if (const Booking* booking = bound_.BookingOf(std::string(uid)))
        retry_at_ = std::min(retry_at_, Evict(*booking, cause));
    }
  };
  evict_each(conflicts_.losers(),
             {"DeviceConflict", "another scheduler has given its device to another pod"});
  evict_each(bound_.marked(), {"Evicted", "an earlier leader of orslot began that, to make room"});
  if (!bound_.overdue().empty()) {
    // With its age, it would be the first to take the room again.
    evict_each(bound_.overdue(), {"StartTimeout",
                                  "it, or a member of its group, has not started within " +
                                      FormatDuration(*config_.start_timeout),
                                  /*keeps_age=*/false});
  }

  debts_.Run();
  maintenance_.Run();
}

Time Enforcer::next_run() const {
  return std::min({bound_.next_run(), retry_at_, debts_.next_run(), maintenance_.next_run()});
}

Task<Time> Enforcer::CollectDebts() {
  const Time now = clock_.now();
  Time next = kNever;
  for (const auto& [name, team] : cluster_.guarantees().teams().by_name()) {
    if (!team->spec().max_debt || !team->mistake.empty()) continue;
    const Time overdrawn = cluster_.AccountOf(*team).WhenOverdrawn();
    if (overdrawn > now) {
      next = std::min(next, overdrawn);
      continue;
    }
    const Evictions::Cause cause{
        "MaxDebt", fmt::format("the debt of Allocation {} has passed its maxDebt of {} credits",
                               name, FormatCredits(*team->spec().max_debt))};
    std::vector<std::string> uids;  // Evicting a group also takes its tickets out of the list.
    for (const Tenant* tenant : cluster_.TenantsOf(*team)) {
      for (const Booking* booking : tenant->bookings()) {
        if (booking->disruption.ours && booking->meter.rate > 0) uids.emplace_back(booking->uid);
      }
    }
    for (const std::string& uid : uids) {
      next = std::min(next, Evict(*bound_.BookingOf(uid), cause));
    }
    if (!uids.empty()) next = std::min(next, now + kBetweenEvictionTries);
  }
  co_return next;
}

Task<Time> Enforcer::EmptyNodes() {
  Time next = kNever;
  std::set<std::string> emptied;
  const std::set<NodeId> nodes =
      cluster_.calendar().under_maintenance();  // They may change in a pause.
  for (const NodeId node : nodes) {
    if (!cluster_.calendar().under_maintenance().contains(node)) continue;
    const std::string& name = *emptied.insert(cluster_.graph().node(node).spec.name).first;
    next = std::min(next, Empty(node, /*reports=*/!emptied_.contains(name)));
    co_yield kPause;
  }
  emptied_ = std::move(emptied);
  co_return next;
}

Time Enforcer::Empty(NodeId node, bool reports) {
  relocation_.RecheckNode(node);
  const std::string& name = cluster_.graph().node(node).spec.name;
  const std::string until = FormatTime(cluster_.calendar().NextOn(node, clock_.now()).end);
  const Evictions::Cause cause{
      "Maintenance",
      fmt::format("its node, or that of a member of its group, is under maintenance until {}",
                  until)};
  std::vector<std::string> uids;  // Evicting a group also takes its tickets off the node.
  Time next = kNever;
  for (const NodeUsage* usage : cluster_.graph().node(node).usages) {
    const Booking& booking = ClusterState::BookingOf(usage);
    if (booking.ticket) next = clock_.now() + kBetweenEvictionTries;  // It is being bound.
    if (!booking.ticket && !booking.daemon && !booking.disruption.is_claim)
      uids.emplace_back(booking.uid);
  }
  const auto comes_back = [&](const Booking* it) {
    return it->ticket ||
           (it->disruption.preemptible && it->disruption.returns && !IsVital(cluster_, *it));
  };
  size_t staying = 0;
  for (const std::string& uid : uids) {
    const Booking& booking = *bound_.BookingOf(uid);
    clock_.CountSteps(kStepsPerPod);
    if (booking.disruption.gone_by != kNever || bound_.limits().IsEnding(booking)) continue;
    if (booking.doomed ||
        (comes_back(&booking) && std::ranges::all_of(TiedTo(cluster_, booking), comes_back))) {
      Evict(booking, cause);
      next = clock_.now() + kBetweenEvictionTries;  // Should it be refused.
    }
    if (booking.doomed || !reports) continue;
    ++staying;
    outbox_.Emit(action::Notice{
        "Pod", booking.pod(), true, "NotEvicted",
        fmt::format("Its node is under maintenance until {}. It stays, since it is not "
                    "preemptible, would not come back, or has a disruption budget",
                    until)});
  }
  if (staying > 0) {  // Its Event lies in the namespace `default`, so it names none.
    outbox_.Emit(action::Notice{
        "Node",
        {"", name},
        true,
        "Maintenance",
        fmt::format("Its maintenance has begun. Pods that stay, each with the Event NotEvicted: {}",
                    staying)});
  }
  return next;
}

Time Enforcer::Evict(const Booking& booking, const Evictions::Cause& cause) {
  if (booking.leaving()) return kNever;
  if (booking.spared_until > clock_.now()) return booking.spared_until;
  if (IsVital(cluster_, booking) && !booking.disruption.marked) return kNever;
  std::vector<const Booking*> members = TiedTo(cluster_, booking);
  if (members.empty()) members = booking.workload();
  const auto is_marked = [&](const Booking& it) { return &it != &booking && it.disruption.marked; };
  if (booking.disruption.marked && !HasDependents(booking) && SurplusOf(booking, is_marked) > 0)
    members = {&booking};
  // A mark must be finished or taken off, and the evictor does either.
  const bool allowed = booking.disruption.marked || Allowances().Allow(members);
  if (!allowed || !evictions_.CanTakeWhole(booking)) return clock_.now() + kBetweenEvictionTries;
  evictions_.Begin(members, cause);
  return kNever;
}

}  // namespace orslot
