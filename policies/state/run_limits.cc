#include "policies/state/run_limits.h"

#include <fmt/format.h>

#include <algorithm>

#include "policies/task.h"

namespace orslot {
namespace {

std::string_view Whose(const Booking& booking) {
  return booking.gang != nullptr ? "its group's" : "its";
}

void NoteStart(const Booking& member, Time start) {
  if (member.gang != nullptr) member.gang->last_start = std::max(member.gang->last_start, start);
}

}  // namespace

void RunLimits::Set(const Booking& booking, const Pod& pod) {
  auto known = entries_.find(booking.uid);
  if (known == entries_.end()) {
    if (!pod.grant || !pod.grant->limit) {
      if (booking.disruption.started) NoteStart(booking, booking.since);
      return;
    }
    known =
        entries_
            .emplace(booking.uid,
                     Entry{&booking, pod.grant->limit, {}, pod.grant->limit_from, pod.grant->at})
            .first;
  }
  Entry& entry = known->second;
  const Time now = cluster_.now();
  const bool starts = pod.started && entry.start == kNever;
  if (starts) {
    // The kubelet's times are cut to whole seconds, and the epoch stands for one that is lost.
    entry.start =
        *pod.started == Time() ? now : std::min(std::max(*pod.started + 1s, pod.grant->at), now);
  }
  if (starts && !entry.from) NoteStart(booking, entry.start);
  if (pod.deadline == action::EndRun::kDeadline || pod.deleting) {
    entry.ending = true;
    return SetDue(entry, kNever);
  }
  const bool is_extended = std::exchange(entry.extension, pod.extension) != pod.extension;
  if (entry.ending || (!starts && !is_extended && (entry.due != kNever || !entry.limit))) return;
  if (!entry.limit) return SetDue(entry, now);
  // No sooner, whatever the rest of its group does.
  const Time start = entry.from.value_or(entry.start);
  if (start != kNever) SetDue(entry, start + *entry.limit - kLimitWarning);
}

bool RunLimits::Remove(std::string_view uid) {
  const auto entry = entries_.find(uid);
  if (entry == entries_.end()) return false;
  SetDue(entry->second, kNever);
  return entries_.extract(entry).mapped().is_up;
}

void RunLimits::Recall(const Pod& ended) {
  // The start that a later member was granted includes extensions, which its group has too.
  if (!ended.member || !ended.grant || ended.grant->limit_from || ended.started <= Time()) return;
  ended_.emplace(ended.member->spec.key,
                 EndedMember{*ended.started + 1s, ended.finished.value_or(cluster_.now())});
}

// A member whose pod has been deleted leaves no start behind, so it gets the latest that counts.
void RunLimits::Restore() {
  std::set<const Gang*> restored;
  for (const auto& [uid, entry] : entries_) {
    const Gang* const gang = entry.booking->gang;
    if (gang == nullptr || !restored.insert(gang).second) continue;
    int unknown = entry.booking->disruption.workers - static_cast<int>(gang->members.size());
    for (auto [each, end] = ended_.equal_range(gang->key); each != end; ++each) {
      NoteStart(*entry.booking, std::min(each->second.start, cluster_.now()));
      if (each->second.end + 1s >= entry.bound_at) --unknown;  // Not of an earlier run.
    }
    const auto has_joined = [&](const Booking* member) {
      const auto known = entries_.find(member->uid);
      return known != entries_.end() && known->second.from;
    };
    if (unknown > 0 && std::ranges::none_of(gang->members, has_joined)) {
      NoteStart(*entry.booking,
                std::min(entry.bound_at + cluster_.config().start_grace, cluster_.now()));
    }
  }
  ended_.clear();
}

bool RunLimits::IsEnding(const Booking& booking) const {
  const auto entry = entries_.find(booking.uid);
  return entry != entries_.end() && entry->second.ending;
}

// Those that start together have their tickets before any of them is bound.
std::optional<Time> RunLimits::StartToJoin(const Booking& ticket) const {
  if (entries_.empty() || ticket.gang == nullptr) return std::nullopt;
  const auto began_with_it = [&](const Booking* member) {
    const auto entry = entries_.find(member->uid);
    return !member->ticket && member->since >= ticket.since &&
           (entry == entries_.end() || !entry->second.from);
  };
  if (std::ranges::any_of(ticket.gang->members, began_with_it)) return std::nullopt;
  const Span span = SpanOf(Staying(ticket));
  return span.end() != kNever && span.end() > cluster_.now() ? std::optional(span.start)
                                                             : std::nullopt;
}

void RunLimits::Run() {
  for (const StepBudget slice(cluster_.clock()); next_run() <= cluster_.now() && !slice.spent();) {
    Entry& first = entries_.at(due_.begin()->second);
    SetDue(first, kNever);
    if (first.ending) {
      End(first);
      continue;
    }
    const std::vector<const Booking*> members = Staying(*first.booking);
    const Span span = SpanOf(members);
    // An eviction that is refused leaves it running.
    if (first.booking->leaving()) SetDue(first, cluster_.now() + kBetweenEvictionTries);
    for (const Booking* member : members)
      Handle(entries_.try_emplace(member->uid, Entry{member}).first->second, span);
  }
}

std::vector<const Booking*> RunLimits::Staying(const Booking& booking) const {
  std::vector<const Booking*> members = booking.workload();
  std::erase_if(members, [&](const Booking* it) {
    return it->ticket || !it->disruption.ours || it->leaving() || IsEnding(*it);
  });
  return members;
}

RunLimits::Span RunLimits::SpanOf(const std::vector<const Booking*>& members) const {
  if (members.empty()) return {kNever};
  const Gang* const gang = members[0]->gang;
  Span span;
  Time last_start = gang != nullptr ? gang->last_start : Time();
  Time last_due;  // By when those that have not started are taken to have.
  std::optional<Duration> extension;
  for (const Booking* member : members) {
    const auto known = entries_.find(member->uid);
    const Entry entry = known != entries_.end() ? known->second : Entry();
    span.limit = std::max(span.limit, entry.limit.value_or(Duration(0)));
    if (entry.from) {
      span.start = std::max(span.start, *entry.from + entry.extension);
      continue;
    }
    extension = std::max(extension.value_or(Duration(0)), entry.extension);
    if (entry.start != kNever || member->disruption.started) {
      last_start = std::max(last_start, entry.start != kNever ? entry.start : member->since);
    } else {
      last_due = std::max(last_due, member->since + cluster_.config().start_grace);
    }
  }
  if (extension) span.start = std::max(span.start, std::max(last_start, last_due) + *extension);
  return span.limit > Duration(0) ? span : Span{kNever};
}

void RunLimits::Handle(Entry& entry, const Span& span) {
  const Time now = cluster_.now();
  const Time end = span.end();
  cluster_.clock().CountSteps(kStepsPerCheck);
  if (end <= now) {
    entry.ending = true;
    entry.limit = span.limit;
    return SetDue(entry, now);
  }
  if (end == kNever) return SetDue(entry, kNever);
  if (end - kLimitWarning > now) return SetDue(entry, end - kLimitWarning);
  // A group's end moves a little as its last members start.
  if (entry.warned_of == kNever || entry.warned_of + kLimitWarning <= end) {
    entry.warned_of = end;
    outbox_.Emit(action::Notice{
        "Pod", entry.booking->pod(), true, "TimeLimitSoon",
        fmt::format(
            "It will be ended at {}, by {} time limit. An administrator can run `orslot extend`",
            FormatTime(std::chrono::ceil<std::chrono::seconds>(end)), Whose(*entry.booking))});
  }
  SetDue(entry, end);
}

void RunLimits::End(Entry& entry) {
  cluster_.clock().CountSteps(kStepsPerPod);
  const PodRef pod = entry.booking->pod();
  const std::string message = fmt::format("It has reached {} time limit of {}",
                                          Whose(*entry.booking), FormatDuration(*entry.limit));
  if (!std::exchange(entry.is_up, true))
    outbox_.Emit(action::Notice{"Pod", pod, true, "TimeLimit", message});
  outbox_.Emit(action::EndRun{pod, message});
  SetDue(entry, cluster_.now() + kBetweenEvictionTries);  // Until the pod shows it.
}

void RunLimits::SetDue(Entry& entry, Time due) {
  if (entry.due == due) return;
  const std::string_view uid = entry.booking->uid;
  if (entry.due != kNever) due_.erase({entry.due, uid});
  if (due != kNever) due_.emplace(due, uid);
  entry.due = due;
}

}  // namespace orslot
