#include "policies/queue/queued_pod.h"

#include <algorithm>

namespace orslot {

void Tally::Add(const Tally& other, int times) {
  for (int Tally::*count :
       {&Tally::ticketed, &Tally::promised, &Tally::placeholders, &Tally::assigned, &Tally::passed,
        &Tally::binding, &Tally::unticketed, &Tally::present, &Tally::existing, &Tally::counted,
        &Tally::untried, &Tally::doubtful, &Tally::leading, &Tally::following, &Tally::rejoining,
        &Tally::clearing, &Tally::lost}) {
    this->*count += other.*count * times;
  }
}

ShapeSet TimelyShapes(const Request& request, Time since, Time now) {
  ShapeSet timely = kAllShapes;
  for (size_t i = 0; i < request.shapes.size(); ++i) {
    if (since + request.shapes[i].after > now) timely &= ~ShapeBit(i);
  }
  return timely;
}

Mutability QueuedPod::MutabilityAt(Time now) const {
  const Lineage& lineage = attempts_.lineage;
  Mutability mutability{.allowed = TimelyShapes(prepared().request(), lineage.since, now),
                        .refused = attempts_.refused_nodes,
                        .may_evict = attempts_.evicts_after <= now && !attempts_.vain.is_set(),
                        .may_outrank = attempts_.may_outrank,
                        .repelled_by = attempts_.repelled_by,
                        .vain = attempts_.vain->refusal};
  if (requirements().advisory) return mutability;

  if (pending().record) mutability.pinned = pending().record->pinned;
  ShapeSet tried = lineage.tried;
  if (exists() && applied() != nullptr) {
    tried &= ~prepared().CandidateFor(*applied())->mix.shapes;
    const bool within_limit =
        attempts_.spare_replacement ||
        lineage.replacements < std::ssize(prepared().request().shapes) + kSpareReplacements;
    mutability.written = *applied();
    mutability.claim = observed_.our_claim;
    if (pending().gated) mutability.unresized = observed_.unresized;
    mutability.gated = pending().gated && !attempts_.resize_refused;
    mutability.replaceable = pending().replaceable &&
                             !(pending().restarts_group && attempts_.rejoins) &&
                             !attempts_.replacement_refused && within_limit &&
                             siblings() != nullptr && siblings()->paused_until <= now;
  }
  mutability.allowed &= ~tried;
  return mutability;
}

bool QueuedPod::NeedsReplacementFor(const AppliedShape& wanted) const {
  if (applied() == nullptr || *applied() == wanted) return false;
  return !pending().gated || attempts_.resize_refused ||
         !prepared().CanChangeInPlace(*applied(), wanted);
}

Membership QueuedPod::MembershipAt(Time now) const {
  const bool ticketed = ticket() != nullptr;
  const bool present = !is<state::Expected>() && !leaving();
  const bool passed = is<state::Permitted, state::Binding>();
  const bool untried =
      is<state::Ungating>() ||
      (is<state::Offered>() && as<state::Offered>()->progress.refused_at == kNever);
  Membership membership{pending().group,
                        {.ticketed = ticketed,
                         .promised = ticketed && !exists(),
                         .placeholders = is_placeholder(),
                         .assigned = is<state::Assigned>(),
                         .passed = passed,
                         .binding = is<state::Binding>(),

                         .unticketed = !ticketed && !leaving(),
                         .present = present,
                         .existing = present && exists(),
                         .counted = present || ticketed,
                         .untried = untried,
                         .doubtful = ticketed && !passed && (!untried || is_doubtful()),
                         .leading = (untried || is<state::Assigned>()) && !has_affinity(),
                         .following = is<state::Assigned>() && has_affinity(),
                         .rejoining = attempts_.rejoins,
                         .clearing = is<state::Clearing>(),
                         .lost = is_vacancy(Vacancy::For::kLost)}};
  if (membership.tally.existing == 0 && membership.spec->incarnation != 0)
    membership.spec.Edit().incarnation = Membership::kNoIncarnation;
  if (is<state::Queued>()) membership.place = {key(), {&prepared(), MutabilityAt(now), category_}};
  return membership;
}

Resources QueuedPod::QuotaUsage() const {
  if (leaving() || requirements().advisory) return {};
  if (ticket() != nullptr) return ticket()->prepared()->HeldIn(ticket()->applied()).requests;
  if (applied() == nullptr || is<state::Expected>()) return {};
  return observed_.unresized.value_or(prepared().UsageIn(*applied()).requests);
}

std::optional<WaitReason> QueuedPod::WaitsFor() const {
  if (is<state::Blocked>()) return marks_.held ? WaitReason::kHeld : WaitReason::kBlocked;
  if (!is<state::Queued, state::Backoff, state::Exposing, state::Clearing, state::Assigned>())
    return std::nullopt;
  return reported_.reason && !IsOutOfTheQueue(*reported_.reason) ? reported_.reason
                                                                 : WaitReason::kCapacity;
}

bool QueuedPod::IsExposed() const {
  if (is<state::Expected, state::Admitted>()) return attempts_.shown_at && ticket() == nullptr;
  return is<state::Exposing>() ||
         (is<state::Queued, state::Backoff, state::Clearing, state::Assigned>() &&
          !pending().gated) ||
         (is<state::Queued>() && attempts_.shown_at);
}

Time QueuedPod::WaitDeadline(const SchedulerConfig& config) const {
  std::optional<Duration> timeout = pending().wait_timeout;
  if (!timeout && pending().owner.kind == Owner::Kind::kNone) timeout = config.wait_timeout;
  if (!timeout || !is<state::Queued>() || attempts_.timed_out) return kNever;
  return attempts_.waits_since() + *timeout;
}

Time QueuedPod::NextTimer(const SchedulerConfig& config, Time now) const {
  if (is<state::Binding>()) return kNever;
  Time next = std::min(observed_.expires, DeadlineOf(state_));
  if (!is<state::Queued>()) return next;
  next = std::min({next, WaitDeadline(config), attempts_.forget_at, attempts_.retry_shapes_at});
  const auto consider = [&](Time when) {
    if (when > now) next = std::min(next, when);
  };
  consider(attempts_.evicts_after);
  if (attempts_.vain.is_set()) next = std::min(next, attempts_.vain->at + kVainRoundRemembered);
  if (siblings() != nullptr) consider(siblings()->paused_until);
  for (const Shape& shape : prepared().request().shapes) {
    consider(attempts_.lineage.since + shape.after);
  }
  return next;
}

Observation Unborn(const Observation& observed) {
  const Pending& like = *observed.pending;
  return {.ref = {observed.ref.ns, observed.ref.name},
          .prepared = observed.prepared,
          .pending = std::make_shared<Pending>(Pending{.group = like.group,
                                                       .source = like.source,
                                                       .labels = like.labels,
                                                       .owner = like.owner,
                                                       .top_owner = like.top_owner,
                                                       .group_name = like.group_name}),
          .named = false};
}

}  // namespace orslot
