#include "simulator/replay.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include "simulator/own_nodes.h"
#include "simulator/start_estimator.h"

namespace orslot {
namespace {

// Within its namespace.
const std::string& WorkloadOf(const Fate& fate) {
  const Pod& pod = fate.job->pod;
  return pod.member ? pod.member->spec.key : pod.ref.name;
}

void MeasureJobs(Replay& replay) {
  std::vector<double> completions;
  std::vector<double> waits;
  std::vector<double> slowdowns;
  for (const Fate& fate : replay.fates) {
    if (!fate.runs.empty()) replay.last_end = std::max(replay.last_end, fate.last().end);
    if (!fate.started()) continue;
    completions.push_back(Seconds(fate.end - fate.job->arrival));
    waits.push_back(Seconds(fate.start() - fate.job->arrival));
    slowdowns.push_back(std::max(1.0, completions.back() / Seconds(fate.job->ShortestRunTime())));
    ++replay.shapes[fate.last().shape];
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
      for (const Fate::Run& run : fate.runs) {
        held += static_cast<double>(run.held[name]) * Seconds(run.end - run.start);
      }
    }
    if (held > 0) replay.use[name] = held / (static_cast<double>(capacity) * span);
  }
}

void MeasureRuns(Replay& replay) {
  double credits = 0;
  for (const Fate& fate : replay.fates) {
    NamespaceResult& result = replay.namespaces[fate.job->pod.ref.ns];
    for (const Fate::Run& run : fate.runs) {
      result.share += run.price * Seconds(run.end - run.start);
      credits += run.price * Seconds(run.end - run.start);
      replay.work_lost += run.price * Seconds(run.lost);
      result.evictions += run.evicted ? run.workers : 0;
    }
  }
  if (credits > 0) replay.work_lost /= credits;
  for (auto& [ns, result] : replay.namespaces) {
    if (credits > 0) result.share /= credits;
    replay.evictions += result.evictions;
  }
}

void MeasureWaits(Replay& replay) {
  std::map<std::string, std::vector<double>> waits;
  for (const Fate& fate : replay.fates) {
    const std::string& ns = fate.job->pod.ref.ns;
    ++replay.namespaces[ns].jobs;
    if (fate.started()) waits[ns].push_back(Seconds(fate.start() - fate.job->arrival));
  }
  for (const auto& [ns, own] : waits) replay.namespaces[ns].mean_wait = Spread::Of(own).mean;
}

void MeasureDelays(Replay& replay) {
  std::map<std::string, std::map<std::string, double>> by_workload;  // Within each namespace.
  for (const Fate& fate : replay.fates) {
    if (!fate.started()) continue;
    double& delay = by_workload[fate.job->pod.ref.ns][WorkloadOf(fate)];
    delay = std::max(delay, Seconds(fate.Delay()));
  }
  std::vector<double> all;
  for (const auto& [ns, workloads] : by_workload) {
    std::vector<double> own;
    for (const auto& [name, delay] : workloads) own.push_back(delay);
    all.insert(all.end(), own.begin(), own.end());
    replay.namespaces[ns].mean_delay = Spread::Of(std::move(own)).mean;
  }
  replay.delay = Spread::Of(std::move(all));
}

// Adds the expected starts of the jobs that have come since the last call.
void Foretell(Simulation& simulation, const SchedulerConfig& config,
              std::vector<std::optional<Duration>>& starts) {
  const size_t first = starts.size();
  starts.resize(simulation.fates().size());
  std::map<std::string, size_t> waiting;
  for (size_t i = first; i < starts.size(); ++i) {
    const Fate& fate = simulation.fates()[i];
    if (fate.stage == Fate::Stage::kWaiting) waiting.emplace(fate.job->pod.ref.ToString(), i);
  }
  if (waiting.empty()) return;
  for (const auto& [pod, expected] : EstimateStarts(simulation.TakeSnapshot(), config).starts) {
    const auto job = waiting.find(pod.ToString());
    if (job != waiting.end() && expected.at != kNever)
      starts[job->second] = expected.at - simulation.epoch();
  }
}

void MeasureForecasts(Replay& replay) {
  for (const Fate& fate : replay.fates) {
    if (fate.expected_start && !fate.runs.empty())
      replay.forecast_errors.push_back(std::abs(Seconds(fate.start() - *fate.expected_start)));
  }
  std::sort(replay.forecast_errors.begin(), replay.forecast_errors.end());
}

void Measure(Replay& replay) {
  MeasureJobs(replay);
  MeasureUse(replay);
  MeasureRuns(replay);
  MeasureWaits(replay);
  MeasureDelays(replay);
  MeasureForecasts(replay);
}

std::vector<Fate> RunJobs(Simulation& simulation, std::span<const Job* const> jobs,
                          const Setting& setting, const std::function<void()>& report) {
  std::vector<std::optional<Duration>> expected_starts;
  for (size_t i = 0; i < jobs.size(); ++i) {
    const Job& job = *jobs[i];
    simulation.AdvanceTo(job.arrival);
    simulation.Submit(job, setting.PodOf(job));
    if (setting.forecasts && (i + 1 == jobs.size() || jobs[i + 1]->arrival > job.arrival))
      Foretell(simulation, setting.config, expected_starts);
    report();
  }
  while (simulation.Drain()) report();
  std::vector<Fate> fates = simulation.fates();
  for (size_t i = 0; i < expected_starts.size(); ++i) fates[i].expected_start = expected_starts[i];
  return fates;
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
  const Duration first = workload.front().arrival;
  Replay replay{setting.name, std::vector<Fate>(workload.size()), {}, first, first};
  replay.sharing = setting.sharing;
  const OwnNodes own = setting.sharing ? OwnNodes() : DealOutNodes(cluster, setting.config);
  std::vector<std::vector<const Job*>> jobs(std::max<size_t>(own.clusters.size(), 1));
  for (const Job& job : workload)
    jobs[setting.sharing ? 0 : own.Of(job.pod.ref.ns)].push_back(&job);

  size_t done = 0;
  for (size_t part = 0; part < jobs.size(); done += jobs[part++].size()) {
    Simulation simulation(setting.sharing ? cluster : own.clusters[part], setting.config);
    std::vector<Fate> fates = RunJobs(simulation, jobs[part], setting, [&] {
      progress(static_cast<double>(done + simulation.fates().size() - simulation.waiting()) /
               static_cast<double>(workload.size()));
    });
    const std::map<std::string, double> balances = simulation.Balances();
    for (Fate& fate : fates) replay.fates[fate.job - workload.data()] = std::move(fate);
    for (const auto& [ns, balance] : balances) {
      if (setting.sharing || own.Of(ns) == part) replay.namespaces[ns].balance = balance;
    }
    replay.capacity = simulation.Capacity();
  }
  if (!setting.sharing) replay.capacity = Simulation(cluster, setting.config).Capacity();

  Measure(replay);
  return replay;
}

std::optional<Replay> AsRecorded(const Cluster& cluster, const Workload& workload,
                                 const SchedulerConfig& config) {
  if (!std::ranges::all_of(workload, [](const Job& job) { return job.waited.has_value(); }))
    return std::nullopt;
  const Duration first = workload.front().arrival;
  Replay replay{"as recorded", {}, Simulation(cluster, config).Capacity(), first, first};
  for (const Job& job : workload) {
    const PodRequirements& pod = *(job.plain ? *job.plain : job.pod).requirements;
    const Shape& shape = pod.request->shapes[0];
    Resources held = shape.resources;
    held.RaiseTo(pod.sizing.Effective(pod.sizing.container.requests));
    const Duration start = job.arrival + *job.waited;
    const Fate::Run run{shape.label,
                        "",
                        start,
                        start + job.ran,
                        1,
                        held,
                        RateToDouble(config.prices.RateOf(held, pod.constraints.selector))};
    replay.fates.push_back(
        {.job = &job, .stage = Fate::Stage::kFinished, .runs = {run}, .end = run.end});
  }
  Measure(replay);
  return replay;
}

void CompareSharing(std::span<Replay> replays) {
  const auto alone = std::ranges::find(replays, false, &Replay::sharing);
  for (Replay& replay : replays) {
    if (alone == replays.end() || !replay.sharing) continue;
    // A group counts once, by the member that is the latest.
    std::map<std::pair<std::string, std::string>, Duration> by_workload;
    Replay::Harm& harm = replay.harm.emplace(Replay::Harm{});
    for (size_t i = 0; i < replay.fates.size(); ++i) {
      if (!alone->fates[i].started()) continue;
      const Fate& fate = replay.fates[i];
      Duration& later = by_workload[{fate.job->pod.ref.ns, WorkloadOf(fate)}];
      later = std::max(later, fate.started() ? fate.end - alone->fates[i].end : Duration::max());
      if (fate.started())
        harm.worst = std::max(harm.worst, Seconds(fate.end - alone->fates[i].end));
    }
    harm.jobs = static_cast<int>(by_workload.size());
    harm.later = static_cast<int>(std::ranges::count_if(
        by_workload, [](const auto& it) { return it.second > std::chrono::hours(1); }));
  }
}

}  // namespace orslot
