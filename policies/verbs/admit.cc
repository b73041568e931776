// A pod that is being created gets a shape, and with it a ticket or the gate. Only TakePlace and
// Keep change the queue. A dry run leaves both out, and drops the Transaction that holds its
// decision.

#include "policies/assign/place/waiting_shape.h"
#include "policies/assign/preempt/eviction_plan.h"
#include "policies/verbs/newcomer.h"
#include "policies/verbs/verbs.h"

namespace orslot::verb {
namespace {

Observation AsCreated(const VerbContext& context, const Pod& pod, const Creation& creation) {
  Observation observed = context.lifecycle.observer.Preview(pod);
  observed.ref.uid.clear();
  observed.named = creation.named;
  if (pod.pending->group.incarnation != GroupSpec::kNextIncarnation) return observed;
  // By the clock, since pods of the last one may be on their way though none is known.
  int64_t next = (context.cluster.now() - Time()) / 1ms;
  const Workload* group = context.queue.FindGroup(pod.pending->group.key);
  if (const auto known = group != nullptr ? group->incarnations() : std::nullopt)
    next = std::max(next, known->second + 1);
  return Amended(std::move(observed), [&](Pending& pending) { pending.group.incarnation = next; });
}

class Admission {
 public:
  Admission(const VerbContext& context, const Pod& pod, const Creation& creation, bool granting)
      : context_(context),
        cluster_(context.cluster),
        queue_(context.queue),
        observed_(AsCreated(context, pod, creation)),
        pending_(*observed_.pending),
        record_{.id = creation.id,
                .lineage = {cluster_.now()},
                .incarnation = pending_.group.incarnation},
        namesake_(creation.named ? queue_.FindNamed(pod.ref.ns, pod.ref.name) : nullptr),
        // It will fail as AlreadyExists, unless our watch lags. Then the gate makes it safe.
        doomed_(namesake_ != nullptr && namesake_->exists() && !namesake_->leaving()),
        keeps_(granting && !creation.dry_run && !doomed_),
        marks_(queue_.directives().MarksOf(pod.ref.ns, pending_)),
        may_start_(granting && !pending_.other_gates && !marks_.held &&
                   !context.lifecycle.observer.AwaitsClaims(pending_)) {}

  AdmissionResponse Decide(bool judges) {
    if (keeps_) TakePlace();
    const Newcomer newcomer(context_, observed_, place_);
    AdmissionResponse response;
    Transaction what_if(cluster_);
    if (place_ != nullptr && place_->ticket() != nullptr) {
      applied_ = place_->ticket()->applied();
      node_ = place_->ticket()->node();
      response.gated = !may_start_ || !observed_.missing_claim.empty() || newcomer.NeedsGate();
    } else if (Plan(newcomer, what_if)) {
      response.gated = doomed_ || newcomer.NeedsGate();
    } else {
      static_cast<Judgement&>(response) = Wait(newcomer, judges);
    }
    record_.applied = *applied_;
    response.record = Trimmed(record_);
    response.has_room = !response.gated;
    response.gated |= response.record.adds_claim;  // The claim needs the pod's UID.
    if (!response.gated && MayPin()) {
      response.record.pinned = record_.pinned = cluster_.graph().node(node_).spec.name;
    }

    if (!response.refusal.empty()) {
      if (place_ != nullptr) context_.lifecycle.tickets.Remove(*place_, "the pod was refused");
    } else if (keeps_) {
      Keep(what_if.Commit(), response.gated);
    }
    return response;
  }

 private:
  // An earlier admission of this same pod: the API server calls again if a later webhook has
  // changed it, and a controller tries a creation again. Only one of them can succeed.
  QueuedPod* FindRepeated() const {
    QueuedPod* const reinvoked =
        pending_.record ? queue_.FindAdmission(pending_.record->id) : nullptr;
    for (QueuedPod* earlier : {reinvoked, namesake_}) {
      if (earlier != nullptr && earlier->is<state::Admitted>() &&
          earlier->prepared().SharesShapesWith(*observed_.prepared)) {
        return earlier;
      }
    }
    return nullptr;
  }

  void TakePlace() {
    if ((place_ = FindRepeated()) != nullptr) {
      record_.id = place_->pending().record->id;
      // Only a slow webhook earns more time. Creations that keep failing must let the room go.
      if (pending_.record && pending_.record->id == record_.id) {
        queue_.Move(*place_, state::Admitted{cluster_.now() + kUnseenTimeout,
                                             place_->as<state::Admitted>()->filled});
      }
    } else if ((place_ = context_.lifecycle.replacement.VacancyFor(observed_)) != nullptr) {
      queue_.Move(*place_, state::Admitted{cluster_.now() + kUnseenTimeout,
                                           place_->as<state::Expected>()->vacancy});
    } else {
      cluster_.NoteArrival(*observed_.prepared);
      if (const Successions::History* history =
              context_.lifecycle.successions.Offer(pending_.owner)) {
        context_.lifecycle.successions.PassOn(*history, inherited_);
        record_.lineage.since = history->age;
      }
      // It may be a second try for a successor whose creation failed.
      InheritShape(queue_.FindVacancy(pending_.owner.place, /*filled=*/true));
      return;
    }
    InheritShape(place_);
    context_.lifecycle.reconciler.Update(
        *place_, Amended(observed_, [](Pending& pending) { pending.record.reset(); }));
    record_.lineage = place_->attempts().lineage;
  }

  void InheritShape(const QueuedPod* from) {
    if (from != nullptr && from->applied() != nullptr &&
        from->prepared().SharesShapesWith(*observed_.prepared)) {
      applied_ = *from->applied();
    }
  }

  SearchQuery Query(const Newcomer& newcomer) const {
    const Lineage& lineage = record_.lineage;
    const ShapeSet timely =
        TimelyShapes(observed_.prepared->request(), lineage.since, cluster_.now());
    return {.prepared = observed_.prepared,
            .mutability = {.allowed = timely & ~lineage.tried, .may_evict = true},
            .key = {observed_.prepared->requirements().priority, lineage.since,
                    place_ != nullptr ? place_->serial() : queue_.next_serial(), newcomer.rejoins(),
                    marks_.bumped, Category::Of(observed_.prepared->tenant(), pending_).line},
            .labels = LabelsOf(observed_.pending)};
  }

  bool Plan(const Newcomer& newcomer, Transaction& what_if) {
    const Allocator& allocator = context_.cycle.allocator();
    SearchQuery query = Query(newcomer);
    if (!may_start_ || !allocator.IsInTurn(query.key)) return false;
    if (!pending_.group.key.empty() && !keeps_) return false;
    query.spoken_for = allocator.SpokenFor();
    query.guess =
        context_.bound.GuessFor(observed_.prepared->requirements(), pending_.run_time_key);
    const std::optional<WorkloadRequest> request = newcomer.RequestForAll(std::move(query));
    if (!request) return false;

    // A plan that takes long is left to the queue, which makes it a slice at a time.
    const StepBudget slice = StepBudget::OfVerb(cluster_.clock());
    std::optional<WorkloadPlan> found = WorkloadPlan();
    if (MayBeGuaranteed(cluster_, *observed_.prepared, request->roles[0].query.tier())) {
      found = PlanWithinGuarantee(cluster_, *request).FinishWithin(slice);
    }
    if (found && found->assignments.empty())
      found = PlanOrYield(what_if, *request).FinishWithin(slice);
    if (!found) what_if.RollBack({});
    if (!found || found->assignments.empty()) return false;
    WorkloadPlan& plan = *found;
    node_ = plan.assignments[0].node;
    if (!applied_ || plan.victims.empty()) applied_ = plan.assignments[0].applied;
    // Nobody is evicted or resized for a pod that may never exist. It waits in the shape that it
    // will need, as it does for a volume's claim or for its forerunner.
    const std::string& forerunner =
        (place_ != nullptr ? place_->attempts() : inherited_).forerunner;
    if (!plan.victims.empty() || request->chooses_size() || !observed_.missing_claim.empty() ||
        !forerunner.empty() || !newcomer.WhyItWouldSplitQuota(*applied_).empty())
      return false;
    Assume(what_if, *request, std::move(plan.assignments));
    return true;
  }

  Judgement Wait(const Newcomer& newcomer, bool judges) {
    Judgement judgement = judges ? newcomer.Judge(doomed_) : Judgement();
    if (!applied_) applied_ = newcomer.ShapeToWaitIn(Query(newcomer));
    if (keeps_ && judgement.refusal.empty())
      judgement.refusal = newcomer.WhyItWouldSplitQuota(*applied_);
    if (!pending_.replaceable) WeighClaim(judgement);
    return judgement;
  }

  // For a pod that must wait and cannot be replaced. A claim lets it gain or lose devices later.
  void WeighClaim(Judgement& judgement) {
    const Graph& graph = cluster_.graph();
    PreparedPtr prepared = observed_.prepared;
    const auto has_claims = [](const auto& supply) { return !supply.first.claims.empty(); };
    if (std::ranges::any_of(graph.supplies(), has_claims) || !applied_->classes->empty()) {
      PodRequirements requirements = prepared->requirements();
      requirements.has_claim = true;
      requirements.resizable = false;
      PreparedPtr with = context_.requests.For(requirements);
      gains_by_claim_ = GainsByClaim(graph, *prepared, *with, *applied_);
      if (gains_by_claim_ || !applied_->classes->empty()) prepared = std::move(with);
    }
    if (auto warning = WarnOfLostShapes(graph, *prepared, *applied_)) {
      judgement.warnings.push_back(std::move(*warning));
    }
  }

  // Not a pod whose node kube-scheduler may know better, nor a successor: that could be its last.
  bool MayPin() const {
    return cluster_.config().pin_to_node && pending_.replaceable && pending_.group.key.empty() &&
           !pending_.has_preferences && !observed_.prepared->requirements().rules.is_set() &&
           !pending_.binds_slowly && (place_ == nullptr || !place_->as<state::Admitted>()->filled);
  }

  // With what only the webhook's patch needs.
  AdmissionRecord Trimmed(AdmissionRecord record) const {
    const PreparedRequest& prepared = *observed_.prepared;
    const SchedulerConfig& config = cluster_.config();
    record.defaulted = prepared.tenant().constraints().DefaultedDevices(prepared.request());
    record.adds_claim = gains_by_claim_ || !record.applied.classes->empty();
    record.hides_cards = std::ranges::any_of(cluster_.graph().supplies(), [&](const auto& supply) {
      return supply.first.OnlyWeCount(config.gpu_resource);
    });
    record.runtime_class = config.shared_gpu_runtime_class;
    return record;
  }

  // The first ticket, if there is any, is the pod's own.
  void Keep(std::vector<TicketPtr> tickets, bool gated) {
    const Time now = cluster_.now();
    Observation admitted = Amended(observed_, [&](Pending& pending) {
      pending.record = record_;
      pending.gated = gated;
    });
    TicketPtr own = tickets.empty() ? nullptr : std::move(tickets[0]);
    if (place_ == nullptr) {
      inherited_.lineage = record_.lineage;
      place_ = &queue_.Add(std::move(admitted), inherited_,
                           state::Admitted{now + kUnseenTimeout, std::nullopt, std::move(own)});
      if (place_->workload().is_group()) queue_.NoteArrival(*place_);
    } else {
      queue_.Observe(*place_, std::move(admitted));
      if (own) queue_.SetTicket(*place_, std::move(own));
    }
    if (tickets.size() <= 1) return;
    context_.lifecycle.coscheduler.HoldPlaces(observed_, record_.lineage,
                                              std::span(tickets).subspan(1));
  }

  const VerbContext& context_;
  ClusterState& cluster_;
  Queue& queue_;
  const Observation observed_;
  const Pending& pending_;
  AdmissionRecord record_;
  QueuedPod* const namesake_;
  const bool doomed_;
  const bool keeps_;
  const Marks marks_;
  const bool may_start_;
  QueuedPod* place_ = nullptr;  // Its entry, if the queue has one for it already.
  std::optional<AppliedShape> applied_;
  NodeId node_ = 0;  // If it has room.
  bool gains_by_claim_ = false;
  Attempts inherited_;  // From an evicted pod whose place it takes.
};

}  // namespace

AdmissionResponse Admit(const VerbContext& context, const Pod& pod, const Creation& creation,
                        Authority authority) {
  const bool granting = authority == Authority::kGrants;
  if (granting) context.cycle.SettleUnlessPaused();
  return Admission(context, pod, creation, granting).Decide(authority != Authority::kGates);
}

}  // namespace orslot::verb
