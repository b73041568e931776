#include "simulator/replay.h"

#include <algorithm>
#include <numeric>

namespace orslot {
namespace {

void MeasureJobs(Replay& replay) {
  std::vector<double> completions;
  std::vector<double> waits;
  std::vector<double> slowdowns;
  for (const Fate& fate : replay.fates) {
    if (!fate.started()) continue;
    completions.push_back(Seconds(fate.end - fate.job->arrival));
    waits.push_back(Seconds(fate.start - fate.job->arrival));
    slowdowns.push_back(std::max(1.0, completions.back() / Seconds(fate.job->ShortestRunTime())));
    replay.last_end = std::max(replay.last_end, fate.end);
    ++replay.shapes[fate.shape];
  }
  replay.completion = Spread::Of(std::move(completions));
  replay.wait = Spread::Of(std::move(waits));
  replay.slowdown = Spread::Of(std::move(slowdowns));
}

void MeasureUse(Replay& replay) {
  const double span = Seconds(replay.last_end - replay.first_arrival);
  for (const auto& [name, capacity] : replay.capacity) {
    double held = 0;
    for (const Fate& fate : replay.fates) {
      held += static_cast<double>(fate.held[name]) * Seconds(fate.end - fate.start);
    }
    if (held > 0) replay.use[name] = held / (static_cast<double>(capacity) * span);
  }
}

void MeasureNamespaces(Replay& replay) {
  std::map<std::string, int> finished;
  double credits = 0;
  for (const Fate& fate : replay.fates) {
    const std::string& ns = fate.job->pod.ref.ns;
    NamespaceResult& result = replay.namespaces[ns];
    ++result.jobs;
    if (!fate.started()) continue;
    ++finished[ns];
    result.mean_wait += Seconds(fate.start - fate.job->arrival);
    result.share += fate.price * Seconds(fate.end - fate.start);
    credits += fate.price * Seconds(fate.end - fate.start);
  }
  for (auto& [ns, result] : replay.namespaces) {
    result.mean_wait /= std::max(finished[ns], 1);
    if (credits > 0) result.share /= credits;
  }
}

}  // namespace

Spread Spread::Of(std::vector<double> values) {
  if (values.empty()) return {};
  std::sort(values.begin(), values.end());
  const size_t rank = (values.size() * 99 + 99) / 100;  // The nearest rank, from 1.
  return {std::accumulate(values.begin(), values.end(), 0.0) / static_cast<double>(values.size()),
          values[rank - 1], values.back()};
}

ptrdiff_t Replay::Count(Fate::Stage stage) const {
  return std::ranges::count(fates, stage, &Fate::stage);
}

Replay RunReplay(const Cluster& cluster, const Workload& workload, const Setting& setting,
                 const Progress& progress) {
  World world(cluster, setting.config);
  const auto report = [&] {
    progress(static_cast<double>(world.fates().size() - world.waiting()) /
             static_cast<double>(workload.size()));
  };
  for (const Job& job : workload) {
    world.AdvanceTo(job.arrival);
    world.Submit(job, setting.PodOf(job));
    report();
  }
  while (world.Drain()) report();

  const Duration first = workload.front().arrival;
  Replay replay{setting.name, world.fates(), world.Capacity(), first, first};
  MeasureJobs(replay);
  MeasureUse(replay);
  MeasureNamespaces(replay);
  for (const auto& [ns, balance] : world.Balances()) replay.namespaces[ns].balance = balance;
  return replay;
}

}  // namespace orslot
