#include "policies/lifecycle/tickets.h"

#include <fmt/format.h>

#include "policies/lifecycle/backoff.h"
#include "policies/state/devices/device_choices.h"

namespace orslot {

void Tickets::Assign(QueuedPod& pod, TicketPtr ticket) {
  const Time now = clock_.now();
  queue_.Move(pod, state::Assigned{now + config_.ticket_timeout, std::move(ticket)});
  const AppliedShape applied = pod.ticket()->applied();
  const bool strays = pod.is_pinned() && pod.pending().record->pinned != pod.ticket()->node_name();
  if (!pod.NeedsReplacementFor(applied) && !strays) return;
  if (pod.MutabilityAt(now).replaceable) {
    replacement_.Begin(pod, applied);
  } else {
    BackOff(pod, "the pod cannot take the shape");
  }
}

void Tickets::Expose(QueuedPod& pod, const AppliedShape& applied) {
  if (pod.NeedsReplacementFor(applied)) {
    replacement_.Begin(pod, applied);
    return;
  }
  queue_.Move(pod, state::Exposing{Ungate(pod, applied, /*ticket=*/false), applied});
}

void Tickets::Return(QueuedPod& pod, std::string_view why) {
  if (pod.is_placeholder()) {
    Remove(pod, why);
    return;
  }
  NoteReturn(pod, why);
  if (!pod.exists()) {
    queue_.SetTicket(pod, nullptr);
    return;
  }
  ClearNomination(pod);
  queue_.Move(pod, state::Queued{});
}

void Tickets::BackOff(QueuedPod& pod, std::string_view why) {
  NoteReturn(pod, why);
  ClearNomination(pod);
  queue_.Learn(pod, [](Attempts& attempts) { ++attempts.failures; });
  queue_.Move(pod, state::Backoff{clock_.now() + BackoffAfter(pod.attempts().failures)});
}

void Tickets::Remove(QueuedPod& pod, std::string_view why) {
  NoteReturn(pod, why);
  queue_.Remove(pod);
}

void Tickets::Offer(QueuedPod& pod) {
  const Time now = clock_.now();
  const Time deadline = now + config_.ticket_timeout;
  if (pod.pending().gated) {
    queue_.Move(pod,
                state::Ungating{Ungate(pod, pod.ticket()->applied(), /*ticket=*/true), deadline});
    return;
  }
  const Time refused_at = IsRefusedByKubeScheduler(pod.pending()) ? now + kSilentRefusal : kNever;
  outbox_.Emit(action::Wake{pod.ref()});
  queue_.Move(pod, state::Offered{{.deadline = deadline, .woken = now, .refused_at = refused_at}});
}

ActionId Tickets::Ungate(const QueuedPod& pod, const AppliedShape& applied, bool ticket) {
  const ActionId id = outbox_.NextId();
  outbox_.Emit(action::Ungate{id, pod.ref(), pod.requirements().source, applied, ticket,
                              ClaimFor(pod.prepared().request(), applied, cluster_.graph())});
  return id;
}

void Tickets::NoteReturn(const QueuedPod& pod, std::string_view why) {
  if (pod.ticket() == nullptr) return;
  outbox_.Note(pod.ref(), fmt::format("ticket returned: {}", why));
  if (pod.is<state::Permitted>()) outbox_.Emit(action::ResumeBinds{{pod.ref().uid}});
}

void Tickets::ClearNomination(QueuedPod& pod) {
  if (pod.attempts().nominated.empty()) return;
  outbox_.Emit(action::Nominate{pod.ref(), ""});
  queue_.Learn(pod, [](Attempts& attempts) { attempts.nominated.clear(); });
}

}  // namespace orslot
