#include "extender/reports/running_reports.h"

#include "codec/report_object.h"
#include "extender/server/listings.h"

namespace orslot {
namespace {

using namespace std::chrono_literals;

constexpr Duration kBetweenRunningWrites = 500ms;
constexpr int kRunningWritesAtOnce = 20;
constexpr Duration kBetweenRounds = 1s;
constexpr Duration kRunningRenewal = 1h;  // In case one has been deleted.
// With the Publisher's tick, this keeps the copying near a hundredth of a core.
constexpr size_t kWorkloadsPerTick = 1000;

}  // namespace

RunningReports::RunningReports(Engine& engine, ReportWriter& writer)
    : engine_(engine), writer_(writer), pace_(kBetweenRunningWrites, kRunningWritesAtOnce) {}

void RunningReports::Run(Time now) {
  if (round_.empty() && round_began_ + kBetweenRounds <= now) BeginRound(now);
  for (size_t copied = 0; !round_.empty() && pace_.next() <= now && copied < kWorkloadsPerTick;
       round_.pop_front())
    copied += 1 + Publish(round_.front(), now);
}

void RunningReports::BeginRound(Time now) {
  const uint64_t version =
      engine_.Ask([](Scheduler& scheduler) { return scheduler.running_version(); });
  if (std::exchange(version_, version) == version && renewed_ + kRunningRenewal > now) return;
  round_began_ = now;
  renews_ = renewed_ + kRunningRenewal <= now;
  if (renews_) renewed_ = now;
  for (std::string& ns :
       engine_.Ask([](Scheduler& scheduler) { return scheduler.BusyNamespaces(); }))
    published_.try_emplace(std::move(ns));
  for (const auto& [ns, published] : published_) round_.push_back(ns);
}

size_t RunningReports::Publish(const std::string& ns, Time now) {
  Published& published = published_[ns];
  const auto workloads = published.next <= now ? ListRunning(engine_, ns) : std::nullopt;
  if (!workloads) {
    version_.reset();
    return 0;
  }
  const PagedReport::Cost cost =
      published.pages.Publish(writer_, ns, kRunningReport, RunningPages(*workloads), now, renews_);
  if (!cost.done) version_.reset();
  if (cost.writes > 0) pace_.Spend(now, cost.writes);
  published.next = now + kBetweenRunningWrites * cost.weight + Duration(workloads->size() / 4);
  if (published.pages.empty()) published_.erase(ns);
  return workloads->size();
}

}  // namespace orslot
