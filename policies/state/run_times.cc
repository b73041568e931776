#include "policies/state/run_times.h"

#include <algorithm>
#include <utility>

#include "policies/tuning.h"

namespace orslot {
namespace {

size_t HashOf(std::string_view shape) { return std::hash<std::string_view>()(shape); }

}  // namespace

void RunTimes::Learn(const RunTimeKey& run_time_key, std::string_view shape, Duration took,
                     double speed, Time ended, uint64_t id) {
  for (const Digest family : run_time_key) {
    if (family == 0) continue;
    if (recent_.size() == kRecentFamilies) older_ = std::exchange(recent_, {});
    recent_.insert(older_.extract(family));
    std::vector<Run>& runs = recent_[family];
    if (id != 0 && std::ranges::count(runs, id, &Run::id) > 0) continue;
    runs.insert(std::ranges::upper_bound(runs, ended, {}, &Run::ended),
                {HashOf(shape), took, speed, ended, id});
    if (runs.size() > kRunsKept) runs.erase(runs.begin());
    ++version_;
  }
}

void RunTimes::Learn(const RunRecord& run) {
  if (run.ending.reason != "Succeeded" || run.end - run.start <= Duration(1)) return;
  Learn(run.run_time_key, run.shape, run.end - run.start, run.speed, run.end, run.members[0]);
  if (!run.shape.empty())
    Learn(OfNamespace(run.ns), "", run.end - run.start, run.speed, run.end, run.members[0]);
}

std::optional<Duration> RunTimes::Guess(const RunTimeKey& run_time_key, std::string_view shape,
                                        double speed) const {
  for (const bool any_shape : {false, true}) {
    for (const Digest family : run_time_key) {
      const std::vector<Run>* runs = Find(family);
      if (runs == nullptr) continue;
      std::vector<Duration> times;
      for (const Run& run : *runs) {
        if (any_shape || run.shape == HashOf(shape))
          times.push_back(AtSpeed(run.took, speed / run.speed));
      }
      std::sort(times.begin(), times.end());
      if (!times.empty()) return times[times.size() / 2];
    }
  }
  return std::nullopt;
}

const std::vector<RunTimes::Run>* RunTimes::Find(Digest family) const {
  for (const Runs* runs : {&recent_, &older_}) {
    if (const auto found = runs->find(family); found != runs->end()) return &found->second;
  }
  return nullptr;
}

}  // namespace orslot
