#include "policies/lifecycle/timeouts.h"

#include <fmt/format.h>

#include <algorithm>

#include "policies/answers.h"

namespace orslot {
namespace {

constexpr std::string_view kNoShow = "the pod did not appear";
constexpr std::string_view kNotBound = "kube-scheduler did not bind the pod in time";

// A group's deadlines move on while its members keep passing filter, so size alone never stops it.
Time DeadlineByProgress(const QueuedPod& pod, const SchedulerConfig& config) {
  const Workload& workload = pod.workload();
  return workload.has_peers() ? workload.last_progress() + config.ticket_timeout : Time();
}

// For the members that are still to be created. One that trickles in must not hold room for good.
Time HeldUntil(const Workload& group, const SchedulerConfig& config) {
  return std::min(
      group.last_arrival() + config.group_timeout,
      group.ticketed_since() + 2 * config.group_timeout + group.size() * kHeldPerMember);
}

// Whether its controller has made another pod for the same place meanwhile.
bool HasStandIn(const QueuedPod& successor) {
  return successor.siblings() != nullptr &&
         std::ranges::any_of(successor.siblings()->pods, [&](const QueuedPod* sibling) {
           return sibling != &successor && sibling->is<state::Admitted, state::Queued>() &&
                  sibling->ticket() == nullptr &&
                  sibling->pending().owner.place == successor.pending().owner.place;
         });
}

}  // namespace

void Timeouts::Handle(QueuedPod& pod) {
  if (pod.observed().expires <= clock_.now()) {
    tickets_.Remove(pod, kNoShow);
  } else if (const auto* expected = pod.as<state::Expected>()) {
    OfExpected(pod, expected->vacancy);
  } else if (const auto* admitted = pod.as<state::Admitted>()) {
    OfAdmitted(pod, admitted->filled);
  } else if (const auto* offered = pod.as<state::Offered>()) {
    OfOffered(pod, offered->progress);
  } else if (pod.is<state::Queued>()) {
    OfQueued(pod);
  } else if (pod.is<state::Assigned>()) {
    OfAssigned(pod);
  } else if (pod.is<state::Backoff>()) {
    queue_.Move(pod, state::Queued{});
  } else if (const Time later = DeadlineByProgress(pod, config_); later <= clock_.now()) {
    tickets_.BackOff(pod, kNotBound);
  } else if (const auto* permitted = pod.as<state::Permitted>()) {
    queue_.Move(pod, state::Permitted{later, permitted->at});
  } else {
    queue_.Move(pod, state::Ungating{pod.as<state::Ungating>()->action, later});
  }
}

void Timeouts::OfExpected(QueuedPod& pod, Vacancy vacancy) {
  if (vacancy.kind == Vacancy::For::kLost) {
    const std::optional<Workload::Kept>& kept = pod.workload().circumstances().kept;
    if (kept && (vacancy.deadline = kept->until) > clock_.now()) {
      queue_.Move(pod, state::Expected{std::move(vacancy)});
      return;
    }
  } else if (pod.ticket() != nullptr) {
    // A controller that makes many pods makes them slowly: wait while they keep coming.
    const bool of_owner = vacancy.kind == Vacancy::For::kSuccessor && pod.siblings() != nullptr;
    vacancy.deadline = of_owner ? pod.siblings()->last_arrival + kSuccessorTimeout
                                : HeldUntil(pod.workload(), config_);
    if (vacancy.deadline > clock_.now()) {
      queue_.Move(pod, state::Expected{std::move(vacancy)});
      return;
    }
    if (of_owner) replacement_.Pause(pod);
    // It would choose the same at once, and so hold the room for good.
    if (pod.is_placeholder() && pod.workload().circumstances().choice) {
      return coscheduler_.BackOff(pod.workload(), "its owner did not make its pods");
    }
  }
  tickets_.Remove(pod, kNoShow);
}

// A creation that fails is tried again, and must then find its place as it was.
void Timeouts::OfAdmitted(QueuedPod& pod, std::optional<Vacancy> filled) {
  const bool open_again =
      filled && filled->deadline > clock_.now() &&
      (filled->kind == Vacancy::For::kMember ? pod.ticket() != nullptr : !HasStandIn(pod));
  if (open_again) {
    queue_.Move(pod, state::Expected{std::move(*filled)});
  } else {
    tickets_.Remove(pod, kNoShow);
  }
}

void Timeouts::OfQueued(QueuedPod& pod) {
  rejections_.Forgive(pod);  // This also takes in an `after` or a pause that has ended.
  if (pod.WaitDeadline(config_) > clock_.now()) return;

  const Duration waited = clock_.now() - pod.attempts().waits_since();
  std::string message =
      fmt::format("Waited {} without starting",
                  FormatDuration(std::chrono::floor<std::chrono::seconds>(waited)));
  if (!pod.reported().message.empty()) message += ". " + pod.reported().message;
  outbox_.Emit(action::Notice{"Pod", pod.ref(), true, "WaitTimeout", message});
  if (pod.pending().owner.kind == Owner::Kind::kReplicated) {
    // Failing it would only have it made again.
    queue_.Learn(pod, [](Attempts& attempts) { attempts.timed_out = true; });
    return;
  }
  const ActionId id = outbox_.NextId();
  queue_.Move(pod, state::Failing{id});
  outbox_.Emit(action::Fail{id, pod.ref(), std::move(message)});
}

void Timeouts::OfAssigned(QueuedPod& pod) {
  const Tally& tally = pod.workload().tally();
  // Each of these has a deadline of its own.
  if (tally.promised + tally.untried > 0 || pod.workload().circumstances().kept) {
    queue_.Move(pod, state::Assigned{clock_.now() + config_.ticket_timeout});
  } else {
    tickets_.BackOff(pod, "the rest of its group did not follow");
  }
}

// It may have an affinity to members that have passed since it was refused, or are still to.
bool Timeouts::AwaitsOthers(QueuedPod& pod, state::Offered::Progress progress) {
  const Workload& group = pod.workload();
  const Time now = clock_.now();
  if (!group.has_peers() || !IsRefusedForAffinity(pod.pending())) return false;
  if (group.last_progress() > progress.retried) {
    outbox_.Emit(action::Wake{pod.ref()});
    progress.retried = now;
  }
  if (group.tally().untried == 0 && progress.retried + kLongestAffinityTry <= now) return false;
  progress.refused_at = now + kBetweenAffinityRetries;
  queue_.Move(pod, state::Offered{progress});
  return true;
}

// kube-scheduler counts another pod's share of a device twice while it writes that pod's claim. It
// looks again at a pod that it has refused for devices only when some claim is deallocated.
bool Timeouts::AsksAgainForDevices(QueuedPod& pod, state::Offered::Progress progress) {
  if (!IsRefusedForDevices(pod.pending()) || progress.retried != Time()) return false;
  if (asked_for_devices_ + kRejectionGrace <= clock_.now()) {  // Once serves all such pods.
    asked_for_devices_ = clock_.now();
    outbox_.Emit(action::Guard{});
  }
  progress.retried = clock_.now();
  progress.refused_at = clock_.now() + kSilentRefusal;
  queue_.Move(pod, state::Offered{progress});
  return true;
}

void Timeouts::OfOffered(QueuedPod& pod, state::Offered::Progress progress) {
  if (progress.refused_at <= clock_.now()) {
    if (!AwaitsOthers(pod, progress) && !AsksAgainForDevices(pod, progress))
      rejections_.Conclude(pod);
  } else if (progress.deadline <= clock_.now()) {
    progress.deadline = DeadlineByProgress(pod, config_);
    if (progress.deadline <= clock_.now()) return tickets_.BackOff(pod, kNotBound);
    queue_.Move(pod, state::Offered{progress});
  } else {
    const std::string& node = pod.ticket()->node_name();
    outbox_.Emit(action::Nominate{pod.ref(), node});
    queue_.Learn(pod, [&](Attempts& attempts) { attempts.nominated = node; });
    progress.nominate_at = kNever;
    queue_.Move(pod, state::Offered{progress});
  }
}

}  // namespace orslot
