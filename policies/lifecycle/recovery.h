// A running group that has lost a member. The successor goes first, and if it cannot start in
// `groupRecoveryTimeout` the rest are evicted.

#pragma once

#include <map>
#include <string>

#include "policies/lifecycle/evictions.h"

namespace orslot {

class Recovery : CorePart {
 public:
  Recovery(Core& core, Evictions& evictions) : CorePart(core), evictions_(evictions) {}

  // After each change to a group.
  void Follow(const Workload& group);

  // Does what is due.
  void Run();
  Time next_run() const;

 private:
  struct Case {
    Time evict_at = kNever;
    bool reprieved = false;  // Once, since a successor had a ticket.
    int tries = 0;
  };

  void Evict(const Workload& group, Case& of_group);
  void Notify(const Workload& group, const std::string& message);

  Evictions& evictions_;
  std::map<std::string, Case> cases_;  // By group, while a successor waits.
};

}  // namespace orslot
