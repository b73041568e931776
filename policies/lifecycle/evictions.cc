#include "policies/lifecycle/evictions.h"

namespace orslot {

bool Evictions::CanTakeWhole(const Booking& booking) const {
  const Workload* group = booking.gang != nullptr ? queue_.FindGroup(booking.gang->key) : nullptr;
  return group == nullptr || group->tally().binding == 0;
}

ActionId Evictions::Begin(std::span<const Booking* const> victims, const Causes& causes,
                          std::optional<action::Evict::Taker> taker) {
  action::Evict evict{.taker = std::move(taker)};
  Request request;
  std::map<std::string, const Gang*> gangs;
  for (const Booking* victim : victims) {
    if (const auto other = asked_for_.find(victim->uid); other != asked_for_.end())
      request.after.insert(other->second);
    if (victim->ticket || victim->leaving()) continue;
    Cause cause = causes(*victim);
    request.victims.push_back(
        {victim->pod(), cause.reason, victim->Unsaved(clock_.now()), cause.message});
    evict.pods.push_back({victim->pod(), std::move(cause.reason), std::move(cause.message)});
    if (victim->gang != nullptr) gangs.emplace(victim->gang->key, victim->gang);
    if (cause.keeps_age && successions_.Keep(*victim, cause.unfunded) && evict.taker &&
        evict.taker->cleared.victims.size() < kMostNamedInRecord) {
      evict.taker->cleared.victims.push_back(
          {victim->disruption.place, StableHash(victim->uid), victim->disruption.waited_since});
    }
  }
  if (evict.pods.empty()) return 0;

  for (const PodRef& pod : evict.pods) bound_.Doom(pod.uid);
  const auto goes = [](const Booking* member) { return member->ticket || member->leaving(); };
  for (const auto& [key, gang] : gangs) {
    if (std::ranges::all_of(gang->members, goes)) request.groups.push_back(key);
  }
  for (const std::string& group : request.groups) SetEvicting(group, true);
  const ActionId id = evict.id = outbox_.NextId();
  for (const PodRef& pod : evict.pods) asked_for_[pod.uid] = id;
  if (request.after.empty()) {
    outbox_.Emit(std::move(evict));
  } else {
    request.unsent = std::move(evict);
    for (const ActionId other : request.after) followers_.emplace(other, id);
  }
  requests_.emplace(id, std::move(request));
  return id;
}

void Evictions::CallOff(ActionId action) {
  const auto request = requests_.find(action);
  if (request == requests_.end()) return;
  request->second.unsent ? OnAnswer(action, Outcome::kFailed)
                         : outbox_.Emit(action::CallOff{action});
}

void Evictions::OnAnswer(ActionId action, Outcome outcome) {
  auto request = requests_.extract(action);
  if (!request) return;
  for (action::Evicted& victim : request.mapped().victims) {
    asked_for_.erase(victim.pod.uid);
    if (outcome == Outcome::kDone) {  // The watch will show it go.
      outbox_.Emit(std::move(victim));
    } else if (const Booking* spared = bound_.BookingOf(victim.pod.uid)) {
      if (spared->disruption.gone_by == kNever)
        successions_.Cancel(victim.pod.uid, spared->disruption);
      bound_.Spare(victim.pod.uid,
                   clock_.now() + (request.mapped().unsent ? Duration(0) : kVictimSpared));
    }
  }
  Proceed(action, outcome);
  if (outcome == Outcome::kDone) return;
  for (const std::string& group : request.mapped().groups) SetEvicting(group, false);
}

void Evictions::Proceed(ActionId answered, Outcome outcome) {
  std::vector<ActionId> in_vain;
  while (const auto follower = followers_.extract(answered)) {
    const ActionId id = follower.mapped();
    if (!requests_.contains(id)) continue;
    Request& request = requests_.at(id);
    request.after.erase(answered);
    if (outcome != Outcome::kDone) {
      in_vain.push_back(id);
    } else if (request.after.empty()) {
      outbox_.Emit(*std::exchange(request.unsent, std::nullopt));
    }
  }
  for (const ActionId id : in_vain) OnAnswer(id, Outcome::kFailed);
}

void Evictions::Unmark(const Pod& pod) {
  if (pod.phase == Pod::Phase::kSucceeded) {
    successions_.Cancel(pod.ref.uid, pod.disruption);
    outbox_.Note(pod.ref, "it has finished before it was evicted, so it loses its mark");
  }
  outbox_.Emit(action::Evict{outbox_.NextId(), {{pod.ref}}});
}

// Recovery::Follow ends it once none runs.
void Evictions::SetEvicting(const std::string& group, bool evicting) {
  const Workload* workload = queue_.FindGroup(group);
  if (workload == nullptr) return;
  queue_.Amend(*workload, [&](Workload::Circumstances& its) { its.evicting = evicting; });
  for (QueuedPod* member : evicting ? workload->members() : QueuedPods()) {
    if (member->ticket() != nullptr || member->is<state::Clearing>()) {
      tickets_.Return(*member, "its group is evicted");
    }
  }
}

}  // namespace orslot
