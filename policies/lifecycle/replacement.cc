#include "policies/lifecycle/replacement.h"

#include <algorithm>

#include "policies/lifecycle/backoff.h"

namespace orslot {

void Replacement::Begin(QueuedPod& pod, const AppliedShape& applied) {
  Lineage lineage = pod.attempts().lineage;
  ++lineage.replacements;
  const std::string gain = pod.is_pinned() && applied == *pod.applied()
                               ? "another node"
                               : "the shape " + pod.prepared().CandidateFor(applied)->mix.label;
  outbox_.Emit(action::Notice{"Pod", pod.ref(), false, "Replacing",
                              "Replacing this pod, which has not started, to give it " + gain});
  QueuedPod& successor = KeepPlace(pod, lineage, &applied);
  // A successor that needs replacing in its turn is the sign of a loop.
  if (lineage.replacements > 1 && !pod.workload().is_group()) Pause(successor);
}

void Replacement::Withdraw(QueuedPod& pod, const std::string& why) {
  outbox_.Emit(action::Notice{"Pod", pod.ref(), false, "Replacing",
                              "Replacing this pod, which has not started: " + why});
  KeepPlace(pod, pod.attempts().lineage, nullptr);
}

void Replacement::Resume(QueuedPod& pod) {
  const Lineage lineage = *pod.pending().replacing;
  if (pod.pending().replaceable && pod.siblings() != nullptr) {
    KeepPlace(pod, lineage, nullptr);
    return;
  }
  // Nothing would make it again, so the action only takes the mark off.
  const ActionId id = outbox_.NextId();
  queue_.Move(pod, state::Replacing{id});
  outbox_.Emit(action::Replace{id, pod.ref(), lineage});
}

QueuedPod& Replacement::Await(const Observation& running, const Lineage& lineage,
                              const AppliedShape& applied, Vacancy::For kind) {
  return Expect(running,
                {.lineage = lineage, .unblocked = clock_.now(), .evicted_at = clock_.now()},
                &applied, kind);
}

QueuedPod& Replacement::Await(const QueuedPod& waiting, const Lineage& lineage,
                              const AppliedShape* applied, Vacancy::For kind) {
  const Attempts& attempts = waiting.attempts();
  return Expect(waiting.observed(),
                {.lineage = lineage,
                 .unblocked = attempts.unblocked,
                 .shown_at = attempts.shown_at,
                 .evicted_at = attempts.evicted_at,
                 .preemptions = attempts.preemptions,
                 .evicts_after = attempts.evicts_after,
                 .replaced_to_evict = attempts.replaced_to_evict,
                 .may_outrank = attempts.may_outrank,
                 .cleared_at = attempts.cleared_at,
                 .vain = attempts.vain,
                 .refused_at = attempts.refused_at,
                 .forget_at = attempts.forget_at,
                 .retry_shapes_at = attempts.retry_shapes_at},
                applied, kind);
}

void Replacement::Pause(QueuedPod& pod) {
  if (pod.siblings()->paused_until > clock_.now()) return;
  queue_.PauseReplacements(pod, BackoffAfter(pod.siblings()->failures));
}

QueuedPod* Replacement::VacancyFor(const Observation& newcomer) const {
  const Pending& pending = *newcomer.pending;
  if (QueuedPod* successor = queue_.FindVacancy(pending.owner.place)) return successor;
  QueuedPod* member = queue_.FindVacancy(pending.group.key);
  if (member == nullptr) return LostPlaceFor(newcomer);
  if (!MayTakePlace(newcomer, *member)) return nullptr;
  const std::optional<Workload::Choice>& choice = member->workload().circumstances().choice;
  return choice && choice->resizing != 0 ? nullptr : member;
}

// A named group's successor may come from another owner.
QueuedPod* Replacement::LostPlaceFor(const Observation& newcomer) const {
  const Workload* group = queue_.FindGroup(newcomer.pending->group.key);
  if (group == nullptr || group->tally().lost == 0) return nullptr;
  const QueuedPods& members = group->members();
  const auto end = std::ranges::next(members.begin(), kSiblingsLookedAt, members.end());
  const auto place = std::find_if(members.begin(), end, [&](const QueuedPod* it) {
    return it->is_vacancy(Vacancy::For::kLost) &&
           it->pending().group.part == newcomer.pending->group.part && MayTakePlace(newcomer, *it);
  });
  return place != end ? *place : nullptr;
}

bool MayTakePlace(const Observation& pod, const QueuedPod& placeholder) {
  const PreparedRequest& like = placeholder.prepared();
  const Workload& group = placeholder.workload();
  // A Job that shrinks deletes the pods of the indexes that it no longer has.
  const bool stays = !group.circumstances().choice || pod.pending->owner.index < group.size();
  // A group runs as long as its longest limit, which decides whether it may backfill.
  const auto placed_by = [](const PodRequirements& it) {
    return std::tie(it.constraints, it.rules, it.volumes, it.time_limit, it.deadline,
                    it.checkpoints);
  };
  return stays && like.SharesShapesWith(*pod.prepared) &&
         placed_by(like.requirements()) == placed_by(pod.prepared->requirements());
}

QueuedPod& Replacement::Expect(const Observation& like, Attempts attempts,
                               const AppliedShape* applied, Vacancy::For kind) {
  Observation expected = Unborn(like);
  if (applied != nullptr) {
    expected = Amended(expected, [&](Pending& pending) { pending.record = {"", *applied}; });
  }
  const Vacancy vacancy{kind, like.pending->owner.place, clock_.now() + kSuccessorTimeout};
  return queue_.Add(std::move(expected), std::move(attempts), state::Expected{vacancy});
}

QueuedPod& Replacement::KeepPlace(QueuedPod& pod, const Lineage& lineage,
                                  const AppliedShape* applied) {
  QueuedPod& successor = Await(pod, lineage, applied, Vacancy::For::kSuccessor);
  const ActionId id = outbox_.NextId();
  queue_.SetTicket(successor, queue_.Move(pod, state::Replacing{id, successor.serial()}));
  outbox_.Emit(action::Replace{id, pod.ref(), lineage});
  return successor;
}

}  // namespace orslot
