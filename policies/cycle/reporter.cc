#include "policies/cycle/reporter.h"

#include <fmt/format.h>

#include <algorithm>

#include "model/text/error.h"
#include "policies/assign/explain/explanation.h"

namespace orslot {
namespace {

bool IsNear(const ExpectedStart& a, const ExpectedStart& b) {
  return a.guess == b.guess && std::max(a.at, b.at) - kForecastSlack <= std::min(a.at, b.at);
}

std::string MessageOf(const QueuedPod& pod, const Explanation& answer) {
  if (pod.is<state::Blocked>()) return answer.message;
  return answer.message + StartNote(pod.reported().start.value_or(ExpectedStart()));
}

Explanation OfIncomplete(const Workload& group) {
  const ObjectRef& source = group.first().pending().source->object;
  const std::string named = fmt::format("{} {}", source.kind, Quote(source.name));
  if (group.awaits_declaration()) {
    return {WaitReason::kGroup,
            "The group's size is that of " + named + ", which has not been seen",
            "that object exists"};
  }
  if (group.circumstances().evicting) {
    return {WaitReason::kGroup, "Its group is being evicted, to wait again as a whole",
            "the rest of its group waits too"};
  }
  if (group.tally().clearing > 0) {
    return {WaitReason::kGroup, "Room is being cleared for other members of its group",
            "the evicted pods have gone"};
  }
  if (group.closed()) {
    return {
        WaitReason::kGroup,
        fmt::format("The group's size is {}: it waits for {} to suit that", group.size(), named),
        "its owner has that size"};
  }
  const int wanted = group.tally().placeholders > 0 ? group.tally().placeholders : group.missing();
  return {WaitReason::kGroup,
          fmt::format("The group starts with {} pods, and waits for {} more", group.size(),
                      wanted - std::ssize(group.queued())),
          "the rest of its group exists, and nothing holds them"};
}

Explanation OfBlocked(const QueuedPod& pod) {
  if (pod.marks().held) {
    return {WaitReason::kHeld, "It has been put on hold", "it is released with `orslot release`"};
  }
  const Observation& observed = pod.observed();
  if (!observed.problem.empty())
    return {WaitReason::kBlocked, observed.problem, "its request is mended"};
  if (!observed.missing_claim.empty())
    return {WaitReason::kBlocked, observed.missing_claim, "its claim can be used"};
  if (!pod.attempts().forerunner.empty()) {
    return {WaitReason::kBlocked, "The evicted pod that it replaces may still be saving its work",
            "that pod has stopped"};
  }
  return {WaitReason::kBlocked, "Another controller's scheduling gate holds it",
          "that controller removes its gate"};
}

// For one that room is held for.
Explanation OfAssigned(const QueuedPod& pod) {
  if (pod.is<state::Clearing>()) {
    return {WaitReason::kCapacity, "Room is held; it waits for the pods that have it now to end",
            "the evicted pods have gone"};
  }
  return {
      WaitReason::kGroup,
      fmt::format("Room is held; it waits for the rest of its group of {}", pod.workload().size()),
      "the rest of its group exists"};
}

}  // namespace

Reporter::Reporter(Core& core) : CorePart(core), pace_(kBetweenRewrites, kRewritesAtOnce) {}

Task<Time> Reporter::Review() {
  if (!config_.explain_waits) {
    queue_.TakeUntold();
    co_return kNever;
  }
  const Classes& classes = queue_.classes();
  if (memos_.size() > 2 * classes.in_order().size()) {
    std::erase_if(memos_, [&](const auto& memo) { return classes.Find(memo.first) == nullptr; });
    unexplained_.RemoveIf([&](ClassId id) { return classes.Find(id) == nullptr; });
  }
  CollectUntold();
  const std::vector<ClassId> window = NextWindow();
  Time next = co_await RefreshStale(window);
  const bool sees_all = window.size() < kClassesPerReview;
  if (next != kNever && !sees_all) unseen_ = classes.in_order().size();
  if (unseen_ > 0) next = clock_.now();

  CollectUntold();
  for (const ClassId id : std::exchange(untold_, {})) {
    const EquivalenceClass* queued = classes.Find(id);
    if (queued == nullptr || TellClass(*queued, memos_[id]) == kNever) continue;
    untold_.insert(id);
    next = clock_.now();
  }
  TellTeams();
  co_return std::min(next, TellStragglers());
}

std::vector<ClassId> Reporter::NextWindow() {
  const auto& classes = queue_.classes().in_order();
  const uint64_t round = queue_.waitlist().round() + queue_.version();
  if (std::exchange(seen_round_, round) != round) unseen_ = classes.size();
  std::vector<ClassId> window;
  auto next = looked_until_ ? classes.upper_bound(*looked_until_) : classes.begin();
  for (; window.size() < std::min(classes.size(), kClassesPerReview); ++next) {
    if (next == classes.end()) next = classes.begin();
    looked_until_ = next->first;
    window.push_back(next->second->id);
  }
  unseen_ = window.size() == classes.size() ? 0 : unseen_ - std::min(unseen_, window.size());
  return window;
}

// First the classes that have no answer, namespace by namespace. Returns when more will be due.
Task<Time> Reporter::RefreshStale(const std::vector<ClassId>& window) {
  const Classes& classes = queue_.classes();
  Time next = kNever;
  std::vector<std::pair<Time, ClassId>> stale;
  for (const ClassId id : window) {
    const Memo& memo = memos_[id];
    if (memo.as_of == VersionOf(*classes.Find(id))) continue;
    if (memo.explain_after > clock_.now()) next = std::min(next, memo.explain_after);
    if (memo.explain_after <= clock_.now()) stale.emplace_back(memo.explain_after, id);
  }
  std::sort(stale.rbegin(), stale.rend());

  for (size_t work = 0; unexplained_.size() > 0 || !stale.empty();) {
    if (work >= kNodesPerReview) co_return clock_.now();
    const bool is_new = unexplained_.size() > 0;
    const ClassId id = is_new ? unexplained_.Take() : stale.back().second;
    if (!is_new) stale.pop_back();
    const EquivalenceClass* queued = classes.Find(id);
    if (queued == nullptr || memos_[id].explain_after > clock_.now()) continue;
    work += queued->work(cluster_.graph());
    co_await Refresh(id);
  }
  co_return next;
}

void Reporter::Run() {
  if (outdated_.size() > 2 * queue_.pods().size()) {
    outdated_.RemoveIf([&](PodSerial serial) { return queue_.Find(serial) == nullptr; });
  }
  while (next_run() <= clock_.now()) {
    QueuedPod* const pod = queue_.Find(outdated_.Take());
    const Answer answer = pod != nullptr ? AnswerFor(*pod) : nullptr;
    if (!answer || MessageOf(*pod, *answer) == pod->reported().message) continue;
    Write(*pod, *answer);
    pace_.Spend(clock_.now());
  }
}

void Reporter::Expect(const QueuedPod& pod, ExpectedStart start) {
  const Workload& workload = pod.workload();
  // Members that come later must not be told another time than the first were.
  const std::optional<ExpectedStart>& said = (*workload.members().begin())->reported().start;
  if (said && IsNear(*said, start)) start = *said;
  for (QueuedPod* member : workload.members()) {
    if (member->reported().start == start) continue;
    queue_.Tell(*member, [&](ReportedStatus& reported) { reported.start = start; });
    ++version_;
    if (member->reported().reason) Tell(*member);
  }
}

Reporter::Answer Reporter::AnswerFor(const QueuedPod& pod) const {
  if (pod.is<state::Blocked>()) return std::make_shared<Explanation>(OfBlocked(pod));
  if (pod.is<state::Clearing, state::Assigned>())
    return std::make_shared<Explanation>(OfAssigned(pod));
  if (!pod.is<state::Queued>()) return nullptr;
  const auto memo = memos_.find(queue_.classes().Of(pod.workload())->id);
  return memo != memos_.end() ? memo->second.answer : nullptr;
}

std::string Reporter::WhyItWaits(const QueuedPod& pod) {
  if (pod.leaving()) return "the pod is being replaced, or has waited too long";
  if (pod.is<state::Blocked>()) return OfBlocked(pod).message;
  if (pod.is<state::Clearing>()) return "the pods that it preempts have not all gone";
  if (!pod.is<state::Queued>()) return "it waits for its group, or for its turn";
  if (!AnswerFor(pod) &&
      !Refresh(queue_.classes().Of(pod.workload())->id).FinishWithin(StepBudget::OfVerb(clock_))) {
    return "it waits for room, and its condition will say why";
  }
  return MessageOf(pod, *AnswerFor(pod));
}

void Reporter::CollectUntold() {
  for (const PodSerial serial : queue_.TakeUntold()) {
    const QueuedPod& pod = *queue_.Find(serial);
    if (!pod.is<state::Queued>()) {
      stragglers_.insert(serial);
      continue;
    }
    const ClassId id = queue_.classes().Of(pod.workload())->id;
    Memo& memo = memos_[id];
    memo.untold_from = std::min(memo.untold_from.value_or(pod.key()), pod.key());
    if (memo.answer) {
      untold_.insert(id);
    } else {
      unexplained_.Add(pod.ref().ns, id);
    }
  }
}

// Each team hears of its oldest class that has an obstruction.
void Reporter::TellTeams() {
  std::map<std::string, std::string> by_team;
  std::erase_if(obstructed_, [&](const auto& entry) {
    const auto& [id, team] = entry;
    const bool holds =
        queue_.classes().Find(id) != nullptr && !memos_.at(id).answer->obstruction.empty();
    std::string& words = by_team[team];
    if (holds && words.empty()) words = memos_.at(id).answer->obstruction;
    return !holds;
  });
  for (const auto& [team, words] : by_team) cluster_.SetObstruction(team, words);
}

Reporter::Version Reporter::VersionOf(const EquivalenceClass& queued) const {
  return {queued.revision, queue_.waitlist().round()};
}

Task<> Reporter::Refresh(ClassId id) {
  const EquivalenceClass* queued = queue_.classes().Find(id);
  const Version as_of = VersionOf(*queued);
  Explanation explanation;
  if (queued->head().complete()) {
    Lineup lineup = LineupOf(queued->head());
    explanation = co_await Explain(cluster_, std::move(lineup.request));
    queued = queue_.classes().Find(id);
    if (queued == nullptr) co_return Done();
  } else {
    explanation = OfIncomplete(queued->head());
  }

  Memo& memo = memos_[id];
  memo.as_of = as_of;
  memo.explain_after = clock_.now() + RestInReview(cluster_.graph().ids().size());
  const Team& team = queued->head().first().prepared().tenant().team();
  if (!explanation.obstruction.empty() && team.allocation() != nullptr) {
    const std::string before = std::exchange(obstructed_[id], team.name());
    if (before != team.name())
      cluster_.SetObstruction(before, "");  // Its namespace may have moved.
  }
  if (!memo.answer || *memo.answer != explanation) {
    memo.answer = std::make_shared<Explanation>(std::move(explanation));
    memo.untold_from = queued->head_key();
    untold_.insert(id);
    memo.explain_after += 20ms * static_cast<int64_t>(queued->pods());
    ++version_;
  }
  co_return Done();
}

Time Reporter::TellClass(const EquivalenceClass& queued, Memo& memo) {
  if (!memo.untold_from || !memo.answer) return kNever;
  size_t reported = 0;
  queued.VisitPods(*std::exchange(memo.untold_from, std::nullopt), [&](QueuedPod& pod) {
    if (++reported > kToldPerReview) memo.untold_from = pod.key();
    if (!memo.untold_from) Tell(pod);
    return !memo.untold_from;
  });
  return memo.untold_from ? clock_.now() : kNever;
}

Time Reporter::TellStragglers() {
  Time next = kNever;
  size_t reported = 0;
  std::erase_if(stragglers_, [&](PodSerial serial) {
    QueuedPod* const pod = queue_.Find(serial);
    if (pod == nullptr) return true;
    const bool gathers = pod->is<state::Clearing, state::Assigned>();
    const Time due = std::max(FirstWordAt(*pod),
                              gathers ? pod->workload().last_arrival() + kGroupPatience : Time());
    if (due > clock_.now() || ++reported > kToldPerReview) {
      next = std::min(next, due);
      return false;
    }
    Tell(*pod);
    return true;
  });
  return next;
}

Time Reporter::FirstWordAt(const QueuedPod& pod) const {
  const ReportedStatus& reported = pod.reported();
  if (reported.start || !reported.message.empty() || pod.is<state::Blocked>()) return {};
  return pod.attempts().idle_since() + config_.forecast_patience;
}

void Reporter::Tell(QueuedPod& pod) {
  const Answer answer = AnswerFor(pod);
  if (!answer) return;
  queue_.Tell(pod, [&](ReportedStatus& reported) { reported.reason = answer->reason; });
  if (FirstWordAt(pod) > clock_.now()) {
    stragglers_.insert(pod.serial());
  } else if (pod.reported().message.empty()) {
    Write(pod, *answer);
  } else if (pod.reported().message != MessageOf(pod, *answer)) {
    outdated_.Add(pod.ref().ns, pod.serial());
  } else {  // An earlier leader may have written it.
    queue_.Tell(pod, [&](ReportedStatus& reported) { reported.written_reason = answer->reason; });
  }
}

void Reporter::Write(QueuedPod& pod, const Explanation& answer) {
  queue_.Tell(pod, [&](ReportedStatus& reported) {
    const bool new_reason = std::exchange(reported.written_reason, answer.reason) != answer.reason;
    if (reported.message.empty()) reported.since = clock_.now();
    reported.reason = answer.reason;
    reported.message = MessageOf(pod, answer);
    outbox_.Emit(action::Report{pod.ref(), answer.reason, reported.message, reported.since,
                                pod.attempts().unblocked, new_reason});
  });
}

}  // namespace orslot
