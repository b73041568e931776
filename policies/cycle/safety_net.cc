#include "policies/cycle/safety_net.h"

namespace orslot {

void SafetyNet::Run() {
  const std::optional<Duration> period = config_.safety_net_period;
  if (!sweep_ && next_sweep_ <= clock_.now()) {
    sweep_.emplace(Sweep());
    next_sweep_ = kNever;
  }
  // What it finds is served before it looks further, or the same room would be found twice.
  for (const StepBudget slice(clock_); sweep_ && !slice.spent() && !allocator_.due();) {
    if (!sweep_->Step()) sweep_.reset();
  }
  if (period && !sweep_ && next_sweep_ == kNever && !queue_.classes().in_order().empty()) {
    next_sweep_ = clock_.now() + *period;
  }
}

Task<> SafetyNet::Sweep() {
  for (const ClassId id : queue_.classes().Ids()) {
    const EquivalenceClass* queued = queue_.classes().Find(id);
    if (queued == nullptr || allocator_.Hindrance(*queued)) continue;
    const Lane::Entry* refused = queue_.waitlist().Find(id);
    if (refused != nullptr && refused->holds_out) continue;  // Its patience has a timer.
    const uint64_t passes = allocator_.passes();
    const PodRef pod = queued->head().first().ref();

    Transaction what_if(cluster_);
    WorkloadPlan plan =
        co_await PlanOrYield(what_if, queued->head().NextLineup(cluster_.graph()).request);
    if (!plan.assignments.empty() && queue_.classes().Find(id) != nullptr) {
      // After a pass in between, the plan may rest on room that has been given away since.
      if (allocator_.passes() == passes) outbox_.Emit(action::MissedWakeup{pod});
      queue_.waitlist().Activate(id);
    }
    co_yield kPause;
  }
  co_return Done();
}

}  // namespace orslot
