// The one way in which orslot ends a bound pod, whatever the cause. A group goes whole, and a
// victim's successor takes its place in the queue.

#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "policies/lifecycle/successions.h"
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
  using Causes = std::function<Cause(const Booking& victim)>;

  Evictions(Core& core, Tickets& tickets, Successions& successions)
      : CorePart(core), tickets_(tickets), successions_(successions) {}

  // False while a member of its group is being bound, which would then be left running alone.
  bool CanTakeWhole(const Booking& booking) const;
  // Asks for all of them or none, but for those that are on their way out. They must include all
  // that are tied to them, but for a group's surplus. If that is refused, they are spared for a
  // while. Where another request has doomed some of them, the rest are asked for only once that is
  // granted. Returns 0 if there was nothing to ask.
  ActionId Begin(std::span<const Booking* const> victims, const Causes& causes,
                 std::optional<action::Evict::Taker> taker);
  void Begin(std::span<const Booking* const> victims, const Cause& cause) {
    Begin(
        victims, [&](const Booking& /*victim*/) { return cause; }, std::nullopt);
  }
  void CallOff(ActionId action);
  void OnAnswer(ActionId action, Outcome outcome);
  // For a pod that has the mark, and has ended before it was told to stop. Its Job must count a
  // success. One that has failed is deleted, since the eviction of a peer may be the cause.
  void Unmark(const Pod& pod);

 private:
  struct Request {
    std::vector<action::Evicted> victims;
    std::vector<std::string> groups;
    std::set<ActionId> after;
    std::optional<action::Evict> unsent;
  };

  // With the requests that have waited for this answer.
  void Proceed(ActionId answered, Outcome outcome);
  void SetEvicting(const std::string& group, bool evicting);

  Tickets& tickets_;
  Successions& successions_;
  std::map<ActionId, Request> requests_;
  std::multimap<ActionId, ActionId> followers_;             // By each of their Request::after.
  std::map<std::string, ActionId, std::less<>> asked_for_;  // By UID, until the answer.
};

}  // namespace orslot
