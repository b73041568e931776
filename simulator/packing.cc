#include "simulator/packing.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "model/text/error.h"
#include "simulator/random.h"

namespace orslot {
namespace {

Amount GpusAsked(const Job& job, const std::string& gpu) {
  return job.request().shapes[0].resources[gpu] * job.request().min_slots;
}

void CheckWorkload(const Workload& workload, const std::string& gpu) {
  for (const Job& job : workload) {
    if (job.pod.pending->group.workers == 1 && !job.request().chooses_size) continue;
    throw InputError(fmt::format("line {}: the packing test takes no workers", job.line));
  }
  if (std::ranges::none_of(workload, [&](const Job& job) { return GpusAsked(job, gpu) > 0; })) {
    throw InputError("the packing test needs jobs whose first shape has " + gpu);
  }
}

double Share(Amount part, Amount whole) {
  return static_cast<double>(part) / static_cast<double>(whole);
}

PackingRun PackOnce(Cluster cluster, const Workload& workload, const Setting& setting,
                    size_t last_percent, uint64_t seed, const Progress& progress) {
  const std::string& gpu = setting.config.gpu_resource;
  Random random(seed);
  random.Shuffle(cluster.nodes);
  std::vector<size_t> order(workload.size());
  std::iota(order.begin(), order.end(), 0);
  random.Shuffle(order);

  Simulation simulation(cluster, setting.config, Simulation::Endings::kNone);
  const Resources capacity = simulation.Capacity();
  if (capacity[gpu] == 0) throw InputError("the packing test needs nodes that have " + gpu);
  Amount allocated = capacity[gpu] - simulation.Free()[gpu];
  Amount asked = allocated;
  PackingRun run{seed};
  for (size_t next = 0;; ++next) {
    while (run.allocated.size() <= last_percent &&
           asked * 100 >= capacity[gpu] * std::ssize(run.allocated)) {
      run.allocated.push_back(Share(allocated, capacity[gpu]));
    }
    if (run.allocated.size() > last_percent) break;
    if (next == kMaxJobs) {
      throw InputError(fmt::format("the packing test would take more than {} pods", kMaxJobs));
    }
    progress(static_cast<double>(run.allocated.size()) / static_cast<double>(last_percent + 1));

    const Job& job = workload[next < order.size() ? order[next] : random.Below(order.size())];
    simulation.Submit(job, setting.PodOf(job));
    simulation.Withdraw(next);
    const Fate& fate = simulation.fates().back();
    asked += GpusAsked(job, gpu);
    if (fate.started()) allocated += fate.last().held[gpu];
    ++run.pods;
    run.placed += fate.started() ? 1 : 0;
  }
  const Resources free = simulation.Free();
  for (const auto& [name, amount] : capacity) {
    if (free[name] < amount) run.use[name] = Share(amount - free[name], amount);
  }
  return run;
}

}  // namespace

double Packing::MeanAllocated(size_t percent) const {
  double sum = 0;
  for (const PackingRun& run : runs) sum += run.allocated[percent];
  return sum / static_cast<double>(runs.size());
}

Packing RunPacking(const Cluster& cluster, const Workload& workload, const Setting& setting,
                   const PackingPlan& plan, const Progress& progress) {
  CheckWorkload(workload, setting.config.gpu_resource);
  Packing packing{setting.name};
  for (int i = 0; i < plan.seeds; ++i) {
    packing.runs.push_back(PackOnce(cluster, workload, setting, std::lround(plan.inflate * 100),
                                    plan.first_seed + i,
                                    [&](double done) { progress((i + done) / plan.seeds); }));
  }
  return packing;
}

}  // namespace orslot
