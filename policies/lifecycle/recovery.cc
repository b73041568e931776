#include "policies/lifecycle/recovery.h"

#include <fmt/format.h>

#include <algorithm>

#include "policies/assign/preempt/ties.h"
#include "policies/lifecycle/backoff.h"

namespace orslot {

void Recovery::OnLoss(const std::string& key, const Roster::Member& lost) {
  const Workload* group = queue_.FindGroup(key);
  const std::optional<NodeId> node = cluster_.graph().Find(lost.node);
  if (!started_ || !lost.returns || group == nullptr || !group->recovering() || !node ||
      group->circumstances().evicting)
    return;
  // Behind every successor, and ahead of all else of its priority.
  const QueueKey holder{lost.priority, kNever, ++losses_, /*rejoins=*/true};
  const Reservation* other = cluster_.reservations().On(*node);
  if (other != nullptr && other->holder < holder) return;
  const Time expires = clock_.now() + kRoomKept;
  cluster_.Reserve({.holder = holder, .expires = expires}, {*node});
  cases_[key].kept.emplace_back(holder, expires);
}

void Recovery::Follow(const Workload& group) {
  const bool recovering = group.recovering();
  const Tally& tally = group.tally();
  if (tally.rejoining != (recovering ? std::ssize(group.members()) : 0)) {
    for (QueuedPod* member : QueuedPods(group.members())) {
      if (member->attempts().rejoins == recovering) continue;
      queue_.Learn(*member, [&](Attempts& attempts) { attempts.rejoins = recovering; });
    }
  }

  const std::string& key = group.id().first;
  if (group.circumstances().evicting && group.roster().running() > 0) return;
  if (group.circumstances().evicting) {
    queue_.Amend(group, [](Workload::Circumstances& its) { its.evicting = false; });
  }
  if (!recovering) {
    if (auto closed = cases_.extract(key)) Release(closed.mapped(), kNever);
    return;
  }
  Case& of_group = cases_[key];
  if (group.started() + tally.ticketed + std::ssize(group.queued()) >= group.size()) {
    Release(of_group, kNever);
  }
  const std::optional<Duration> timeout = config_.group_recovery_timeout;
  if (group.members().empty()) {
    of_group.timed = of_group.reprieved = false;
    of_group.evict_at = kNever;
  } else if (timeout && !std::exchange(of_group.timed, true)) {
    of_group.evict_at = clock_.now() + *timeout;
  }
}

void Recovery::Run() {
  for (auto entry = cases_.begin(); entry != cases_.end();) {
    auto& [key, of_group] = *entry;
    const Workload* group = queue_.FindGroup(key);
    Release(of_group, group != nullptr ? clock_.now() : kNever);
    if (group != nullptr && of_group.evict_at <= clock_.now()) Evict(*group, of_group);
    entry = group != nullptr ? std::next(entry) : cases_.erase(entry);
  }
}

Time Recovery::next_run() const {
  Time next = kNever;
  for (const auto& [key, of_group] : cases_) {
    next = std::min(
        {next, of_group.evict_at, of_group.kept.empty() ? kNever : of_group.kept.front().second});
  }
  return next;
}

void Recovery::Release(Case& of_group, Time until) {
  std::erase_if(of_group.kept, [&](const auto& kept) {
    if (kept.second <= until) cluster_.Unreserve(kept.first);
    return kept.second <= until;
  });
}

void Recovery::Evict(const Workload& group, Case& of_group) {
  of_group.evict_at = kNever;
  const Tally& tally = group.tally();
  // Successors that have room are about to start, and that would make it in vain.
  const bool have_room = tally.ticketed + tally.clearing > 0;
  if (tally.binding > 0 || (have_room && !std::exchange(of_group.reprieved, true))) {
    of_group.evict_at = clock_.now() + (have_room ? config_.ticket_timeout : 1s);
    return;
  }
  std::vector<const Booking*> running;
  for (const auto& [uid, member] : group.roster().members()) {
    if (member.stage != Roster::Stage::kRunning) continue;
    if (!member.returns) {
      Notify(group, fmt::format("Its group is not evicted, since nothing would make {} again",
                                member.ref.name));
      return;
    }
    running.push_back(bound_.BookingOf(uid));
    if (IsVital(cluster_, *running.back())) return;
  }
  of_group.evict_at = clock_.now() + BackoffAfter(++of_group.tries);  // Should it be refused.
  evictions_.Begin(running, {"GroupRecoveryTimeout",
                             "a lost member of its group could not start again in time"});
}

void Recovery::Notify(const Workload& group, const std::string& message) {
  const auto successor = std::ranges::find_if(group.members(), &QueuedPod::exists);
  if (successor == group.members().end()) return;
  outbox_.Emit(action::Notice{"Pod", (*successor)->ref(), true, "GroupRecoveryTimeout", message});
}

}  // namespace orslot
