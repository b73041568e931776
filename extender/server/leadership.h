// Whether this replica leads, and the Mirror and Scheduler of its present term. Each term loads the
// cluster afresh, so a leader grants nothing on what it knew before.

#pragma once

#include <atomic>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "extender/kube/elector.h"
#include "extender/server/mirror.h"

namespace orslot {

// Thread-safe, but for Start and Stop.
class Leadership {
 public:
  // `api` is null where there is no cluster. All must outlive it.
  Leadership(KubeApi* api, Engine& engine, const Config& config)
      : api_(api), engine_(engine), config_(config) {}

  // Without an election this replica leads at once. `flush` must wait for the writes in hand.
  void Start(const std::optional<Elector::Options>& election, std::function<void()> flush);
  // Saves the balances and hands over the lease.
  void Stop();

  bool leading() const;
  // Empty unless another replica leads.
  std::string leader_address() const { return elector_ ? elector_->leader_address() : ""; }
  // Our kube-scheduler has called, so it leads its own kind.
  void NoteSchedulerCall();
  std::map<std::string, Duration> WatchAges() const;
  std::optional<Mirror::Lag> FindLag() const;

 private:
  void BeginTerm(Scheduler::Role role);
  void EndMirror();
  void StepDown();

  KubeApi* const api_;
  Engine& engine_;
  const Config& config_;
  std::function<void()> flush_;
  std::atomic<bool> in_term_ = false;  // The engine's Scheduler is this term's leader.
  std::atomic<bool> stopping_ = false;
  mutable std::mutex mutex_;
  std::unique_ptr<Mirror> mirror_;
  std::unique_ptr<Elector> elector_;  // Set once, by Start.
};

// The Scheduler's time, if this replica grants.
std::optional<Time> TimeIfGranting(Engine& engine, const Leadership& leadership);

}  // namespace orslot
