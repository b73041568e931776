#include "policies/cycle/preemptor.h"

#include <fmt/format.h>

#include <algorithm>

#include "policies/assign/preempt/eviction_plan.h"
#include "policies/assign/preempt/victims.h"

namespace orslot {
namespace {

// About fifty times as long as the steps themselves take.
constexpr int64_t kStepsPerMillisecondOfRest = 10'000;
// Behind more than this, a first try by rank waits too. One by guarantee never does.
constexpr Duration kLongestBacklog = std::chrono::seconds(1);

Evictions::Cause CauseOf(const QueuedPod& pod, const WorkloadPlan& plan, Preemptor::Right right) {
  const std::string taker =
      fmt::format("{}{}", pod.workload().is_group() ? "the group of " : "", pod.ref().ToString());
  if (right == Preemptor::Right::kGuarantee) {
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

bool Preemptor::MayTry(const EquivalenceClass& queued, Right right) {
  const PreparedRequest& prepared = queued.head().first().prepared();
  const bool by_rank = right == Right::kRank;
  if (!(by_rank ? MayOutrank(cluster_, prepared) : MayBeGuaranteed(cluster_, prepared))) {
    failures_.erase({queued.id, right});
    return false;
  }
  const auto failure = failures_.find({queued.id, right});
  Time after = by_rank ? rested_at_ - kLongestBacklog : Time();
  if (failure != failures_.end()) after = failure->second.try_after;
  // Or a try by either right would put off one by the other, and the two would never end.
  if (const auto other = failures_.find({queued.id, Right::kRank}); other != failures_.end()) {
    after = std::min(after, other->second.try_after);
  }
  if (after <= clock_.now()) return true;
  failures_[{queued.id, right}] = {after, {.at = after}};
  return false;
}

Task<WorkloadPlan> Preemptor::Plan(ClassId id, const WorkloadRequest& request, Right right) {
  Task<WorkloadPlan> planning = right == Right::kRank ? PlanByPreemption(cluster_, request)
                                                      : PlanWithinGuarantee(cluster_, request);
  int64_t steps = 0;
  for (bool more = true; more;) {
    const int64_t before = clock_.steps();
    more = planning.Step();
    steps += clock_.steps() - before;
    if (more) co_yield kPause;
  }
  failures_.erase({id, right});
  if (planning.result().assignments.empty()) {
    rested_at_ = std::max(rested_at_, clock_.now()) + Duration(steps / kStepsPerMillisecondOfRest);
    RetryWhen retry = planning.result().retry;
    retry.victims_come = true;
    failures_[{id, right}] = {
        right == Right::kRank ? rested_at_ : std::min(rested_at_, clock_.now() + kLongestBacklog),
        retry};
  }
  co_return std::move(planning.result());
}

bool Preemptor::Carry(ClassId id, const Lineup& lineup, WorkloadPlan plan, Right right) {
  QueuedPod& pod = *queue_.Find(lineup.pods[0]);
  if (right == Right::kGuarantee || !pod.preempts_by_kube_scheduler() ||
      !WouldKubeSchedulerPreempt(cluster_, plan)) {
    const Evictions::Cause cause = CauseOf(pod, plan, right);
    preemptions_.Begin(lineup, std::move(plan), cause);
    return true;
  }
  const AppliedShape& applied = plan.assignments[0].applied;
  Failure& pause =
      failures_[{id, right}] = {clock_.now() + kBetweenExposures, {.victims_come = true}};
  if (pod.pending().gated || pod.NeedsReplacementFor(applied)) {
    outbox_.Note(pod.ref(), "may preempt in shape " + plan.assignments[0].candidate->mix.label);
    tickets_.Expose(pod, applied);
    pause.retry.at = pause.try_after;
  }
  return false;
}

void Preemptor::Amend(ClassId id, RetryWhen& retry) const {
  for (const Right right : {Right::kGuarantee, Right::kRank}) {
    const auto failure = failures_.find({id, right});
    if (failure == failures_.end()) continue;
    const RetryWhen& more = failure->second.retry;
    retry.at = std::min(retry.at, more.at);
    retry.tenant_loosens |= more.tenant_loosens;
    retry.victims_come |= more.victims_come;
  }
}

void Preemptor::Forget() {
  if (failures_.size() < forget_at_) return;
  std::erase_if(failures_, [&](const auto& failure) {
    return queue_.classes().Find(failure.first.first) == nullptr;
  });
  forget_at_ = 2 * failures_.size() + 1;
}

}  // namespace orslot
