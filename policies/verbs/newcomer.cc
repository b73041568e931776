#include "policies/verbs/newcomer.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "policies/assign/place/group_planner.h"
#include "policies/assign/place/waiting_shape.h"
#include "policies/queue/quota_claims.h"
#include "policies/verbs/verbs.h"

namespace orslot::verb {

Newcomer::Newcomer(const VerbContext& context, const Observation& observed, const QueuedPod* place)
    : context_(context),
      observed_(observed),
      pending_(*observed.pending),
      place_(place),
      group_(context.queue.FindGroup(pending_.group.key)) {
  if (pending_.group.key.empty()) return;
  Workload unborn({pending_.group.key, 0});
  unborn.EditCircumstances() = context.queue.CircumstancesOf(pending_.group.key);
  const Workload& group = group_ != nullptr ? *group_ : unborn;
  spec_ = group.SpecWith(pending_.group);
  const auto incarnations = group.incarnations();
  is_apart_ = incarnations && incarnations->second != pending_.group.incarnation;
  started_ = is_apart_ ? 0 : group.started();
  runs_ = !is_apart_ && group.RunsBeside(pending_.group);
}

// A member saves its gate, and waits for the others in bind, if nothing is likely to change the
// plan meanwhile. Should that happen after all, it must be able to get another shape.
bool Newcomer::NeedsGate() const {
  if (is_apart_ || (group_ != nullptr && group_->circumstances().choice)) return true;
  if (wanted() <= 1) return false;
  const bool is_sure_to_pass = !observed_.prepared->requirements().rules.is_set() &&
                               !pending_.binds_slowly && pending_.AllClaims().empty();
  const bool has_room_for_all =
      pending_.alike >= spec_.workers && (group_ == nullptr || !group_->circumstances().kept);
  return !is_sure_to_pass || !has_room_for_all || !pending_.replaceable ||
         pending_.restarts_group || context_.queue.tally().passed >= kMostOpenBinds ||
         (wanted() - others_present()) * kHeldPerMember > kLongestGathering;
}

std::optional<WorkloadRequest> Newcomer::RequestForAll(SearchQuery query) const {
  WorkloadRequest request{{{std::move(query), std::max(wanted() - tally().ticketed, 1)}}, spec_};
  request.NotePodRules();
  if (!size_is_known() || is_apart_) return std::nullopt;
  if (group_ == nullptr) return request;
  const bool is_first =
      tally().unticketed <= (place_ != nullptr ? 1 : 0) && tally().placeholders == 0;
  // The room that is kept for it is about to come free, and needs no other shape.
  const bool awaits_room = group_->circumstances().kept && !runs_;
  if (!is_first || awaits_room || group_->ClosedTo(pending_.group)) return std::nullopt;
  group_->Confine(request, context_.cluster.graph());
  return request;
}

Judgement Newcomer::Judge(bool is_repeat) const {
  Judgement judgement = verb::Judge(context_, CertainMembers(is_repeat), pending_);
  // Most groups of any roles are workers and one launcher, so the first member earns a warning.
  const int most = spec_.workers - 1;
  if (!judgement.refusal.empty() || !judgement.warnings.empty() || !size_is_known() ||
      most <= pending_.alike || started_ + others_present() > 0) {
    return judgement;
  }
  const Judgement guess = verb::Judge(context_, {{{{observed_.prepared}, most}}, spec_}, pending_);
  const std::string& said = guess.warnings.empty() ? guess.refusal : guess.warnings[0];
  if (said.empty()) return {};
  return {"", {"if its group's other members but one are like it, " + said}};
}

AppliedShape Newcomer::ShapeToWaitIn(SearchQuery query) const {
  if (const AppliedShape* settled = SettledShape()) return *settled;
  const PreparedRequest& prepared = *observed_.prepared;
  query.mutability.replaceable = pending_.replaceable;
  query.mutability.allowed &= ShapesBesideStarted();
  if (std::optional<AppliedShape> fitting = ShapeThatFitsNow(query)) return std::move(*fitting);
  if (spec_.key.empty() || pending_.replaceable) {
    return WaitingShape(context_.cluster, std::move(query), nullptr, {});
  }
  GroupSpec role = spec_;
  std::vector<const AppliedShape*> taken;
  for (const QueuedPod* other : Others()) {
    if (other->applied() != nullptr && other->prepared().SharesShapesWith(prepared)) {
      taken.push_back(other->applied());
    } else {
      --role.workers;
    }
  }
  if (!role.mix && !taken.empty() && prepared.request().formations.empty()) return *taken[0];
  role.workers = std::max(size_is_known() ? role.workers : 0, static_cast<int>(taken.size()) + 1);
  return WaitingShape(context_.cluster, std::move(query), &role, taken);
}

std::string Newcomer::WhyItWouldSplitQuota(const AppliedShape& applied) const {
  if (!size_is_known() || wanted() <= 1 || tally().ticketed > 0) return "";
  const std::optional<Breach> breach =
      WouldSplitQuota(context_.cluster, context_.queue, group_, *observed_.prepared, applied,
                      std::max(wanted() - others_present(), 1));
  if (!breach) return "";
  // Its controller tries again, as it does when the quota itself refuses a pod.
  return fmt::format(
      "exceeded quota: another group has only some of its pods, and ResourceQuota {} has too "
      "little {} for the whole of this one as well",
      breach->object, breach->resource);
}

std::vector<const QueuedPod*> Newcomer::Others() const {
  std::vector<const QueuedPod*> others;
  if (group_ == nullptr) return others;
  std::ranges::copy_if(group_->members(), std::back_inserter(others), [&](const QueuedPod* member) {
    return member != place_ && !member->leaving() && !member->is_placeholder();
  });
  return others;
}

const AppliedShape* Newcomer::SettledShape() const {
  if (group_ == nullptr) return nullptr;
  const PreparedRequest& prepared = *observed_.prepared;
  // It will get one of the tickets that were chosen with the size.
  const Ticket* ticket = group_->circumstances().choice ? group_->AnyTicket() : nullptr;
  if (ticket != nullptr && ticket->prepared()->SharesShapesWith(prepared)) {
    return &ticket->applied();
  }
  // The others were replaced to get their shape, and one more replacement can restart them all.
  if (!pending_.replaceable || group_->queued().empty()) return nullptr;
  const QueuedPod& first = group_->first();
  const bool was_replaced = first.attempts().lineage.replacements > 0;
  return was_replaced && first.prepared().SharesShapesWith(prepared) ? first.applied() : nullptr;
}

// The group's first member has held room as if all were like it, and this one is not. The group is
// planned again once it is complete, and is then likely to start.
std::optional<AppliedShape> Newcomer::ShapeThatFitsNow(const SearchQuery& query) const {
  if (!pending_.replaceable || tally().placeholders == 0) return std::nullopt;
  const QueuedPod& last = **group_->members().rbegin();
  if (last.applied() != nullptr && last.prepared().SharesShapesWith(*query.prepared))
    return *last.applied();
  Transaction what_if(context_.cluster);
  const WorkloadRequest rest{{{query, tally().placeholders}}, spec_};
  std::optional<WorkloadPlan> plan =
      PlanGroup(what_if, rest).FinishWithin(StepBudget::OfVerb(context_.cluster.clock()));
  if (!plan || plan->assignments.empty()) return std::nullopt;
  return std::move(plan->assignments[0].applied);
}

ShapeSet Newcomer::ShapesBesideStarted() const {
  if (group_ == nullptr || started_ == 0) return kAllShapes;
  WorkloadRequest beside{{{{observed_.prepared}}}, spec_};
  // A replacement would restart the others, so it has no more choice than if they did not mix.
  beside.spec.mix &= !pending_.restarts_group;
  if (beside.spec.mix) return kAllShapes;
  group_->Confine(beside, context_.cluster.graph());
  const std::string_view only = beside.LabelOf(observed_.prepared->requirements().role());
  for (const CandidatePtr& candidate : observed_.prepared->candidates()) {
    if (candidate->mix.label == only) return candidate->mix.shapes;
  }
  return kAllShapes;
}

// Each is judged alone, the first for all that are sure to be like it, and the last with the rest.
WorkloadRequest Newcomer::CertainMembers(bool is_repeat) const {
  WorkloadRequest request{{{{observed_.prepared}}}};
  if (spec_.key.empty() || !size_is_known() || started_ > 0) return request;
  if (others_present() == 0) {
    request.spec = spec_;
    request.roles[0].count = std::min(pending_.alike, wanted());
  } else if (others_present() + 1 == wanted() && pending_.alike < wanted() && !is_repeat) {
    request.spec = spec_;
    std::map<const PreparedRequest*, size_t> role_of = {{observed_.prepared.get(), 0}};
    for (const QueuedPod* other : Others()) {
      if (other->is<state::Expected>()) continue;
      const auto [role, is_new] = role_of.try_emplace(&other->prepared(), request.roles.size());
      if (is_new) request.roles.push_back({{other->observed().prepared}, 0});
      ++request.roles[role->second].count;
    }
  }
  return request;
}

}  // namespace orslot::verb
