#include "extender/reports/queue_reports.h"

#include "codec/report_object.h"

namespace orslot {
namespace {

using namespace std::chrono_literals;

constexpr Duration kBetweenWrites = 500ms;
constexpr int kWritesAtOnce = 20;
// Even if it has not changed, so that its readers can tell that it is current.
constexpr Duration kRenewal = 1min;
// A listing takes about three microseconds a workload, so this keeps it near a hundredth of a core.
constexpr size_t kWorkloadsPerMillisecondOfRest = 4;

}  // namespace

QueueReports::QueueReports(Listings& listings, ReportWriter& writer)
    : listings_(listings), writer_(writer), pace_(kBetweenWrites, kWritesAtOnce) {}

void QueueReports::Run(Time now) {
  if (pace_.next() > now) return;
  if (next_listing_ <= now) {
    Follow();
    if (listing_)
      next_listing_ = now + Duration(listing_->workloads.size() / kWorkloadsPerMillisecondOfRest);
  }
  if (!listing_) return;

  std::multimap<Time, std::string> due;
  for (const auto& [ns, published] : published_) {
    if (published.next > now) continue;
    if (!published.current || published.at + kRenewal <= now) due.emplace(published.at, ns);
  }
  for (auto next = due.begin(); next != due.end() && pace_.next() <= now; ++next) {
    Published& published = published_[next->second];
    Publish(next->second, published, now);
    if (published.pages.empty() && published.indexes.empty()) published_.erase(next->second);
  }
}

void QueueReports::Follow() {
  // A long queue's listing is large, so the last is let go before the next is made.
  const std::weak_ptr<const QueueListing> last = std::exchange(listing_, nullptr);
  listing_ = listings_.Current();
  if (listing_ && listing_ == last.lock()) return;
  for (auto& [ns, published] : published_) {
    published.indexes.clear();
    published.current = false;
  }
  for (size_t i = 0; listing_ && i < listing_->workloads.size(); ++i) {
    published_[listing_->workloads[i].ns].indexes.push_back(i);
  }
}

void QueueReports::Publish(const std::string& ns, Published& published, Time now) {
  const PagedReport::Cost cost =
      published.pages.Publish(writer_, ns, kQueueReport, QueuePages(*listing_, published.indexes),
                              now, published.at + kRenewal <= now);
  published.current = cost.done;
  if (cost.writes == 0) return;
  pace_.Spend(now, cost.writes);
  published.next = std::max(published.next, now - kBetweenWrites) + kBetweenWrites * cost.weight;
  published.at = now;
}

}  // namespace orslot
