#include "extender/server/forecaster.h"

#include <spdlog/spdlog.h>
#include <ctime>
#include <span>
#include "extender/kube/pause.h"
#include "simulator/start_estimator.h"

namespace orslot {
namespace {

using namespace std::chrono_literals;

constexpr Duration kBetweenLooks = 50ms;
// What is not reached in so much processor time is too far off to tell.
constexpr Duration kLongestEstimate = 2s;
// It rests so many times as long as it has worked.
constexpr int kRest = 30;
// A pod that overruns moves the forecast on, and there is no need to follow that closely.
constexpr Duration kOverrunIgnored = 10s;
constexpr size_t kStartsPerTurn = 200;

std::chrono::nanoseconds ThreadTime() {
  timespec time{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
}

}  // namespace

void Forecaster::Run(const std::stop_token& stop) {
  std::optional<uint64_t> version;
  Time due = kNever;
  for (std::chrono::nanoseconds worked(0); PauseFor(kBetweenLooks + worked * kRest, stop);) {
    const auto began = ThreadTime();
    const bool outdated = engine_.Ask([&](Scheduler& scheduler) {
      const auto before = std::exchange(version, std::nullopt);
      if (scheduler.granting()) version = scheduler.snapshot_version();
      return version && (version != before || due <= scheduler.now());
    });
    try {
      if (outdated) due = Forecast(stop);
    } catch (const std::exception& error) {
      spdlog::error("the expected starts could not be worked out: {}", error.what());
      due = kNever;
    }
    worked = ThreadTime() - began;
  }
}

Time Forecaster::Forecast(const std::stop_token& stop) {
  const std::optional<Snapshot> snapshot = engine_.Gather(&Scheduler::TakeSnapshot);
  if (!snapshot) return kNever;
  const auto deadline = ThreadTime() + kLongestEstimate;
  StartEstimates estimates = EstimateStarts(
      *snapshot, config_, [&] { return !stop.stop_requested() && ThreadTime() < deadline; });
  if (stop.stop_requested()) return kNever;

  for (const std::string& uid : snapshot->left_out) estimates.starts.push_back({{.uid = uid}});
  for (std::span left(estimates.starts); !left.empty();) {
    const std::span some = left.first(std::min(left.size(), kStartsPerTurn));
    engine_.Ask([&](Scheduler& scheduler) {
      for (const auto& [pod, expected] : some) scheduler.Expect(pod.uid, expected);
    });
    left = left.subspan(some.size());
  }
  return estimates.holds_until != kNever ? estimates.holds_until + kOverrunIgnored : kNever;
}

}  // namespace orslot
