#include "extender/server/listings.h"
#include <utility>
#include "codec/report_object.h"

namespace orslot {

std::shared_ptr<const QueueListing> Listings::Current() {
  const std::lock_guard lock(mutex_);
  const bool current = engine_.Ask([&](Scheduler& scheduler) {
    const uint64_t version = scheduler.listing_version();
    return std::exchange(version_, version) == version && scheduler.granting();
  });
  if (current && latest_) return latest_;

  latest_.reset();
  if (std::optional<QueueListing> listing = engine_.Gather(&Scheduler::List)) {
    listing->Sort();
    latest_ = std::make_shared<QueueListing>(std::move(*listing));
  }
  return latest_;
}

std::optional<std::vector<RunningWorkload>> ListRunning(Engine& engine, const std::string& ns,
                                                        size_t most) {
  std::vector<RunningWorkload> all;
  for (size_t left = SIZE_MAX; left > 0 && all.size() <= most;) {
    std::optional<RunningSlice> slice = engine.Ask([&](Scheduler& scheduler) {
      return scheduler.granting() ? std::optional(scheduler.Running(ns, left)) : std::nullopt;
    });
    if (!slice) return std::nullopt;
    std::ranges::move(slice->workloads, std::back_inserter(all));
    left = slice->left;
  }
  SortRunning(all);
  return all;
}

}  // namespace orslot
