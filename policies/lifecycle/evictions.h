// The one way in which orslot ends a bound pod, whatever the cause. A group goes whole, and a
// victim's successor takes its place in the queue.

#pragma once

#include <deque>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "policies/lifecycle/tickets.h"

namespace orslot {

class Evictions : CorePart {
 public:
  struct Cause {
    std::string reason;
    std::string message;
    bool keeps_age = true;
    bool unfunded = false;
  };
  // What a victim leaves to its successor.
  struct VictimHistory {
    Time age;
    bool unfunded = false;  // A few credits would let it evict its way back, and be evicted again.
    auto operator<=>(const VictimHistory&) const = default;

    void PassTo(Attempts& attempts, Time now) const {
      attempts.lineage.since = age;
      attempts.unblocked = attempts.evicted_at = now;
      attempts.may_outrank = !unfunded;
    }
  };

  Evictions(Core& core, Tickets& tickets) : CorePart(core), tickets_(tickets) {}

  // False while a member of its group is being bound, which would then be left running alone.
  bool CanTakeWhole(const Booking& booking) const;
  // Asks for all of them or none, but for those that are on their way out. They must include all of
  // their groups' bound members. If that is refused, they are spared for a while.
  void Begin(std::span<const Booking* const> victims, const Cause& cause);
  void OnAnswer(ActionId action, Outcome outcome);

  // For the pod's successor.
  void KeepHistory(const Booking& victim, bool unfunded = false);
  // That of a victim whose place a new pod takes, if there is one.
  std::optional<VictimHistory> TakeHistory(const Owner& owner);

 private:
  struct Request {
    std::vector<action::Evicted> victims;
    std::vector<std::string> groups;
  };

  void SetEvicting(const std::string& group, bool evicting);
  void ForgetHistory(size_t place, Time age);

  Tickets& tickets_;
  std::map<ActionId, Request> requests_;
  std::multiset<std::pair<size_t, VictimHistory>> histories_;  // With Disruption::place.
  std::deque<std::pair<Time, std::pair<size_t, Time>>> kept_;  // Their ages, by when they lapse.
};

}  // namespace orslot
