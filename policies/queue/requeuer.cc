#include "policies/queue/requeuer.h"

#include <algorithm>

namespace orslot {
namespace {

constexpr size_t kFewOwed = 2;

// A namespace that is owed more tries than this gets only a few in one pass. Each may look at every
// node.
size_t MostOwedAtOnce(const Graph& graph) {
  return std::clamp<size_t>(80'000 / (graph.ids().size() + 1), 16, 128);
}

}  // namespace

void Requeuer::Activate(ClassId id) {
  Forget(id);
  active_.insert(id);
}

void Requeuer::Refuse(ClassId id, Refusal refusal, const Wants& wants) {
  Lane& lane = lanes_[refusal.ns];
  ++lane.classes;  // First, so that the lane outlasts the earlier refusal.
  Forget(id);
  refusal.serial = ++last_serial_;
  const RetryWhen& retry = refusal.retry;
  if (retry.at != kNever) timers_.emplace(retry.at, id);
  if (retry.queue_advances) behind_others_[refusal.key] = id;
  if (retry.victims_come) awaiting_victims_.insert(id);
  if (refusal.restless) lane.restless[refusal.key] = id;
  Filing& filing = unschedulable_[id] = {std::move(refusal), round_};
  for (const auto& [label, want] : wants) {
    ShelfPtr& shelf = lane.shelves[label];
    if (!shelf) shelf = std::make_shared<Shelf>(label);
    shelf->Put({filing.refusal.key, id, want});
    filing.shelves.push_back(shelf);
  }
}

void Requeuer::Unshelve(ClassId id) {
  Refusal refusal = *RefusalOf(id);
  refusal.shelved = false;
  refusal.restless = true;
  if (refusal.retry.lacking)
    refusal.retry.at = std::min(refusal.retry.at, refusal.retry.lacking->until);
  Refuse(id, std::move(refusal));
}

void Requeuer::Rekey(ClassId id, const QueueKey& key) {
  const auto filed = unschedulable_.find(id);
  if (filed == unschedulable_.end() || filed->second.refusal.key == key) return;
  const QueueKey before = std::exchange(filed->second.refusal.key, key);
  Lane& lane = lanes_.find(filed->second.refusal.ns)->second;
  for (auto* classes : {&lane.restless, &lane.owed, &behind_others_}) {
    if (classes->erase(before) > 0) classes->emplace(key, id);
  }
  for (const ShelfPtr& shelf : filed->second.shelves)
    shelf->Put({key, id, shelf->Take(before).want});
}

void Requeuer::Forget(ClassId id) {
  active_.erase(id);
  const auto filed = unschedulable_.extract(id);
  if (!filed) return;
  const Refusal& refusal = filed.mapped().refusal;
  timers_.erase({refusal.retry.at, id});
  behind_others_.erase(refusal.key);
  awaiting_victims_.erase(id);

  const auto entry = lanes_.find(refusal.ns);
  Lane& lane = entry->second;
  for (const ShelfPtr& shelf : filed.mapped().shelves) {
    shelf->Take(refusal.key);
    if (shelf->empty()) lane.shelves.erase(shelf->label());
  }
  lane.restless.erase(refusal.key);
  if (lane.owed.erase(refusal.key) > 0 && lane.owed.empty()) {
    stirred_.erase(refusal.ns);
    backlogged_.erase(refusal.ns);
  }
  if (--lane.classes > 0) return;
  credit_timers_.erase({lane.affordable_at, refusal.ns});
  lanes_.erase(entry);
}

const Requeuer::Refusal* Requeuer::RefusalOf(ClassId id) const {
  const auto filed = unschedulable_.find(id);
  return filed != unschedulable_.end() ? &filed->second.refusal : nullptr;
}

ShapeSet Requeuer::Exhausted(ClassId id) const {
  const auto filed = unschedulable_.find(id);
  if (filed == unschedulable_.end()) return 0;
  const Refusal& refusal = filed->second.refusal;
  // It has been left to sleep through room that was too dear, or that came while it was owed a try.
  const bool has_missed =
      refusal.shelved ? refusal.retry.lacking.has_value() : filed->second.round < oldest_informed_;
  return has_missed ? 0 : refusal.retry.exhausted;
}

bool Requeuer::IsOwed(ClassId id) const {
  const Refusal* refusal = RefusalOf(id);
  return refusal != nullptr && lanes_.find(refusal->ns)->second.owed.contains(refusal->key);
}

const Requeuer::Shelves* Requeuer::ShelvesOf(const std::string& ns) const {
  const auto lane = lanes_.find(ns);
  return lane != lanes_.end() ? &lane->second.shelves : nullptr;
}

void Requeuer::Hear(const ClusterChanges& changes) {
  if (!changes.gained.empty()) {
    std::vector<NodeId> all;
    std::ranges::set_union(gains_, changes.gained, std::back_inserter(all));
    gains_ = std::move(all);
  }
  loosened_.insert(changes.loosened.begin(), changes.loosened.end());
  nodes_changed_ |= changes.nodes;
  victims_came_ |= changes.victims && !awaiting_victims_.empty();
}

// If the first of them may not go either, none may. If it starts, it departs in its turn.
void Requeuer::NoteDeparture() {
  if (!behind_others_.empty()) Activate(ClassId(behind_others_.begin()->second));
}

void Requeuer::NoteStart(const std::string& ns) {
  if (backlogged_.contains(ns)) stirred_.insert(ns);
}

void Requeuer::AwaitCredits(const std::string& ns, Time when) {
  const auto lane = lanes_.find(ns);
  if (lane == lanes_.end() || when >= lane->second.affordable_at) return;
  credit_timers_.erase({std::exchange(lane->second.affordable_at, when), ns});
  credit_timers_.emplace(when, ns);
}

Time Requeuer::next_retry() const {
  return std::min({timers_.empty() ? kNever : timers_.begin()->first,
                   credit_timers_.empty() ? kNever : credit_timers_.begin()->first,
                   backlogged_.empty() ? kNever : rested_at_});
}

Requeuer::Due Requeuer::TakeDue(Time now) {
  Due due{.classes = {active_.begin(), active_.end()}, .gains = std::exchange(gains_, {})};
  active_.clear();
  oldest_informed_ = round_;
  if (!due.gains.empty()) ++round_;
  // Which racks there are, and which of them a group is tied to, can change with any node.
  if (std::exchange(nodes_changed_, false)) oldest_informed_ = ++round_;

  auto with_credits = std::exchange(loosened_, {});
  OweAll(now, !due.gains.empty(), with_credits);
  while (!credit_timers_.empty() && credit_timers_.begin()->first <= now) {
    const std::string ns = credit_timers_.extract(credit_timers_.begin()).value().second;
    lanes_.find(ns)->second.affordable_at = kNever;
    with_credits.insert(ns);
  }
  if (due.gains.empty()) {
    due.namespaces.assign(with_credits.begin(), with_credits.end());
  } else {
    for (const auto& [ns, lane] : lanes_) due.namespaces.push_back(ns);
  }

  due.in_spare_time = stirred_.empty() && !backlogged_.empty() && rested_at_ <= now;
  for (const std::string& ns : std::exchange(stirred_, {})) TakeOwed(ns, false, due.classes);
  if (due.in_spare_time) {
    const auto next = backlogged_.upper_bound(last_swept_);
    last_swept_ = next != backlogged_.end() ? *next : *backlogged_.begin();
    TakeOwed(last_swept_, true, due.classes);
  }
  return due;
}

void Requeuer::PutBack(const std::vector<ClassId>& classes, const std::vector<NodeId>& gains) {
  Hear({.gained = gains});
  for (const ClassId id : classes) {
    if (unschedulable_.contains(id)) {
      Owe(id);
    } else {
      active_.insert(id);
    }
  }
}

void Requeuer::Owe(ClassId id) {
  const Refusal& refusal = *RefusalOf(id);
  Lane& lane = lanes_.find(refusal.ns)->second;
  lane.restless.erase(refusal.key);
  lane.owed[refusal.key] = id;
  if (!backlogged_.contains(refusal.ns)) stirred_.insert(refusal.ns);
}

void Requeuer::OweAll(Time now, bool for_gains,
                      const std::set<std::string, std::less<>>& loosened) {
  while (!timers_.empty() && timers_.begin()->first <= now) {
    Owe(timers_.extract(timers_.begin()).value().second);
  }
  if (std::exchange(victims_came_, false)) {
    for (const ClassId id : std::exchange(awaiting_victims_, {})) Owe(id);
  }
  if (for_gains) {
    for (auto& [ns, lane] : lanes_) {
      if (lane.restless.size() > lane.owed.size()) lane.owed.swap(lane.restless);
      lane.owed.merge(lane.restless);
      if (!lane.owed.empty()) stirred_.insert(ns);
    }
    return;
  }
  for (const std::string& ns : loosened) {
    const auto lane = lanes_.find(ns);
    if (lane == lanes_.end()) continue;
    const std::map<QueueKey, ClassId>& restless = lane->second.restless;
    for (auto next = restless.begin(); next != restless.end();) {
      const ClassId id = next++->second;
      if (RefusalOf(id)->retry.tenant_loosens) Owe(id);
    }
    if (!lane->second.owed.empty()) stirred_.insert(ns);
  }
}

void Requeuer::TakeOwed(const std::string& ns, bool in_spare_time, std::vector<ClassId>& classes) {
  Lane& lane = lanes_.find(ns)->second;
  auto next = in_spare_time ? lane.owed.upper_bound(lane.swept) : lane.owed.begin();
  const bool crowded = lane.owed.size() > MostOwedAtOnce(graph_);
  for (size_t count = crowded ? kFewOwed : lane.owed.size(); count > 0; --count) {
    if (next == lane.owed.end()) next = lane.owed.begin();
    // The room that it holds out for finds it on its shelf, and its second thoughts can wait.
    const Refusal& refusal = *RefusalOf(next->second);
    if (crowded && !in_spare_time && refusal.shelved && refusal.retry.by_choice) {
      ++next;
      continue;
    }
    if (in_spare_time) lane.swept = next->first;
    classes.push_back(next->second);
    next = lane.owed.erase(next);
  }
  if (lane.owed.empty()) {
    backlogged_.erase(ns);
  } else {
    backlogged_.insert(ns);
  }
}

}  // namespace orslot
