#include "policies/queue/pod_state.h"

#include <algorithm>
#include <array>

namespace orslot {
namespace {

using namespace state;

// The transitions. Staying in a state, with other values, is always allowed.
struct MayMoveTo {
  const PodState& to;

  // Where a pod goes that loses its ticket, is held back, or turns out to be marked.
  bool Back() const { return IsIn<Queued, Backoff, Blocked, Replacing>(to); }

  bool operator()(const Expected&) const { return IsIn<Admitted, Assigned>(to) || Back(); }
  bool operator()(const Admitted&) const { return IsIn<Expected, Assigned, Offered>(to) || Back(); }
  bool operator()(const Unclaimed&) const { return IsIn<Queued>(to); }
  bool operator()(const Blocked&) const { return IsIn<Queued, Replacing>(to); }
  bool operator()(const Queued&) const {
    return IsIn<Assigned, Exposing, Clearing, Failing>(to) || Back();
  }
  bool operator()(const Backoff&) const { return Back(); }
  bool operator()(const Exposing&) const { return Back(); }
  bool operator()(const Clearing&) const { return Back(); }
  bool operator()(const Assigned&) const { return IsIn<Ungating, Offered>(to) || Back(); }
  bool operator()(const Ungating&) const { return IsIn<Offered>(to) || Back(); }
  bool operator()(const Offered&) const { return IsIn<Permitted, Binding>(to) || Back(); }
  bool operator()(const Permitted&) const { return IsIn<Offered, Binding>(to) || Back(); }
  bool operator()(const Binding&) const { return IsIn<Permitted>(to); }
  bool operator()(const Replacing&) const { return IsIn<Backoff>(to); }
  bool operator()(const Failing&) const { return IsIn<Backoff>(to); }
};

struct Deadline {
  Time operator()(const Expected& expected) const { return expected.vacancy.deadline; }
  Time operator()(const Backoff& backoff) const { return backoff.until; }
  Time operator()(const Offered& offered) const {
    const Offered::Progress& progress = offered.progress;
    return std::min({progress.deadline, progress.refused_at, progress.nominate_at});
  }
  Time operator()(const auto& other) const {
    if constexpr (requires { other.deadline; }) return other.deadline;
    return kNever;
  }
};

template <typename State>
auto* SlotIn(State& state) {
  using Slot = std::conditional_t<std::is_const_v<State>, const TicketPtr, TicketPtr>;
  return std::visit(
      [](auto& held) -> Slot* {
        if constexpr (requires { held.ticket; }) return &held.ticket;
        return nullptr;
      },
      state);
}

}  // namespace

std::string_view NameOf(const PodState& state) {
  constexpr auto kNames = std::to_array<std::string_view>(
      {"Expected", "Admitted", "Unclaimed", "Blocked", "Queued", "Backoff", "Exposing", "Clearing",
       "Assigned", "Ungating", "Offered", "Permitted", "Binding", "Replacing", "Failing"});
  static_assert(kNames.size() == std::variant_size_v<PodState>);
  return kNames[state.index()];
}

bool MayMove(const PodState& from, const PodState& to) {
  return from.index() == to.index() || std::visit(MayMoveTo{to}, from);
}

TicketPtr* TicketSlot(PodState& state) { return SlotIn(state); }

const Ticket* TicketOf(const PodState& state) {
  const TicketPtr* slot = SlotIn(state);
  return slot != nullptr ? slot->get() : nullptr;
}

bool NeedsTicket(const PodState& state) {
  return SlotIn(state) != nullptr && !IsIn<Expected, Admitted>(state);
}

Time DeadlineOf(const PodState& state) { return std::visit(Deadline(), state); }

}  // namespace orslot
