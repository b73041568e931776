// Keeps each namespace's UsageBook, and its UsageRecord objects in step with that.

#pragma once

#include <map>
#include <set>
#include <string>
#include "model/api/pace.h"
#include "policies/balances/usage.h"
#include "policies/state/cluster_state.h"
#include "policies/state/outbox.h"
#include "policies/views.h"

namespace orslot {

// Of the GPUs among `held`. Empty if there are none, or the node does not say.
std::string GpuModelOf(const Resources& held, const NodeKind& kind, const SchedulerConfig& config);

class UsageLedger {
 public:
  UsageLedger(const ClusterState& cluster, Outbox& outbox);

  // Only before Start: after that, the books are ahead of what was saved.
  void Load(UsageRecord record);
  // Call once all lists have loaded, before any meter is started.
  void Start();
  // A namespace may have gained or lost its Allocation.
  void FollowAllocations();

  // The booking has run on a node of this kind, at its meter's rate, since `at`.
  UsageBook::Meter StartMeter(const Booking& booking, const NodeKind& kind, const Labels* labels,
                              Time at);
  // Returns what it has counted.
  Usage StopMeter(const Booking& booking, const UsageBook::Meter& meter, Time at);

  // Saves the records that are due, as far as its pace allows.
  void Run();
  Time next_run() const;
  void SaveAll();

  // How often each namespace's records have been saved, for those that have any.
  std::map<std::string, uint64_t> Revisions() const;
  std::vector<UsageRecord> RecordsOf(const std::string& ns);
  std::vector<UsageCount> Counters();

 private:
  struct Entry {
    UsageBook book;
    Time saved_at;
    Time due = kNever;
    uint64_t revision = 0;  // 0 while it has no record.
  };
  using Books = std::map<std::string, Entry>;

  // Up to date.
  Books::value_type& Open(const std::string& ns);
  const Allocation* AllocationOf(const std::string& ns) const;
  void SaveAfter(Books::value_type& entry, Duration pause);
  void Save(Books::value_type& entry);
  void Expire();

  const ClusterState& cluster_;
  Outbox& outbox_;
  const Prices gpu_hours_;  // At which a credit is a GPU-hour.
  Books books_;
  std::set<std::pair<Time, std::string_view>> due_;
  Pace pace_;
  bool started_ = false;
  Time next_expiry_ = kNever;
};

}  // namespace orslot
