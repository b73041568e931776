#include "policies/cycle/cycle.h"

#include <algorithm>

#include "policies/queue/quota_claims.h"

namespace orslot {

void Cycle::Start() {
  enforcer_.Run();  // First, so that the victims of an earlier leader are waited for.
  lifecycle_.successions.Start();
  while (marker_.next_run() <= clock_.now()) marker_.Run();
}

void Cycle::Restore() {
  lifecycle_.observer.Settle();
  lifecycle_.coscheduler.Settle();
  lifecycle_.preemptions.Restore();
  team_reserver_.Restore();  // So that the next finds out who has overtaken them.
  lifecycle_.reconciler.Restore();
  reserver_.Restore();
  team_reserver_.NoteHolders();
}

void Cycle::Run() {
  marker_.Run();
  Hear();
  lifecycle_.lost_members.Run();
  lifecycle_.recovery.Run();
  lifecycle_.conflicts.Run();
  enforcer_.Run();
  mover_.Tend();
  Settle();
  if (review_.next_run() <= clock_.now() - (settled() ? Duration(0) : kLongestReviewDelay)) {
    review_.Run();
    Settle();
  }
  reporter_.Run();
  if (settled() && !review_.running()) mover_.Run();
  if (settled() && !review_.running()) safety_net_.Run();
}

Time Cycle::next_run() const {
  if (!settled()) return clock_.now();
  return std::max(clock_.now(),
                  std::min({cluster_.next_change(), queue_.next_timer(),
                            queue_.waitlist().next_retry(), lifecycle_.lost_members.next_run(),
                            lifecycle_.recovery.next_run(), lifecycle_.preemptions.next_run(),
                            lifecycle_.observer.next_run(), lifecycle_.conflicts.next_run(),
                            enforcer_.next_run(), mover_.next_run(), marker_.next_run(),
                            review_.next_run(), reporter_.next_run(), safety_net_.next_run()}));
}

void Cycle::Settle() { Settle(true); }

void Cycle::SettleUnlessPaused() { allocator_.paused() ? Hear() : Settle(); }

void Cycle::Allocate() { Settle(false); }

bool Cycle::settled() const {
  return !cluster_.has_changes() && !queue_.has_changed() && !allocator_.due() &&
         queue_.next_timer() > clock_.now();
}

void Cycle::Settle(bool with_timers) {
  bool acted = false;
  Hear();
  for (const StepBudget slice(clock_); !slice.spent(); acted = true) {
    if (QueuedPod* pod = with_timers ? queue_.NextDue() : nullptr) {
      clock_.CountSteps(kStepsPerPod);
      lifecycle_.timeouts.Handle(*pod);
      lifecycle_.coscheduler.Settle();
      continue;
    }
    Hear();
    if (!allocator_.due()) break;
    allocator_.Run();
  }
  Hear();
  acted |= std::exchange(reviewed_version_, queue_.version()) != queue_.version();
  if (acted && (!queue_.waiting().empty() || reporter_.tells_of_obstructions())) review_.Wake();
}

void Cycle::Hear() {
  const auto settle = [&] {
    lifecycle_.devices.Settle();
    lifecycle_.observer.Settle();
    lifecycle_.preemptions.Settle();
    lifecycle_.coscheduler.Settle();
  };
  for (settle(); cluster_.has_changes(); settle()) {
    const ClusterChanges changes = cluster_.TakeChanges();
    queue_.waitlist().Hear(changes);
    lifecycle_.lost_members.Hear(changes);
    lifecycle_.rejections.Hear(changes);
    lifecycle_.preemptions.Hear(changes);
  }
}

Task<Time> Cycle::Review() {
  const Time reserve_in_teams_at = co_await team_reserver_.Review();
  co_yield kPause;
  const Time reserve_at = co_await reserver_.Review();
  team_reserver_.NoteHolders();
  co_yield kPause;
  const Time overrun_at = co_await overruns_.Review();
  UntangleQuotas();
  const Time provision_at = co_await provisioner_.Review();
  co_yield kPause;
  const Time report_at = co_await reporter_.Review();
  co_return std::min({reserve_at, reserve_in_teams_at, overrun_at, provision_at, report_at});
}

// The webhook keeps groups from splitting a quota, unless it did not know their sizes, or the quota
// has been lowered since.
void Cycle::UntangleQuotas() {
  std::vector<QueuedPod*> withdrawn;
  for (const auto& [ns, ids] : queue_.gathering()) {
    if (ids.size() < 2 || cluster_.TenantNamed(ns)->constraints().quotas.empty()) continue;
    const std::vector<const Workload*> groups = GatheringIn(queue_, ns);
    if (!HaveSplitQuota(groups)) continue;
    for (const Workload* younger : std::span(groups).subspan(1)) {
      for (const auto& [key, pod] : younger->queued()) {
        if (pod->MutabilityAt(clock_.now()).replaceable) withdrawn.push_back(pod);
      }
    }
  }
  for (QueuedPod* pod : withdrawn) {
    lifecycle_.replacement.Withdraw(*pod, "an older group needs its part of a ResourceQuota");
  }
}

}  // namespace orslot
