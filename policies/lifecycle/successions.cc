#include "policies/lifecycle/successions.h"

#include <algorithm>

#include "policies/tuning.h"

namespace orslot {

bool Successions::Keep(const Booking& victim, bool unfunded) {
  const Disruption& disruption = victim.disruption;
  if (!disruption.ours || !disruption.returns) return false;
  const Time at =
      disruption.gone_by != kNever ? disruption.gone_by - disruption.grace : clock_.now();
  // A service's replica has nothing to hand over.
  Add(disruption.place,
      {disruption.waited_since, std::min(at, clock_.now()), StableHash(victim.uid),
       victim.endless ? "" : std::string(victim.uid), unfunded});
  return true;
}

void Successions::Cancel(const std::string& uid, const Disruption& disruption) {
  const Time until = cancelled_[uid] = clock_.now() + kVictimSpared;
  due_.emplace(until, uid);
  NoteNews(uid);
  if (!disruption.marked) return Forget(StableHash(uid));
  Add(disruption.place, {.age = disruption.waited_since,
                         .evicted_at = clock_.now(),
                         .pod = StableHash(uid),
                         .uid = uid,
                         .lapses = until});
}

const Successions::History* Successions::Offer(const Owner& owner) {
  ForgetLapsed();
  if (histories_.empty()) return nullptr;
  const auto [first, end] = histories_.equal_range(owner.place_hash());
  const auto next = std::min_element(first, end, [](const auto& a, const auto& b) {
    return std::tie(a.second.offers, a.second.age) < std::tie(b.second.offers, b.second.age);
  });
  if (next == end) return nullptr;
  ++next->second.offers;
  return &next->second;
}

// One that a follower has admitted, or that took a group's placeholder, has not been offered any.
void Successions::Welcome(QueuedPod& pod) {
  ForgetLapsed();
  if (started_ && !histories_.empty())
    Take(pod, pod.pending().gated && pod.pending().condition.message.empty());
  Await(pod);
}

void Successions::PassOn(const History& history, Attempts& attempts) const {
  attempts.lineage.since = history.age;
  attempts.unblocked = attempts.evicted_at = clock_.now();
  attempts.may_outrank = !history.unfunded;
  attempts.forerunner = WaitEnds(history.uid) > clock_.now() ? history.uid : "";
}

void Successions::NoteNews(const std::string& uid) {
  if (waiting_.contains(uid)) due_.emplace(clock_.now(), uid);
}

std::vector<QueuedPod*> Successions::TakeChanged() {
  std::vector<QueuedPod*> changed;
  while (next_run() <= clock_.now()) {
    const std::string uid = due_.extract(due_.begin()).value().second;
    const Time until = WaitEnds(uid);
    const bool has_ended = until <= clock_.now();
    for (auto [each, end] = waiting_.equal_range(uid); each != end; ++each) {
      QueuedPod* const pod = queue_.Find(each->second);
      if (pod == nullptr) continue;
      if (has_ended) queue_.Learn(*pod, [](Attempts& attempts) { attempts.forerunner.clear(); });
      changed.push_back(pod);
    }
    if (has_ended) {
      waiting_.erase(uid);
      cancelled_.erase(uid);
    } else if (until != kNever) {
      due_.emplace(until, uid);
    }
  }
  return changed;
}

void Successions::Await(const QueuedPod& pod) {
  const std::string& uid = pod.attempts().forerunner;
  if (uid.empty()) return;
  waiting_.emplace(uid, pod.serial());
  NoteNews(uid);
}

Time Successions::WaitEnds(const std::string& uid) const {
  const Booking* victim = bound_.BookingOf(uid);
  if (victim != nullptr && victim->leaving()) {
    return victim->disruption.gone_by == kNever ? kNever : victim->disruption.gone_by + kOverstay;
  }
  const auto cancelled = cancelled_.find(uid);
  return cancelled != cancelled_.end() ? cancelled->second : Time();
}

void Successions::Recall(const Cleared& cleared) {
  if (started_ || cleared.at + kAgeKept <= clock_.now()) return;
  for (const Cleared::Victim& victim : cleared.victims) {
    if (!by_pod_.contains(victim.pod))
      Add(victim.place, {victim.waited_since, cleared.at, victim.pod});
  }
}

void Successions::RecallSuccess(const Pod& pod) {
  const Disruption& disruption = pod.disruption;
  if (started_ || !disruption.returns ||
      pod.finished.value_or(Time()) + kVictimSpared < clock_.now())
    return;
  Disruption as_marked = disruption;
  as_marked.marked = true;
  Cancel(pod.ref.uid, as_marked);
  by_pod_.at(StableHash(pod.ref.uid))->second.is_presumed = true;
}

// Some of the successors exist already, and may even run.
void Successions::Start() {
  started_ = true;
  for (const std::string_view uid : bound_.marked()) {
    const Booking& victim = *bound_.BookingOf(std::string(uid));
    if (victim.leaving()) Keep(victim);
  }
  if (histories_.empty()) return;

  for (const auto& [name, tenant] : cluster_.tenants()) {
    for (const Booking* booking : tenant->bookings()) {
      const auto [first, end] = histories_.equal_range(booking->disruption.place);
      const auto its = std::find_if(first, end, [&](const auto& it) {
        const History& history = it.second;
        return history.age == booking->disruption.waited_since &&
               history.pod != StableHash(booking->uid) &&
               booking->since + kFreshNews > history.evicted_at;
      });
      if (its != end) Forget(its->second.pod);
    }
  }

  std::map<QueueKey, QueuedPod*> waiting;
  for (const auto& [serial, pod] : queue_.pods()) waiting.emplace(pod.key(), queue_.Find(serial));
  for (const auto& [key, pod] : waiting) {
    Take(*pod, pod->pending().gated);
    Await(*pod);
  }
  for (auto each = histories_.begin(); each != histories_.end();) {
    const History& history = each++->second;
    if (history.is_presumed) Forget(history.pod);
  }
}

void Successions::Add(uint64_t place, History history) {
  const uint64_t pod = history.pod;
  ForgetLapsed();
  Forget(pod);
  lapses_.emplace(history.lapses, pod);
  by_pod_[pod] = histories_.emplace(place, std::move(history));
}

void Successions::ForgetLapsed() {
  while (!lapses_.empty() && lapses_.begin()->first <= clock_.now())
    Forget(lapses_.begin()->second);
}

void Successions::Forget(uint64_t pod) {
  const auto kept = by_pod_.extract(pod);
  if (!kept) return;
  lapses_.erase({kept.mapped()->second.lapses, pod});
  histories_.erase(kept.mapped());
}

void Successions::Take(QueuedPod& pod, bool may_be_any) {
  const Time since = pod.attempts().lineage.since;
  const auto misfit = [&](const Histories::value_type& it) {
    // A member that took a placeholder has the age of another, and a pod that waited already is
    // none.
    const bool may_be_it = may_be_any && !it.second.is_presumed &&
                           (pod.workload().is_group() || since + kFreshNews > it.second.evicted_at);
    return std::pair(it.second.age == since ? 0 : (may_be_it ? 1 : 2), it.second.age);
  };
  const auto [first, end] = histories_.equal_range(pod.pending().owner.place_hash());
  const auto best = std::min_element(
      first, end, [&](const auto& a, const auto& b) { return misfit(a) < misfit(b); });
  if (best == end || misfit(*best).first == 2) return;
  queue_.Learn(pod, [&](Attempts& attempts) { PassOn(best->second, attempts); });
  Forget(best->second.pod);
}

}  // namespace orslot
