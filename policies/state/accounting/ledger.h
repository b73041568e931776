// Keeps the Allocation objects and the accounts in step.

#pragma once

#include <map>
#include <string>

#include "model/api/pace.h"
#include "policies/state/cluster_state.h"
#include "policies/state/outbox.h"

namespace orslot {

class Ledger {
 public:
  Ledger(ClusterState& cluster, Outbox& outbox);

  // With `reload`, the object's status replaces whatever the account knew. Returns false if nothing
  // changed.
  bool Set(const Allocation& allocation, bool reload);
  void Remove(const std::string& name);
  // Takes every account back to its object's status.
  void Reload();

  // Something besides the accounts that goes into a save may have changed.
  void SaveSoon();
  // Saves the balances that are due.
  void Run();
  Time next_run() const { return saved_until_.empty() ? next_save_ : cluster_.now(); }
  void SaveAll();

 private:
  struct Saved {
    Time at;
    AllocationStatus status;
    bool outdated = false;  // By more than time passing.
  };

  // For the next few Allocations of the round.
  void Save(bool all);

  ClusterState& cluster_;
  Outbox& outbox_;
  std::map<std::string, Saved> saved_;  // One for each Allocation.
  Pace idle_pace_;
  std::string saved_until_;  // The last name, while a round of saves is under way.
  Time last_save_;
  Time next_save_ = kNever;
};

}  // namespace orslot
