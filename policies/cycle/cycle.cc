#include "policies/cycle/cycle.h"

#include <algorithm>

#include "policies/queue/quota_claims.h"

namespace orslot {

void Cycle::Start() {
  enforcer_.Start();
  while (marker_.due()) marker_.Run();
}

void Cycle::Run() {
  if (marker_.due()) marker_.Run();
  Hear();
  lifecycle_.recovery.Run();
  enforcer_.Run();
  mover_.Tend();
  Settle();
  const Time review_due = review_ ? last_review_ : next_review_;
  if (review_due <= clock_.now() - (settled() ? Duration(0) : kLongestReviewDelay)) {
    RunReview();
    Settle();
  }
  reporter_.Run();
  if (settled() && !review_) mover_.Run();
  if (settled() && !review_) safety_net_.Run();
}

Time Cycle::next_run() const {
  if (!settled() || review_ || marker_.due()) return clock_.now();
  return std::min({cluster_.next_change(), queue_.next_timer(), queue_.requeuer().next_retry(),
                   lifecycle_.recovery.next_run(), lifecycle_.preemptions.next_run(),
                   enforcer_.next_run(), mover_.next_run(), next_review_, reporter_.next_run(),
                   safety_net_.next_run()});
}

void Cycle::Settle() { Settle(true); }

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
  if (acted && !queue_.waiting().empty()) {
    next_review_ = std::min(next_review_, std::max(clock_.now(), last_review_ + kBetweenReviews));
  }
}

void Cycle::Hear() {
  const auto settle = [&] {
    lifecycle_.devices.Settle();
    lifecycle_.preemptions.Settle();
    lifecycle_.coscheduler.Settle();
  };
  for (settle(); cluster_.has_changes(); settle()) {
    const ClusterChanges changes = cluster_.TakeChanges();
    queue_.requeuer().Hear(changes);
    lifecycle_.rejections.Hear(changes);
    lifecycle_.relocation.Hear(changes);
  }
}

void Cycle::RunReview() {
  if (!review_) {
    last_review_ = clock_.now();
    next_review_ = kNever;
    review_.emplace(Review());
  }
  if (review_->Run(StepBudget(clock_))) return;
  next_review_ =
      std::max(std::min(next_review_, review_->result()), last_review_ + kBetweenReviews);
  review_.reset();
}

Task<Time> Cycle::Review() {
  Time reserve_at = co_await reserver_.Review();
  co_yield kPause;
  UntangleQuotas();
  Time provision_at = co_await provisioner_.Review();
  co_yield kPause;
  Time report_at = co_await reporter_.Review();
  co_return std::min({reserve_at, provision_at, report_at});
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
