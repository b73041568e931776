// The states of a pod that is ours and not yet bound. Each holds only what it needs.
// Queue::Move is the one way between them, and docs/architecture.md draws them.
//
//   Expected ─► Admitted ─► Queued ─► Assigned ─► Ungating ─► Offered ─► Permitted ─► Binding
//
// From any state a pod can go, or be bound by anybody. It then leaves the queue.

#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <variant>

#include "policies/actions.h"
#include "policies/state/ticket.h"

namespace orslot {

// A place that is kept for a pod that is still to be created.
struct Vacancy {
  // A successor's forerunner goes by our doing. A lost member has gone by anybody else's.
  enum class For { kSuccessor, kMember, kLost };

  For kind = For::kSuccessor;
  std::string key;  // The Owner::place, or the GroupSpec::key, of the pod that can fill it.
  Time deadline;
};

namespace state {

// There is no pod yet.

struct Expected {
  Vacancy vacancy;
  TicketPtr ticket;  // May be null.
};

// The webhook has answered, and the pod has not been seen.
struct Admitted {
  Time deadline;
  std::optional<Vacancy> filled;  // It is open again if the pod never comes.
  TicketPtr ticket;               // May be null.
};

// The pod waits, and holds nothing.

// The webhook did not see it, so it may be for a scheduler that never asks us.
struct Unclaimed {};

// By a Hold, another controller's gate, a request that cannot be read, a claim, or its forerunner.
struct Blocked {};

// The one state in which the queue tries it.
struct Queued {};

// Its last ticket came to nothing, so for a while others get the room.
struct Backoff {
  Time until;
};

// Its gate is being removed without a ticket, so that an autoscaler can see it.
struct Exposing {
  ActionId action = 0;
  AppliedShape applied;
};

// Others are being evicted for its workload, whose tickets the PendingPreemptions keep until they
// have gone.
struct Clearing {};

// The pod has a ticket.

// It waits for the rest of its workload to have theirs.
struct Assigned {
  Time deadline;
  TicketPtr ticket;
};

struct Ungating {
  ActionId action = 0;
  Time deadline;
  TicketPtr ticket;
};

// kube-scheduler can see it, and has not yet come to filter with a node that serves.
struct Offered {
  struct Progress {
    Time deadline;
    Time woken;                // When we asked kube-scheduler to look again, until it has.
    Time refused_at = kNever;  // Unless it passes filter first.
    Time nominate_at = kNever;
    Time retried;  // When it was last woken after a refusal.
  };

  Progress progress;
  TicketPtr ticket;
};

// It has passed filter.
struct Permitted {
  Time deadline;
  Time at;
  TicketPtr ticket;
};

// The Binding is being written, so the ticket can neither move nor expire.
struct Binding {
  std::shared_ptr<const Grant> grant;
  TicketPtr ticket;
};

// The pod is on its way out, and must never start.

struct Replacing {
  ActionId action = 0;      // 0 for a pod of an earlier incarnation, which its operator deletes.
  PodSerial successor = 0;  // 0 if none is expected.
};

struct Failing {
  ActionId action = 0;
};

}  // namespace state

using PodState = std::variant<state::Expected, state::Admitted, state::Unclaimed, state::Blocked,
                              state::Queued, state::Backoff, state::Exposing, state::Clearing,
                              state::Assigned, state::Ungating, state::Offered, state::Permitted,
                              state::Binding, state::Replacing, state::Failing>;

template <typename... States>
bool IsIn(const PodState& state) {
  return (std::holds_alternative<States>(state) || ...);
}

std::string_view NameOf(const PodState& state);
bool MayMove(const PodState& from, const PodState& to);
// Where the state keeps its ticket; null if it can have none.
TicketPtr* TicketSlot(PodState& state);
const Ticket* TicketOf(const PodState& state);
// Whether it must have one.
bool NeedsTicket(const PodState& state);
// When the state ends or acts by itself; kNever if it does not.
Time DeadlineOf(const PodState& state);

}  // namespace orslot
