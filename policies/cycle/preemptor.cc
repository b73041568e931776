#include "policies/cycle/preemptor.h"

#include <fmt/format.h>

#include <algorithm>

#include "policies/assign/preempt/victims.h"

namespace orslot {
namespace {

Evictions::Cause CauseOf(const QueuedPod& pod, const WorkloadPlan& plan, Right right) {
  const std::string taker =
      fmt::format("{}{}", pod.workload().is_group() ? "the group of " : "", pod.ref().ToString());
  if (right == kByGuarantee) {
    return {"Reclaimed",
            fmt::format("it borrowed room that is guaranteed to {}, and {} takes that back",
                        pod.prepared().tenant().team().name(), taker)};
  }
  const int32_t priority = pod.requirements().priority;
  const auto is_lower = [&](const Booking* it) { return it->leaving() || it->priority < priority; };
  if (pod.requirements().may_preempt && std::ranges::all_of(plan.victims, is_lower)) {
    return {"Preempted",
            fmt::format("{} takes its room, with the higher priority {}", taker, priority)};
  }
  return {"Unfunded",
          fmt::format("{} takes its room, and can pay for it, which goes before a lower "
                      "priority and before a team whose balance is empty",
                      taker),
          /*keeps_age=*/true, /*unfunded=*/true};
}

}  // namespace

bool Preemptor::LeavesToKubeScheduler(const Lineup& lineup, const WorkloadPlan& plan,
                                      Right right) const {
  return right == kByRank && queue_.Find(lineup.pods[0])->preempts_by_kube_scheduler() &&
         WouldKubeSchedulerPreempt(cluster_, plan);
}

bool Preemptor::Expose(const Lineup& lineup, const WorkloadPlan& plan) {
  QueuedPod& pod = *queue_.Find(lineup.pods[0]);
  const Assignment& planned = plan.assignments[0];
  if (!pod.pending().gated && !pod.NeedsReplacementFor(planned.applied)) return false;
  outbox_.Note(pod.ref(), "may preempt in shape " + planned.candidate->mix.label);
  tickets_.Expose(pod, planned.applied);
  return true;
}

void Preemptor::Evict(const Lineup& lineup, WorkloadPlan plan, Right right) {
  const Evictions::Cause cause = CauseOf(*queue_.Find(lineup.pods[0]), plan, right);
  preemptions_.Begin(lineup, std::move(plan), cause);
}

}  // namespace orslot
