#include "policies/queue/queue.h"

#include <fmt/format.h>

#include <stdexcept>

namespace orslot {
namespace {

template <typename Index, typename Key>
QueuedPod* Lookup(const Index& index, const Key& key) {
  const auto found = index.find(key);
  return found != index.end() ? found->second : nullptr;
}

template <typename Index>
void File(Index& index, typename Index::key_type key, QueuedPod& pod, bool filed) {
  if (filed) {
    index[std::move(key)] = &pod;
  } else if (Lookup(index, key) == &pod) {
    index.erase(key);
  }
}

void File(QueuedPods& set, QueuedPod& pod, bool filed) {
  if (filed) {
    set.insert(&pod);
  } else {
    set.erase(&pod);
  }
}

std::string DeclarationKeyOf(const std::string& group) {
  return group.substr(0, group.find(GroupSpec::kMark));
}

[[noreturn]] void Forbid(const QueuedPod& pod, std::string_view what) {
  throw std::logic_error(fmt::format("pod {} is {}, and cannot be {}", pod.ref().ToString(),
                                     NameOf(pod.state()), what));
}

}  // namespace

QueuedPod& Queue::Add(Observation observed, Attempts attempts, PodState state) {
  const PodSerial serial = next_serial_++;
  QueuedPod added(serial, std::move(observed), std::move(attempts), std::move(state));
  QueuedPod& pod = pods_.emplace(serial, std::move(added)).first->second;
  Mark(pod);
  SetNames(pod, true);
  SetStateNames(pod, true);
  Refile(pod);
  return pod;
}

TicketPtr Queue::Remove(QueuedPod& pod) {
  SetNames(pod, false);
  SetStateNames(pod, false);
  SetOwner(pod, "");
  SetMembership(pod, std::nullopt);
  SetTimer(pod, kNever);
  SetCounts(pod, {}, std::nullopt);
  exposed_.erase(&pod);
  with_refusals_.erase(&pod);
  awaiting_pods_.erase(&pod);

  untold_.erase(pod.serial());
  TicketPtr ticket;
  if (TicketPtr* slot = TicketSlot(pod.state_)) ticket = std::move(*slot);
  pods_.erase(pod.serial());
  return ticket;
}

TicketPtr Queue::Move(QueuedPod& pod, PodState next) {
  const bool lacks_ticket = NeedsTicket(next) && !TicketOf(next) && pod.ticket() == nullptr;
  if (!MayMove(pod.state_, next) || lacks_ticket) Forbid(pod, NameOf(next));

  TicketPtr ticket;
  if (TicketPtr* slot = TicketSlot(pod.state_)) ticket = std::move(*slot);
  if (TicketPtr* slot = TicketSlot(next); slot != nullptr && !*slot) slot->swap(ticket);
  SetStateNames(pod, false);
  pod.state_ = std::move(next);
  SetStateNames(pod, true);
  Refile(pod);
  return ticket;
}

void Queue::SetTicket(QueuedPod& pod, TicketPtr ticket) {
  TicketPtr* slot = TicketSlot(pod.state_);
  if (slot == nullptr || pod.is<state::Binding>() || (!ticket && NeedsTicket(pod.state_))) {
    Forbid(pod, "given another ticket");
  }
  *slot = std::move(ticket);
  Refile(pod);
}

void Queue::SwapTickets(QueuedPod& a, QueuedPod& b) {
  TicketSlot(a.state_)->swap(*TicketSlot(b.state_));
  Refile(a);
  Refile(b);
}

Observation Queue::Observe(QueuedPod& pod, Observation observed) {
  const Observation& known = pod.observed_;
  const bool renamed = std::tie(known.ref.uid, known.ref.name, known.named) !=
                       std::tie(observed.ref.uid, observed.ref.name, observed.named);
  if (renamed) SetNames(pod, false);
  SetStateNames(pod, false);
  std::swap(pod.observed_, observed);
  Mark(pod);
  if (renamed) SetNames(pod, true);
  SetStateNames(pod, true);
  Refile(pod);
  if (pod.is<state::Blocked>() && (pod.observed_.problem != observed.problem ||
                                   pod.observed_.missing_claim != observed.missing_claim)) {
    untold_.insert(pod.serial());
    ++version_;
  }
  return observed;
}

bool Queue::Remark(QueuedPod& pod) {
  if (!Mark(pod)) return false;
  Refile(pod);
  ++version_;
  return true;
}

void Queue::NoteArrival(QueuedPod& pod) {
  Workload& workload = *pod.filed_.workload;
  const int started = workload.started();
  workload.NoteArrival(cluster_.now());
  if (workload.started() != started) AfterChange(workload, true);
  if (pod.siblings() != nullptr) pod.filed_.siblings->last_arrival = cluster_.now();
}

void Queue::PauseReplacements(QueuedPod& pod, Duration pause) {
  Siblings& siblings = *pod.filed_.siblings;
  ++siblings.failures;
  siblings.paused_until = cluster_.now() + pause;
  for (QueuedPod* sibling : siblings.pods) Refile(*sibling);
}

void Queue::NoteStart(QueuedPod& pod) {
  if (pod.siblings() != nullptr) pod.filed_.siblings->failures = 0;
}

void Queue::SetStarted(const std::string& group, const Roster::Member& member) {
  const std::string& uid = member.ref.uid;
  const auto known = started_.find(uid);
  if (known != started_.end() && known->second->id().first != group) ForgetStarted(uid);
  Workload& workload = WorkloadWith({group, 0});
  started_[uid] = &workload;
  if (workload.EditRoster().Set(member)) AfterChange(workload, true);
}

void Queue::ForgetStarted(const std::string& uid) {
  const auto known = started_.extract(uid);
  if (!known) return;
  known.mapped()->EditRoster().Remove(uid);
  AfterChange(*known.mapped(), true);
}

void Queue::Supersede(const Workload& group, int64_t incarnation) {
  Workload& own = workloads_.at(group.id());
  if (own.EditRoster().Supersede(incarnation)) AfterChange(own, true);
}

void Queue::PresumeAbsentSucceeded() {
  for (auto& [id, workload] : workloads_) {
    if (workload.roster().strength() == 0) continue;
    workload.EditRoster().PresumeAbsentSucceeded();
    workload.NoteArrival(cluster_.now());
    AfterChange(workload, true);
  }
}

void Queue::Declare(const std::string& key, std::optional<Declaration> declared) {
  if (CircumstancesOf(key).declared == declared) return;
  declarations_.erase(key);
  if (declared) declarations_.emplace(key, *declared);
  const auto end = workloads_.lower_bound({key + char{GroupSpec::kMark + 1}, 0});
  for (auto group = workloads_.lower_bound({key, 0}); group != end; ++group) {
    if (DeclarationKeyOf(group->first.first) != key) continue;
    group->second.EditCircumstances().declared = declared;
    if (declared && declared->stages.size() == 1)
      group->second.EditRoster().LowerStrength(declared->stages[0]);
    AfterChange(group->second, true);
  }
}

QueuedPod* Queue::Find(PodSerial serial) {
  const auto found = pods_.find(serial);
  return found != pods_.end() ? &found->second : nullptr;
}

QueuedPod* Queue::FindPod(const std::string& uid) const { return Lookup(by_uid_, uid); }

QueuedPod* Queue::FindAdmission(const std::string& id) const { return Lookup(by_admission_, id); }

QueuedPod* Queue::FindNamed(const std::string& ns, const std::string& name) const {
  const auto after = by_name_.lower_bound({ns, name, next_serial_});
  if (after == by_name_.begin()) return nullptr;
  QueuedPod* const pod = std::prev(after)->second;
  return pod->ref().ns == ns && pod->ref().name == name ? pod : nullptr;
}

QueuedPod* Queue::FindVacancy(const std::string& key, bool filled) const {
  const auto found = by_vacancy_.lower_bound({key, filled, 0});
  if (found == by_vacancy_.end()) return nullptr;
  return get<0>(found->first) == key && get<1>(found->first) == filled ? found->second : nullptr;
}

const Workload* Queue::FindGroup(const std::string& key) const {
  const auto found = workloads_.find({key, 0});
  return found != workloads_.end() ? &found->second : nullptr;
}

const Workload* Queue::WorkloadAfter(const Workload::Id& id) const {
  const auto next = workloads_.upper_bound(id);
  return next != workloads_.end() ? &next->second : nullptr;
}

Workload::Circumstances Queue::CircumstancesOf(const std::string& key) const {
  const auto found = key.empty() ? declarations_.end() : declarations_.find(DeclarationKeyOf(key));
  return {found != declarations_.end() ? std::optional(found->second) : std::nullopt};
}

QueuedPod* Queue::NextDue() {
  return next_timer() <= cluster_.now() ? timers_.begin()->second : nullptr;
}

const Workload* Queue::TakeChanged() {
  return changed_.empty() ? nullptr : &workloads_.at(changed_.extract(changed_.begin()).value());
}

// Returns whether anything has changed.
bool Queue::Mark(QueuedPod& pod) {
  const std::pair before(pod.marks_, pod.category_);
  pod.marks_ = directives_.MarksOf(pod.ref().ns, pod.pending());
  pod.category_ = Category::Of(pod.prepared().tenant(), pod.pending());
  return before != std::pair(pod.marks_, pod.category_);
}

void Queue::SetNames(QueuedPod& pod, bool filed) {
  const PodRef& ref = pod.ref();
  if (pod.exists()) File(by_uid_, ref.uid, pod, filed);
  if (pod.observed_.named) File(by_name_, {ref.ns, ref.name, pod.serial()}, pod, filed);
}

void Queue::SetStateNames(QueuedPod& pod, bool filed) {
  if (const auto* expected = pod.as<state::Expected>()) {
    File(by_vacancy_, {expected->vacancy.key, false, pod.serial()}, pod, filed);
  } else if (const auto* admitted = pod.as<state::Admitted>()) {
    if (admitted->filled)
      File(by_vacancy_, {admitted->filled->key, true, pod.serial()}, pod, filed);
  } else {
    return;
  }
  const std::optional<AdmissionRecord>& record = pod.pending().record;
  if (record && !record->id.empty()) File(by_admission_, record->id, pod, filed);
}

void Queue::Refile(QueuedPod& pod) {
  SetOwner(pod, pod.pending().owner.uid);
  SetMembership(pod, pod.MembershipAt(cluster_.now()));
  SetTimer(pod, pod.NextTimer(cluster_.config(), cluster_.now()));
  SetCounts(pod, pod.QuotaUsage(), pod.WaitsFor());
  File(exposed_, pod, pod.IsExposed());
  File(with_refusals_, pod, pod.has_refusals());
  File(awaiting_pods_, pod, pod.attempts().awaits_retry() && pod.is_doubtful());

  if (TicketPtr* slot = TicketSlot(pod.state_); slot != nullptr && *slot) {
    (*slot)->SetHolder(pod.serial(), pod.key(), pod.pending().group.key);
    (*slot)->SetLabels(pod.pending().labels);
  }
}

void Queue::SetOwner(QueuedPod& pod, const std::string& owner) {
  Siblings*& siblings = pod.filed_.siblings;
  if (siblings != nullptr ? siblings->owner == owner : owner.empty()) return;
  if (siblings != nullptr) {
    siblings->pods.erase(&pod);
    if (siblings->pods.empty()) owners_.erase(owners_.find(siblings->owner));
  }
  siblings = owner.empty() ? nullptr : &owners_.try_emplace(owner, Siblings{owner}).first->second;
  if (siblings != nullptr) siblings->pods.insert(&pod);
}

// Without one, the pod leaves its workload.
void Queue::SetMembership(QueuedPod& pod, const std::optional<Membership>& membership) {
  Workload* const left = pod.filed_.workload;
  if (left != nullptr && membership == pod.filed_.membership) return;
  const Membership before = std::exchange(pod.filed_.membership, membership.value_or(Membership()));
  const Membership& after = pod.filed_.membership;
  tally_.Add(before.tally, -1);
  tally_.Add(after.tally, 1);
  if (before.place != after.place || before.tally.assigned != after.tally.assigned) {
    ++version_;
    if (after.place || after.tally.assigned + after.tally.clearing > 0)
      untold_.insert(pod.serial());
  }

  Workload*& joined = pod.filed_.workload = nullptr;
  if (left != nullptr) left->Leave(pod, before);
  if (membership) {
    const Workload::Id id(after.spec->key, after.spec->key.empty() ? pod.serial() : 0);
    joined = left != nullptr && left->id() == id ? left : &WorkloadWith(id);
    joined->Join(pod, after);
  }
  if (left != nullptr && left != joined) AfterChange(*left, true);
  if (joined == nullptr) return;
  AfterChange(*joined, left != joined || before.place != after.place || before.spec != after.spec ||
                           before.tally.ticketed != after.tally.ticketed ||
                           before.tally.present != after.tally.present ||
                           before.tally.placeholders != after.tally.placeholders);
}

void Queue::SetTimer(QueuedPod& pod, Time when) {
  const Time before = std::exchange(pod.filed_.timer, when);
  if (before == when) return;
  timers_.erase({before, pod.serial()});
  if (when != kNever) timers_.emplace(std::pair(when, pod.serial()), &pod);
}

void Queue::SetCounts(QueuedPod& pod, Resources usage, std::optional<WaitReason> reason) {
  QueuedPod::Filing& filed = pod.filed_;
  if (usage != filed.quota_usage) {
    cluster_.CountInQuota(*pod.prepared().shared_tenant(), filed.quota_usage, usage);
    filed.quota_usage = std::move(usage);
  }

  const std::optional<WaitReason> before = std::exchange(filed.waits_for, reason);
  if (before == reason) return;
  const std::string& ns = pod.requirements().ns;
  if (before && --waiting_[{ns, *before}] == 0) waiting_.erase({ns, *before});
  if (reason) ++waiting_[{ns, *reason}];
  const auto is_out = [](std::optional<WaitReason> it) { return it && IsOutOfTheQueue(*it); };
  if (is_out(reason)) untold_.insert(pod.serial());
  if (is_out(reason) || is_out(before)) ++version_;
}

Workload& Queue::WorkloadWith(const Workload::Id& id) {
  const auto [entry, is_new] = workloads_.try_emplace(id, id);
  if (is_new && entry->second.is_group())
    entry->second.EditCircumstances() = CircumstancesOf(id.first);
  return entry->second;
}

void Queue::AfterChange(Workload& workload, bool bears_on_plan) {
  workload.AfterChange(cluster_.now());
  if (bears_on_plan) classes_.Refile(workload);
  if (workload.is_group()) SetGathering(workload);
  if (workload.empty()) {
    changed_.erase(workload.id());
    workloads_.erase(workloads_.find(workload.id()));
  } else if (workload.tally().ticketed > 0 || workload.is_group()) {
    changed_.insert(workload.id());
  }
}

void Queue::SetGathering(const Workload& group) {
  if (group.gathering() == gathers_in_.contains(&group)) return;
  if (const auto filed = gathers_in_.extract(&group)) {
    const auto others = gathering_.find(filed.mapped());
    others->second.erase(group.id());
    if (others->second.empty()) gathering_.erase(others);
    return;
  }
  const std::string& ns = gathers_in_[&group] = (*group.members().begin())->requirements().ns;
  gathering_[ns].insert(group.id());
}

}  // namespace orslot
