#include "policies/cycle/allocator.h"

#include <algorithm>

namespace orslot {
namespace {

// Of one namespace, since each event looks at each.
constexpr size_t kMostShelves = 4096;
// At which one walk stops in vain, as where room lies in pieces, before it takes any off their
// shelf.
constexpr int kMostFalseStops = 128;
// After a pass in spare time, which then takes about a hundredth of all time.
constexpr int64_t kSpareStepsPerMillisecond = 5000;

bool WouldYield(const Contender& contender, const WorkloadPlan& plan) {
  return contender.funded && contender.tenant->yields() && plan.lacked_balance;
}

// Whether something besides new room and credits may undo the refusal of a lone pod.
bool IsRestless(const RetryWhen& retry) {
  const ShapeSet known = retry.exhausted | (retry.lacking ? retry.lacking->shapes : 0);
  return known != kAllShapes || retry.at != kNever || retry.victims_come;
}

bool WouldAddTooManyShelves(const Requeuer::Shelves* shelves, const Wants& wants) {
  return shelves != nullptr && shelves->size() >= kMostShelves &&
         std::ranges::any_of(wants, [&](const auto& it) { return !shelves->contains(it.first); });
}

}  // namespace

void Allocator::Run() {
  if (pass_) {
    later_gains_ = queue_.requeuer().gains();
  } else {
    ++passes_;
    pass_.emplace(Pass());
  }
  steps_ -= clock_.steps();
  const bool unfinished = pass_->Run(StepBudget(clock_, slices_per_run_));
  steps_ += clock_.steps();
  if (unfinished) return;
  steps_ = 0;
  pass_.reset();
  preemptor_.Forget();
  gains_.clear();
  later_gains_.clear();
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
  std::ranges::set_union(gains_, queue_.requeuer().gains(), std::back_inserter(nodes));
  return nodes;
}

Task<> Allocator::Pass() {
  Requeuer::Due due = queue_.requeuer().TakeDue(clock_.now());
  gains_ = std::move(due.gains);
  for (const Right turn : {Right::kGuarantee, Right::kRank}) {
    turn_ = turn;
    bool finished = co_await TakeTurn(due);
    if (finished) continue;
    BreakOff(due);
    break;
  }
  for (const std::string& ns : due.namespaces) AwaitCredits(ns);
  if (due.in_spare_time) {
    const int64_t steps = steps_ + clock_.steps();
    queue_.requeuer().RestUntil(clock_.now() + Duration(1 + steps / kSpareStepsPerMillisecond));
  }
  co_return Done();
}

// The next pass has what is left of this one.
void Allocator::BreakOff(const Requeuer::Due& due) {
  std::vector<ClassId> untried;
  if (turn_ == Right::kGuarantee) untried = due.classes;
  while (const std::optional<Contender> contender = order_->Pop()) {
    if (calls_.at({contender->id, contender->funded}).by_name) untried.push_back(contender->id);
  }
  calls_.clear();
  walks_.clear();
  queue_.requeuer().PutBack(untried, gains_);
}

// Adds to `due` the classes that its walks have had tried for a guarantee. Returns false once a
// start has ended a reservation: those that it barred come before those that are still to be tried.
Task<bool> Allocator::TakeTurn(Requeuer::Due& due) {
  for (const ClassId id : due.classes) {
    clock_.CountSteps(kStepsPerGlance);
    Push(id, true);
    co_yield kPause;
  }
  for (const std::string& ns : due.namespaces) {
    BeginWalks(ns);
    co_yield kPause;
  }
  while (const std::optional<Contender> contender = order_->Pop()) {
    const ClassId id = contender->id;
    const Call call = std::move(calls_.extract({id, contender->funded}).mapped());
    if (const auto* queued = queue_.classes().Find(id);
        queued && queued->head_key() != contender->key) {
      // The workload that had this place has started, and the next has its own.
      if (call.by_name) Push(id, contender->funded);
      for (Walk* walk : call.walks) Follow(*walk);
      continue;
    }
    const auto stands_at_it = [id](Walk* walk) { return walk->Next() == id; };
    const uint64_t tries = TriesOf(id);
    const auto reserves = [&] { return !cluster_.reservations().Of(contender->key).empty(); };
    const bool reserved = reserves();
    const bool worth_trying = call.by_name || std::ranges::any_of(call.walks, stands_at_it);
    if (worth_trying && !call.by_name && turn_ == Right::kGuarantee) due.classes.push_back(id);

    // On a busy cluster a long plan could be overtaken for ever, so each next one gets twice as
    // long.
    for (bool served = !worth_trying; !served; slices_per_run_ = served ? 1 : slices_per_run_ * 2) {
      served = co_await Serve(*contender);
    }
    if (reserved && !reserves()) co_return false;
    for (Walk* walk : call.walks) {
      if (worth_trying && stands_at_it(walk)) {
        walk->Pass();
        const bool in_vain = TriesOf(id) != tries && later_gains_.empty();
        if (in_vain && walk->CountFalseStop() > kMostFalseStops) queue_.requeuer().Unshelve(id);
      }
      Follow(*walk);
    }
    co_yield kPause;
  }
  walks_.clear();
  co_return true;
}

void Allocator::BeginWalks(const std::string& ns) {
  const Requeuer::Shelves* shelves = queue_.requeuer().ShelvesOf(ns);
  if (shelves == nullptr) return;
  const std::shared_ptr<Tenant>& tenant = cluster_.TenantNamed(ns);
  const auto begin = [&](Walk::Aim aim) {
    for (const auto& [label, shelf] : *shelves) {
      Follow(walks_.emplace_back(cluster_, tenant, shelf, gains_, aim));
    }
  };
  if (turn_ == Right::kGuarantee) {
    if (!gains_.empty() && !cluster_.guarantees().pools().empty()) begin(Walk::Aim::kGuarantee);
    return;
  }
  if (tenant->allocation() != nullptr) begin(Walk::Aim::kPaying);
  if (tenant->allocation() == nullptr || tenant->yields()) begin(Walk::Aim::kNotPaying);
}

// The order sees only the next class of each walk, which is why a pass need not see the rest.
void Allocator::Follow(Walk& walk) {
  while (const std::optional<ClassId> id = walk.Next()) {
    if (Push(*id, walk.aim() != Walk::Aim::kNotPaying, &walk)) return;
    walk.Pass();
  }
}

void Allocator::AwaitCredits(const std::string& ns) {
  const Requeuer::Shelves* shelves = queue_.requeuer().ShelvesOf(ns);
  if (shelves == nullptr) return;
  const Tenant& tenant = *cluster_.TenantNamed(ns);
  for (const auto& [label, shelf] : *shelves) {
    queue_.requeuer().AwaitCredits(ns, WhenAffordable(cluster_, tenant, *shelf));
  }
}

Task<bool> Allocator::Serve(const Contender& contender) {
  clock_.CountSteps(kStepsPerNode);
  const EquivalenceClass* queued = queue_.classes().Find(contender.id);
  if (queued == nullptr) co_return true;
  const std::optional<RetryWhen> hindrance = Hindrance(*queued);
  if (turn_ == Right::kGuarantee && (hindrance || !preemptor_.MayTry(*queued, turn_)))
    co_return true;
  if (hindrance) {
    queue_.requeuer().Refuse(queued->id, {*hindrance, contender.tenant->name(), queued->head_key(),
                                          /*restless=*/!hindrance->queue_advances});
    co_return true;
  }
  const bool hopeless = turn_ == Right::kRank && IsHopeless(*queued);
  if (hopeless && !preemptor_.MayTry(*queued, turn_)) {
    Refuse(contender.id, {kAllShapes});
    co_return true;
  }

  const Graph& graph = cluster_.graph();
  const std::tuple as_of(queued->revision, graph.version(), cluster_.reservations().version());
  Lineup lineup = queued->head().NextLineup(graph);
  lineup.request.SetYielding(!contender.funded && contender.tenant->yields());
  for (Role& role : lineup.request.roles) role.query.spoken_for = later_gains_;
  Task<WorkloadPlan> planning_task = turn_ == Right::kGuarantee
                                         ? preemptor_.Plan(contender.id, lineup.request, turn_)
                                         : Plan(contender, lineup.request, hopeless);
  WorkloadPlan planning = co_await planning_task;

  const auto [revision, graph_version, reservations_version] = as_of;
  queued = queue_.classes().Find(contender.id);
  if (queued == nullptr || queued->revision != revision) co_return true;  // The next pass has it.
  WorkloadPlan& plan = planning;
  if (plan.assignments.empty()) {
    if (turn_ == Right::kGuarantee) co_return true;
    if (WouldYield(contender, plan)) {
      Push(contender.id, false);
    } else {
      Refuse(contender.id, plan.retry);
    }
    co_return true;
  }
  const bool still_first = queued->head_key() == lineup.request.roles[0].query.key;
  if (!still_first || cluster_.reservations().version() != reservations_version) co_return false;
  for (const Assignment& assignment : plan.assignments) {
    if (graph.changed_at(assignment.node) > graph_version) co_return false;
  }
  if (const RetryWhen retry = plan.retry; plan.victims.empty()) {
    Commit(lineup, std::move(plan.assignments));
  } else if (!preemptor_.Carry(contender.id, lineup, std::move(plan), turn_)) {
    Refuse(contender.id, retry);
    co_return true;
  }
  queue_.requeuer().NoteStart(contender.tenant->name());
  Push(contender.id, contender.funded);
  co_return true;
}

// On free room, and failing that by preemption. Either way `retry` is that of the first.
Task<WorkloadPlan> Allocator::Plan(const Contender& contender, const WorkloadRequest& request,
                                   bool hopeless) {
  WorkloadPlan plan{.retry = {kAllShapes}};
  if (!hopeless) {
    Transaction what_if(cluster_);
    plan = co_await PlanWorkload(what_if, request,
                                 {queue_.requeuer().Exhausted(contender.id), gains_});
  }
  const EquivalenceClass* queued = queue_.classes().Find(contender.id);
  if (!plan.assignments.empty() || WouldYield(contender, plan) || queued == nullptr) co_return plan;
  if (plan.retry.by_choice) preemptor_.Forget(contender.id, turn_);
  if (plan.retry.by_choice || !preemptor_.MayTry(*queued, turn_)) co_return plan;

  WorkloadPlan by_eviction = co_await preemptor_.Plan(contender.id, request, turn_);
  plan.assignments = std::move(by_eviction.assignments);
  plan.victims = std::move(by_eviction.victims);
  co_return plan;
}

bool Allocator::Push(ClassId id, bool may_pay, Walk* walk) {
  const EquivalenceClass* queued = queue_.classes().Find(id);
  if (queued == nullptr) return false;
  if (turn_ == Right::kGuarantee && !preemptor_.MayTry(*queued, turn_)) return false;
  const std::shared_ptr<Tenant>& tenant = queued->head().first().prepared().shared_tenant();
  const bool funded = may_pay && tenant->allocation() != nullptr;
  const auto [call, is_new] = calls_.try_emplace({id, funded});
  if (is_new) order_->Push({id, queued->head_key(), tenant, funded});
  call->second.by_name |= walk == nullptr;
  if (walk != nullptr) call->second.walks.push_back(walk);
  return true;
}

// A glance rules the new room out for most that are tried for another reason.
bool Allocator::IsHopeless(const EquivalenceClass& queued) const {
  const PreparedRequest& prepared = queued.head().first().prepared();
  if (queue_.requeuer().Exhausted(queued.id) != kAllShapes || queued.head().is_group() ||
      !prepared.complete()) {
    return false;
  }
  const Graph& graph = cluster_.graph();
  clock_.CountSteps(std::ssize(gains_) * std::ssize(prepared.candidates()));
  for (const CandidatePtr& candidate : prepared.candidates()) {
    const Graph::Glance need = graph.GlanceAt(candidate->demand.total);
    if (std::ranges::any_of(gains_, [&](NodeId node) { return graph.MayHaveRoom(node, need); })) {
      return false;
    }
  }
  return true;
}

void Allocator::Refuse(ClassId id, RetryWhen retry) {
  const EquivalenceClass* queued = queue_.classes().Find(id);
  if (queued == nullptr) return;
  const QueuedPod& pod = queued->head().first();
  Requeuer::Refusal refusal{.ns = pod.requirements().ns, .key = queued->head_key()};
  const Time soonest = clock_.now() + Duration(1);
  // On a shelf, one timer for the whole namespace tells when credits have come.
  const Time affordable =
      retry.lacking ? std::max(std::exchange(retry.at, kNever), soonest) : kNever;
  preemptor_.Amend(id, retry);
  retry.at = std::max(retry.at, soonest);

  std::optional<Wants> wants;
  if (!queued->head().is_group()) {
    wants = WantsOf(cluster_, pod.prepared(), pod.membership().place->likeness.mutability.allowed,
                    retry, /*may_claim=*/!IsRestless(retry));
  }
  if (wants && WouldAddTooManyShelves(queue_.requeuer().ShelvesOf(refusal.ns), *wants))
    wants.reset();
  refusal.shelved = wants.has_value();
  refusal.restless = !wants || IsRestless(retry);
  if (!wants || wants->empty()) retry.at = std::min(retry.at, affordable);
  refusal.retry = retry;
  queue_.requeuer().Refuse(id, std::move(refusal), wants ? *wants : Wants());
  if (wants) queue_.requeuer().AwaitCredits(pod.requirements().ns, affordable);
}

// Grows with each refusal.
uint64_t Allocator::TriesOf(ClassId id) const {
  const Requeuer::Refusal* refusal = queue_.requeuer().RefusalOf(id);
  return refusal != nullptr ? refusal->serial : 0;
}

void Allocator::Commit(const Lineup& lineup, std::vector<Assignment> assignments) {
  clock_.CountSteps(std::ssize(assignments) * kStepsPerPod);
  Transaction what_if(cluster_);
  Assume(what_if, lineup.request, std::move(assignments));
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

// A sibling that already has the right shape goes first, which saves a replacement.
QueuedPod& Allocator::Recipient(QueuedPod& pod, const Ticket& ticket) const {
  if (pod.workload().is_group() || !pod.NeedsReplacementFor(ticket.applied())) return pod;
  int looked_at = 0;
  for (QueuedPod* sibling : pod.siblings()->pods) {
    if (++looked_at > kSiblingsLookedAt) break;
    const std::optional<Membership::Place>& place = sibling->membership().place;
    if (!place || sibling->workload().is_group()) continue;
    const auto& [prepared, mutability] = place->likeness;
    if (prepared == &pod.prepared() && mutability.written == ticket.applied() &&
        mutability.refused.empty() && mutability.pinned.empty() &&
        (ticket.candidate()->mix.shapes & ~mutability.allowed) == 0) {
      return *sibling;
    }
  }
  return pod;
}

}  // namespace orslot
