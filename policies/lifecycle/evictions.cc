#include "policies/lifecycle/evictions.h"

namespace orslot {

bool Evictions::CanTakeWhole(const Booking& booking) const {
  const Workload* group = booking.gang != nullptr ? queue_.FindGroup(booking.gang->key) : nullptr;
  return group == nullptr || group->tally().binding == 0;
}

void Evictions::Begin(std::span<const Booking* const> victims, const Cause& cause) {
  action::Evict evict{0, {}, cause.reason, cause.message};
  Request request;
  std::set<std::string> groups;
  for (const Booking* victim : victims) {
    if (victim->ticket || victim->leaving()) continue;
    evict.pods.push_back(victim->pod());
    request.victims.push_back({victim->pod(), cause.reason, victim->Unsaved(clock_.now())});
    if (victim->gang != nullptr) groups.insert(victim->gang->key);
    if (cause.keeps_age) KeepHistory(*victim, cause.unfunded);
  }
  if (evict.pods.empty()) return;
  for (const PodRef& pod : evict.pods) bound_.Doom(pod.uid);
  for (const std::string& group : groups) SetEvicting(group, true);
  request.groups.assign(groups.begin(), groups.end());
  evict.id = outbox_.NextId();
  requests_.emplace(evict.id, std::move(request));
  outbox_.Emit(std::move(evict));
}

void Evictions::OnAnswer(ActionId action, Outcome outcome) {
  auto request = requests_.extract(action);
  if (!request) return;
  for (action::Evicted& victim : request.mapped().victims) {
    if (outcome == Outcome::kDone) {  // The watch will show it go.
      outbox_.Emit(std::move(victim));
    } else if (const Booking* spared = bound_.BookingOf(victim.pod.uid)) {
      ForgetHistory(spared->disruption.place, spared->disruption.waited_since);
      bound_.Spare(victim.pod.uid, clock_.now() + kVictimSpared);
    }
  }
  if (outcome == Outcome::kDone) return;
  for (const std::string& group : request.mapped().groups) SetEvicting(group, false);
}

void Evictions::KeepHistory(const Booking& victim, bool unfunded) {
  for (; !kept_.empty() && kept_.front().first <= clock_.now(); kept_.pop_front()) {
    ForgetHistory(kept_.front().second.first, kept_.front().second.second);
  }
  const Disruption& disruption = victim.disruption;
  if (!disruption.ours || !disruption.returns) return;
  histories_.emplace(disruption.place, VictimHistory{disruption.waited_since, unfunded});
  kept_.push_back({clock_.now() + kAgeKept, {disruption.place, disruption.waited_since}});
}

std::optional<Evictions::VictimHistory> Evictions::TakeHistory(const Owner& owner) {
  if (histories_.empty()) return std::nullopt;
  const auto oldest = histories_.lower_bound({owner.place_hash(), {Time::min()}});
  if (oldest == histories_.end() || oldest->first != owner.place_hash()) return std::nullopt;
  return histories_.extract(oldest).value().second;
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

void Evictions::ForgetHistory(size_t place, Time age) {
  const auto kept = histories_.lower_bound({place, {age}});
  if (kept != histories_.end() && kept->first == place && kept->second.age == age)
    histories_.erase(kept);
}

}  // namespace orslot
