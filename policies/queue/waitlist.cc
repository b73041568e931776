#include "policies/queue/waitlist.h"

#include <algorithm>

namespace orslot {

void Waitlist::Activate(ClassId id) {
  revivals_ += Unfile(id).has_value() || active_.contains(id);
  active_.insert(id);
  woken_.insert(id);
}

void Waitlist::Refuse(const std::string& ns, const Lane::Entry& refused, const RetryWhen& retry) {
  const ClassId id = refused.id;
  if (woken_.contains(id)) return;
  Lane::Entry entry{refused.key, id, refused.needs.CopyInto(needs_pool_), retry.by_choice,
                    refused.has_looked};
  Unfile(id);
  active_.erase(id);
  called_.erase(id);
  if (const auto look = looks_.find(id); look != looks_.end()) {
    for (const Right right : {kByGuarantee, kByRank})
      entry.has_looked[right] |= look->second.by[right];
  }
  entry.needs.barred = retry.tenant_loosens && !retry.by_choice;
  if (retry.queue_advances) behind_others_[entry.key] = id;
  const auto in = waiting_.try_emplace(ns).first;
  filed_[id] = {in, entry.key};
  in->second.lane.Add(std::move(entry));
  if (!retry.by_choice) AwaitCredits(ns, retry.at);
}

void Waitlist::Rekey(ClassId id, const QueueKey& key) {
  const auto filed = filed_.find(id);
  if (filed == filed_.end() || filed->second.key == key) return;
  const auto [in, before] = filed->second;
  if (behind_others_.contains(before)) behind_others_[key] = id;
  Lane::Entry entry = *Unfile(id);
  filed_[id] = {in, entry.key = key};
  in->second.lane.Add(std::move(entry));
}

void Waitlist::Forget(ClassId id) {
  if (const auto filed = filed_.find(id); filed != filed_.end()) {
    auto& [ns, its] = *filed->second.in;
    Unfile(id);
    if (its.lane.empty()) credit_timers_.erase({std::exchange(its.affordable_at, kNever), ns});
  }
  active_.erase(id);
  called_.erase(id);
  content_.erase(id);
  watchers_.erase(id);
  if (const auto look = looks_.extract(id)) {
    look_timers_.erase({look.mapped().at, id});
    line_.Remove(look.mapped().ns, id);
  }
}

Lane::Entry* Waitlist::Find(ClassId id) {
  const auto filed = filed_.find(id);
  return filed != filed_.end() ? &filed->second.in->second.lane.At(filed->second.key) : nullptr;
}

Lane* Waitlist::LaneOf(const std::string& ns) {
  const auto in = waiting_.find(ns);
  return in != waiting_.end() && !in->second.lane.empty() ? &in->second.lane : nullptr;
}

bool Waitlist::MayLook(const std::string& ns, ClassId id, Right right) {
  const Time now = cluster_.now();
  const auto look = looks_.find(id);
  const auto in = waiting_.find(ns);
  const bool rests = look != looks_.end() && look->second.after > now;
  if (called_.contains(id) ||
      (!rests && (in == waiting_.end() || in->second.ration.next() <= now))) {
    return true;
  }
  Look& deferred = LookOf(ns, id, right);
  deferred.rest = std::max(deferred.rest, last_rest_);
  line_.Add(ns, id);
  return false;
}

void Waitlist::NoteVainLook(const std::string& ns, ClassId id, Right right, const VainLook& vain) {
  const Time now = cluster_.now();
  const Duration rest = Ration::RestAfter(vain.steps);
  Look& look = LookOf(ns, id, right);
  if (vain.rationed && !called_.contains(id)) waiting_[ns].ration.Spend(now, rest);
  // The line waits for no look longer than a burst. The class itself sits out the remainder.
  last_rest_ = look.rest = std::min(look.rest + rest, kSpareBurst);
  look.after = now + rest - kSpareBurst;
  if (vain.at < look.at) SetTimer(id, look, std::max(vain.at, now + Duration(1)));
  has_heard_ ? line_.Add(ns, id) : void(content_.insert(id));
}

void Waitlist::Watch(ClassId id, const WorkloadRequest& request) {
  Watcher watcher{request.tenant().name()};
  for (const auto& [query, count] : request.roles) {
    std::ranges::move(query.prepared->requirements().rules->Sketches(),
                      std::back_inserter(watcher.terms));
    if (query.mutability.repelled_by != 0)
      watcher.repelled.push_back(SketchOfPod(request.tenant().name(), *query.labels));
  }
  if (watcher.terms.empty() && watcher.repelled.empty()) {
    watchers_.erase(id);
  } else {
    watchers_[id] = std::move(watcher);
  }
}

void Waitlist::NoteCost(ClassId id, int64_t steps) {
  const auto watcher = watchers_.find(id);
  if (watcher != watchers_.end())
    watcher->second.rest = std::min(Ration::RestAfter(steps), kSpareBurst);
}

void Waitlist::Hear(const Sightings& sightings) {
  const auto any_match = [](const std::vector<Sketch>& terms, const std::vector<Sketch>& pods) {
    return std::ranges::find_first_of(terms, pods, MayMatch) != terms.end();
  };
  for (const auto& [id, watcher] : watchers_) {
    if (!any_match(watcher.terms, sightings.pods) && !any_match(sightings.terms, watcher.repelled))
      continue;
    Look& look = looks_.try_emplace(id, Look{watcher.ns}).first->second;
    look.rest = std::max(look.rest, watcher.rest);
    line_.Add(watcher.ns, id);
  }
}

void Waitlist::Hear(const ClusterChanges& changes) {
  if (!changes.sightings.empty()) Hear(changes.sightings);
  if (!changes.gained.empty()) {
    std::vector<NodeId> all;
    std::ranges::set_union(gains_, changes.gained, std::back_inserter(all));
    gains_ = std::move(all);
  }
  loosened_.insert(changes.loosened.begin(), changes.loosened.end());
  revivals_ += changes.loosened.size();
  if (!changes.gained.empty() || !changes.loosened.empty() || changes.victims || changes.nodes) {
    has_heard_ = true;
    for (const ClassId id : std::exchange(content_, {})) line_.Add(looks_.at(id).ns, id);
  }
  if (!changes.nodes) return;

  std::vector<Supply> supplies;
  for (const auto& [supply, kinds] : cluster_.graph().supplies()) supplies.push_back(supply);
  if (std::exchange(supplies_, supplies) != supplies) {
    for (const auto& [id, filing] : std::exchange(filed_, {})) active_.insert(id);
    behind_others_.clear();
    for (auto& [ns, its] : waiting_) its.lane.Clear();
  }
  // Which racks there are, and which of them a group is tied to, can change with any node.
  for (auto& [ns, its] : waiting_) {
    if (its.lane.BarGroups()) loosened_.insert(ns);
  }
}

// If the first of them may not go either, none may. If it starts, it departs in its turn.
void Waitlist::NoteDeparture() {
  if (!behind_others_.empty()) Activate(ClassId(behind_others_.begin()->second));
}

void Waitlist::AwaitCredits(const std::string& ns, Time when) {
  const auto in = waiting_.find(ns);
  if (in == waiting_.end() || when >= in->second.affordable_at) return;
  when = std::max(when, cluster_.now() + Duration(1));
  credit_timers_.erase({std::exchange(in->second.affordable_at, when), ns});
  credit_timers_.emplace(when, ns);
}

Time Waitlist::next_retry() const {
  return std::min({look_timers_.empty() ? kNever : look_timers_.begin()->first,
                   credit_timers_.empty() ? kNever : credit_timers_.begin()->first,
                   line_.size() == 0 ? kNever : line_ration_.next()});
}

Waitlist::Due Waitlist::TakeDue() {
  const Time now = cluster_.now();
  while (!credit_timers_.empty() && credit_timers_.begin()->first <= now) {
    const std::string ns = credit_timers_.extract(credit_timers_.begin()).value().second;
    waiting_.at(ns).affordable_at = kNever;
    loosened_.insert(ns);
  }
  CallTheLine();
  has_heard_ = false;
  woken_.clear();
  Due due{.active = {active_.begin(), active_.end()}, .gains = std::exchange(gains_, {})};
  const auto loosened = std::exchange(loosened_, {});
  if (due.gains.empty()) due.namespaces.assign(loosened.begin(), loosened.end());
  for (auto in = waiting_.begin(); !due.gains.empty() && in != waiting_.end();) {
    auto& [ns, its] = *in;
    if (!its.lane.empty()) due.namespaces.push_back(ns);
    const bool unused = its.lane.empty() && its.ration.next() + kSpareBurst <= now;
    if (unused) credit_timers_.erase({its.affordable_at, ns});
    in = unused ? waiting_.erase(in) : std::next(in);
  }
  if (!due.namespaces.empty()) ++round_;
  return due;
}

void Waitlist::PutBack(const Due& due) {
  Hear(ClusterChanges{.gained = due.gains,
                      .loosened = {due.namespaces.begin(), due.namespaces.end()}});
}

std::optional<Lane::Entry> Waitlist::Unfile(ClassId id) {
  const auto filed = filed_.extract(id);
  if (!filed) return std::nullopt;
  auto& [in, key] = filed.mapped();
  behind_others_.erase(key);
  return in->second.lane.Take(key);
}

Waitlist::Look& Waitlist::LookOf(const std::string& ns, ClassId id, Right right) {
  Lane::Entry* const entry = Find(id);
  if (entry != nullptr && !std::exchange(entry->has_looked[right], true))
    LaneOf(ns)->NoteChange(*entry);
  Look& look = looks_.try_emplace(id, Look{ns}).first->second;
  look.by[right] = true;
  return look;
}

void Waitlist::SetTimer(ClassId id, Look& look, Time at) {
  look_timers_.erase({std::exchange(look.at, at), id});
  if (at != kNever) look_timers_.emplace(at, id);
}

// Each pays in advance what its last look has cost, so that those of one pass go in order.
void Waitlist::CallTheLine() {
  const Time now = cluster_.now();
  while (!look_timers_.empty() && look_timers_.begin()->first <= now) {
    const ClassId id = look_timers_.begin()->second;
    SetTimer(id, looks_.at(id), kNever);
    line_.Add(looks_.at(id).ns, id);
  }
  while (line_.size() > 0 && line_ration_.next() <= now) {
    const ClassId id = line_.Take();
    Look& look = looks_.at(id);
    content_.erase(id);
    SetTimer(id, look, look.after > now ? look.after : kNever);
    if (look.after > now) continue;
    line_ration_.Spend(now, std::exchange(look.rest, {}));
    look.by = {};
    called_.insert(id);
    Activate(id);
  }
}

}  // namespace orslot
