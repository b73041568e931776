#include "extender/server/listings.h"
#include <utility>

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

}  // namespace orslot
