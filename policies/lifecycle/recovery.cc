#include "policies/lifecycle/recovery.h"

#include <fmt/format.h>

#include <algorithm>

#include "policies/assign/preempt/ties.h"
#include "policies/lifecycle/backoff.h"

namespace orslot {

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
  const std::optional<Duration> timeout = config_.group_recovery_timeout;
  if (!recovering || !timeout || group.roster().running() == 0 ||
      std::ssize(group.members()) == tally.lost) {
    cases_.erase(key);
  } else {
    cases_.try_emplace(key, Case{clock_.now() + *timeout});
  }
}

void Recovery::Run() {
  for (auto entry = cases_.begin(); entry != cases_.end();) {
    auto& [key, of_group] = *entry;
    const Workload* group = queue_.FindGroup(key);
    if (group != nullptr && of_group.evict_at <= clock_.now()) Evict(*group, of_group);
    entry = group != nullptr ? std::next(entry) : cases_.erase(entry);
  }
}

Time Recovery::next_run() const {
  Time next = kNever;
  for (const auto& [key, of_group] : cases_) next = std::min(next, of_group.evict_at);
  return next;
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
