#include "policies/cycle/allocator.h"

#include <fmt/format.h>
#include <algorithm>
#include <set>

#include "policies/assign/preempt/eviction_plan.h"

namespace orslot {
namespace {

Evictions::Cause CauseOf(const QueuedPod& pod, Right right, const Booking& victim) {
  // Whoever may view the victim's namespace reads this, and may not see another's pods.
  const std::string taker =
      victim.tenant->name() != pod.ref().ns
          ? "a workload of namespace " + pod.ref().ns
          : fmt::format("{}{}", pod.workload().is_group() ? "the group of " : "",
                        pod.ref().ToString());
  if (right == kByGuarantee && &victim.team() == &pod.prepared().tenant().team()) {
    return {
        "Reclaimed",
        fmt::format("its team's guarantee does not cover all of the team's work, and {} goes first",
                    taker)};
  }
  if (right == kByGuarantee) {
    return {"Reclaimed",
            fmt::format("it borrowed room that is guaranteed to {}, and {} takes that back",
                        pod.prepared().tenant().team().name(), taker)};
  }
  const int32_t priority = pod.requirements().priority;
  if (pod.requirements().may_preempt && victim.priority < priority) {
    return {"Preempted",
            fmt::format("{} takes its room, with the higher priority {}", taker, priority)};
  }
  return {
      "Unfunded",
      fmt::format("its team's balance is empty, and {} takes its room and can pay for it", taker),
      /*keeps_age=*/true, /*unfunded=*/true};
}

bool WouldYield(const Contender& contender, const WorkloadPlan& plan) {
  return contender.funded && contender.tenant->yields() && plan.lacked_balance;
}

}  // namespace

Task<> Allocator::Pass() {
  for (const Right turn : {kByGuarantee, kByRank}) {
    Contenders contenders(core_, *order_, due_, later_gains_, turn);
    for (;;) {
      // 1. Pop the next class that something may have helped.
      const std::optional<Contender> next = co_await contenders.Pop();
      if (!next) break;
      while (const std::optional<Try> attempt = Begin(*next, turn)) {
        // 2. Plan its first workload: on free room, or else with victims.
        WorkloadPlan plan = co_await Plan(*attempt, contenders.among());
        // 3. Check the plan again, since the cluster goes on while a plan pauses.
        const Check check = CheckAgain(*attempt, plan);
        if (check == Check::kPlanAgain) continue;
        if (check == Check::kLeave) break;
        // 4. Commit it, which gives its pods their tickets. 5. Or else requeue the class.
        const bool starts = !plan.assignments.empty();
        starts ? Commit(*attempt, plan) : Requeue(*attempt, plan, contenders);
        if (starts) contenders.Again(*next, next->funded);
        break;
      }
      // Room that a start has freed, as by ending its reservation, is for the front of the queue.
      if (start_over_ || cluster_.graph().has_gains()) {
        waitlist_.PutBack(due_);
        co_return Done();
      }
      co_yield kPause;
    }
  }
  co_return Done();
}

void Allocator::Run() {
  if (!pass_) {
    ++passes_;
    slices_per_run_ = std::exchange(start_over_, false) ? 2 * slices_per_run_ : 1;
    has_revivals_ = false;
    due_ = waitlist_.TakeDue();
    pass_.emplace(Pass());
  } else {
    has_revivals_ |= waitlist_.revivals() != revivals_at_pause_;
  }
  ++runs_;
  later_gains_ = waitlist_.gains();
  others_steps_ += clock_.steps() - steps_at_pause_;
  const bool unfinished =
      pass_->Run(StepBudget(clock_, std::max(slices_per_run_, slices_per_plan_)));
  steps_at_pause_ = clock_.steps();
  revivals_at_pause_ = waitlist_.revivals();
  if (unfinished) return;
  pass_.reset();
  due_ = {};
}

bool Allocator::IsInTurn(const QueueKey& key) const {
  const auto& classes = queue_.classes().in_order();
  if (classes.empty() || !(classes.begin()->first < key)) return true;
  return order_->MayOvertake(key, classes.begin()->first);
}

std::optional<RetryWhen> Allocator::Hindrance(const EquivalenceClass& queued) const {
  if (!queued.head().complete()) return RetryWhen();  // Each new member makes it active.
  if (!IsInTurn(queued.head_key())) return RetryWhen{.queue_advances = true};
  return std::nullopt;
}

std::vector<NodeId> Allocator::SpokenFor() const {
  std::vector<NodeId> nodes;
  std::ranges::set_union(due_.gains, waitlist_.gains(), std::back_inserter(nodes));
  return nodes;
}

std::optional<Allocator::Try> Allocator::Begin(const Contender& contender, Right turn) {
  const EquivalenceClass* queued = queue_.classes().Find(contender.id);
  const std::string& ns = contender.tenant->name();
  if (const std::optional<RetryWhen> hindrance = Hindrance(*queued)) {
    // With no needs, and no right to look, only the event that it names brings it back.
    const Lane::Entry idle{.key = queued->head_key(), .id = queued->id, .has_looked = {true, true}};
    if (turn == kByRank) waitlist_.Refuse(ns, idle, *hindrance);
    return std::nullopt;
  }
  if (turn == kByGuarantee && !waitlist_.MayLook(ns, queued->id, turn)) return std::nullopt;
  const Graph& graph = cluster_.graph();
  Try attempt{contender, turn, LineupOf(queued->head()), queued->revision, graph.version(), runs_};
  attempt.lineup.request.SetYielding(!contender.funded && contender.tenant->yields());
  attempt.lineup.request.SetSpokenFor(later_gains_);
  waitlist_.Watch(queued->id, attempt.lineup.request);
  return attempt;
}

// Its `retry` is that of free room. The Waitlist has when to look for victims again.
Task<WorkloadPlan> Allocator::Plan(const Try& attempt, std::span<const NodeId> among) {
  const Contender& contender = attempt.contender;
  const WorkloadRequest& request = attempt.lineup.request;
  WorkloadPlan plan;
  const int64_t began = own_steps();
  if (attempt.turn == kByRank) {
    const bool is_first_try = waitlist_.IsActive(contender.id);
    Transaction what_if(cluster_);
    plan = co_await PlanWorkload(what_if, request, among);
    waitlist_.NoteCost(contender.id, own_steps() - began);
    if (plan.retry.by_choice) {
      NoteVainLook(attempt,
                   {.steps = own_steps() - began, .at = plan.retry.at, .rationed = !is_first_try});
    }
    if (!plan.assignments.empty() || plan.retry.by_choice || WouldYield(contender, plan) ||
        !MayOutrank(cluster_, *contender.tenant, PreemptsBelow(request)) ||
        queue_.classes().Find(contender.id) == nullptr ||
        !waitlist_.MayLook(contender.tenant->name(), contender.id, kByRank)) {
      co_return plan;
    }
  }
  const auto look = attempt.turn == kByRank ? PlanByPreemption : PlanWithinGuarantee;
  const auto has_its_shape = [&](PodSerial serial) {
    const QueuedPod* const pod = queue_.Find(serial);
    return pod != nullptr && pod->attempts().replaced_to_evict;
  };
  WorkloadPlan found;
  if (std::ranges::any_of(attempt.lineup.pods, has_its_shape)) {  // See ReplaceFirst.
    WorkloadRequest as_it_is = request;
    for (Role& role : as_it_is.roles) role.query.mutability.replaceable = false;
    found = co_await look(cluster_, std::move(as_it_is));
  }
  if (found.assignments.empty()) found = co_await look(cluster_, request);
  if (found.assignments.empty()) NoteVainLook(attempt, {own_steps() - began, found.retry.at});
  plan.assignments = std::move(found.assignments);
  plan.victims = std::move(found.victims);
  plan.scope = std::move(found.scope);
  co_return plan;
}

Allocator::Check Allocator::CheckAgain(const Try& attempt, WorkloadPlan& plan) {
  const int64_t slices = std::exchange(slices_per_plan_, 1);
  const EquivalenceClass* queued = queue_.classes().Find(attempt.contender.id);
  // Room that has come during a pause may spare the victims. And a class ahead of this one may have
  // been revived then, or refused for a node that has gained. The pass gives way to those only
  // once, or a stream could stall it.
  const bool has_news = has_revivals_ || !later_gains_.empty();
  start_over_ = (!plan.victims.empty() && !later_gains_.empty()) ||
                (!plan.assignments.empty() && has_news && slices_per_run_ == 1);
  if (start_over_) return Check::kLeave;
  // A class that has changed is active again, and the next pass has it.
  if (queued == nullptr || queued->revision != attempt.revision) return Check::kLeave;
  const WorkloadRequest& request = attempt.lineup.request;
  const auto has_changed = [&](const Assignment& it) {
    return cluster_.graph().changed_at(it.node) > attempt.graph_version;
  };
  if (plan.assignments.empty() || runs_ == attempt.run ||
      (queued->head_key() == request.roles[0].query.key &&
       std::ranges::none_of(plan.assignments, has_changed) &&
       IsStillAllowed(cluster_, request, plan))) {
    return Check::kHolds;
  }
  slices_per_plan_ = 2 * slices;
  return Check::kPlanAgain;
}

void Allocator::Commit(const Try& attempt, WorkloadPlan& plan) {
  const Lineup& lineup = attempt.lineup;
  if (!plan.victims.empty()) {
    if (ReplaceFirst(lineup, plan)) return;
    const QueuedPod& taker = *queue_.Find(lineup.pods[0]);
    return preemptions_.Begin(lineup, std::move(plan), [&](const Booking& victim) {
      return CauseOf(taker, attempt.turn, victim);
    });
  }

  clock_.CountSteps(std::ssize(plan.assignments) * kStepsPerPod);
  Transaction what_if(cluster_);
  Assume(what_if, lineup.request, std::move(plan.assignments));
  std::vector<TicketPtr> tickets = what_if.Commit();
  if (lineup.request.chooses_size()) {
    coscheduler_.Choose(queue_.Find(lineup.pods[0])->workload(), std::move(tickets));
  } else {
    for (size_t i = 0; i < tickets.size(); ++i) {
      QueuedPod& recipient = Recipient(*queue_.Find(lineup.pods[i]), *tickets[i]);
      tickets_.Assign(recipient, std::move(tickets[i]));
    }
  }
  coscheduler_.Settle();
}

// The record of an eviction is on its taker's pod, so a restart between that pod and its successor
// would forget whose the room is. So pods get their shapes before anybody is evicted for them, and
// the workload is then planned again. Returns whether any is replaced for that.
bool Allocator::ReplaceFirst(const Lineup& lineup, const WorkloadPlan& plan) {
  std::multiset<AppliedShape> unmatched;
  for (const Assignment& assignment : plan.assignments) unmatched.insert(assignment.applied);
  std::vector<std::pair<QueuedPod*, AppliedShape>> replaced;
  for (size_t i = 0; i < std::min(lineup.pods.size(), plan.assignments.size()); ++i) {
    QueuedPod& pod = *queue_.Find(lineup.pods[i]);
    // Once is enough, or a cluster that keeps changing could use up its replacements.
    if (pod.attempts().replaced_to_evict) return false;
    // The members of a group whose size is chosen take any of its places.
    const auto same = lineup.request.chooses_size() && pod.applied() != nullptr
                          ? unmatched.find(*pod.applied())
                          : unmatched.end();
    const auto own = lineup.request.chooses_size() ? unmatched.begin()
                                                   : unmatched.find(plan.assignments[i].applied);
    const AppliedShape applied = unmatched.extract(same != unmatched.end() ? same : own).value();
    if (pod.NeedsReplacementFor(applied)) replaced.emplace_back(&pod, applied);
  }
  const auto can_go = [&](const auto& it) {
    return it.first->MutabilityAt(clock_.now()).replaceable;
  };
  if (replaced.empty() || !std::ranges::all_of(replaced, can_go)) return false;
  for (const auto& [pod, applied] : replaced) {
    queue_.Learn(*pod, [](Attempts& attempts) { attempts.replaced_to_evict = true; });
    tickets_.Expose(*pod, applied);
  }
  coscheduler_.Settle();
  return true;
}

void Allocator::Requeue(const Try& attempt, const WorkloadPlan& plan, Contenders& contenders) {
  const Contender& contender = attempt.contender;
  const EquivalenceClass* queued = queue_.classes().Find(contender.id);
  if (attempt.turn == kByGuarantee || queued == nullptr) return;  // The next turn is for all.
  const WorkloadRequest& request = attempt.lineup.request;
  if (NoteRepellers(attempt.lineup)) return contenders.Again(contender, contender.funded);
  Needs needs = NeedsOf(cluster_, request, plan.retry.by_choice ? plan.retry.awaited : kAllShapes);
  contenders.NoteRefusal(needs, request, plan);
  if (WouldYield(contender, plan)) return contenders.Again(contender, /*may_pay=*/false);
  waitlist_.Refuse(contender.tenant->name(), {queued->head_key(), queued->id, std::move(needs)},
                   plan.retry);
}

void Allocator::NoteVainLook(const Try& attempt, Waitlist::VainLook vain) {
  const Contender& contender = attempt.contender;
  if (queue_.classes().Find(contender.id) == nullptr) return;
  waitlist_.NoteVainLook(contender.tenant->name(), contender.id, attempt.turn, vain);
}

// Returns whether any of its pods has gone to another class or role for that.
bool Allocator::NoteRepellers(const Lineup& lineup) {
  bool changed = false;
  for (const PodSerial serial : lineup.pods) {
    QueuedPod* const pod = queue_.Find(serial);
    if (pod == nullptr) continue;
    clock_.CountSteps(static_cast<int64_t>(cluster_.pod_index().repellers()));
    const size_t repellers =
        cluster_.pod_index().RepellersOf(pod->prepared().tenant(), pod->pending().labels);
    if (repellers == pod->attempts().repelled_by) continue;
    queue_.Learn(*pod, [&](Attempts& attempts) { attempts.repelled_by = repellers; });
    changed = true;
  }
  return changed;
}

// A sibling that already has the right shape goes first, which saves a replacement.
QueuedPod& Allocator::Recipient(QueuedPod& pod, const Ticket& ticket) const {
  if (pod.workload().is_group() || !pod.NeedsReplacementFor(ticket.applied())) return pod;
  int looked_at = 0;
  for (QueuedPod* sibling : pod.siblings()->pods) {
    if (++looked_at > kSiblingsLookedAt) break;
    const std::optional<Membership::Place>& place = sibling->membership().place;
    if (!place || sibling->workload().is_group()) continue;
    const auto& [prepared, mutability, category] = place->likeness;
    if (prepared == &pod.prepared() && category == pod.membership().place->likeness.category &&
        mutability.written == ticket.applied() &&
        mutability.repelled_by == pod.attempts().repelled_by && mutability.refused.empty() &&
        mutability.pinned.empty() && (ticket.candidate()->mix.shapes & ~mutability.allowed) == 0) {
      return *sibling;
    }
  }
  return pod;
}

}  // namespace orslot
