// The listings of waiting and running work, which the status page and the reports share.

#pragma once

#include <memory>
#include <mutex>
#include "extender/server/engine.h"

namespace orslot {

// Thread-safe.
class Listings {
 public:
  explicit Listings(Engine& engine) : engine_(engine) {}

  // Sorted. The same one for as long as nothing changes; null unless the Scheduler grants.
  std::shared_ptr<const QueueListing> Current();

 private:
  Engine& engine_;
  std::mutex mutex_;
  uint64_t version_ = 0;
  std::shared_ptr<const QueueListing> latest_;
};

// A namespace's running work, by name. It stops once it has more than `most`. Empty unless the
// Scheduler grants.
std::optional<std::vector<RunningWorkload>> ListRunning(Engine& engine, const std::string& ns,
                                                        size_t most = SIZE_MAX);

}  // namespace orslot
