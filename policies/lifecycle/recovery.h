// A running group that has lost a member. Its room is kept until the successor has been created,
// the successor goes first, and if it cannot start in `groupRecoveryTimeout` the rest are evicted.

#pragma once

#include <map>
#include <string>
#include <vector>

#include "policies/lifecycle/evictions.h"

namespace orslot {

class Recovery : CorePart {
 public:
  Recovery(Core& core, Evictions& evictions) : CorePart(core), evictions_(evictions) {}

  // Nothing is kept before.
  void Start() { started_ = true; }
  // The member's room has just come free.
  void OnLoss(const std::string& key, const Roster::Member& lost);
  // After each change to a group.
  void Follow(const Workload& group);

  // Does what is due.
  void Run();
  Time next_run() const;

 private:
  struct Case {
    std::vector<std::pair<QueueKey, Time>> kept;  // Reservations, with their ends.
    bool timed = false;                           // A successor waits, and the timeout runs.
    Time evict_at = kNever;
    bool reprieved = false;  // Once, since a successor had a ticket.
    int tries = 0;
  };

  void Release(Case& of_group, Time until);
  void Evict(const Workload& group, Case& of_group);
  void Notify(const Workload& group, const std::string& message);

  Evictions& evictions_;
  bool started_ = false;
  uint64_t losses_ = 0;
  std::map<std::string, Case> cases_;  // By group.
};

}  // namespace orslot
