// The packing test of Weng et al., "Beware of Fragmentation" (USENIX ATC 2023): nodes and pods come
// in a random order, further pods are drawn from the same list, each pod gets one attempt, and none
// leaves. What counts is the share of the GPUs that is allocated.

#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "simulator/replay.h"

namespace orslot {

struct PackingPlan {
  double inflate = 1;  // Pods come until their first shapes ask for this share of the GPUs.
  uint64_t first_seed = 1;
  int seeds = 1;
};

struct PackingRun {
  uint64_t seed = 0;
  std::vector<double> allocated;  // The share of the GPUs, by the percentage asked for, from 0.
  int pods = 0;
  int placed = 0;
  std::map<std::string, double> use;  // The share of each resource, at the end.
};

struct Packing {
  std::string setting;
  std::vector<PackingRun> runs;  // Never empty.

  size_t last_percent() const { return runs[0].allocated.size() - 1; }
  double MeanAllocated(size_t percent) const;
};

// Throws InputError if the cluster or the jobs have no GPUs, or a job has workers.
Packing RunPacking(
    const Cluster& cluster, const Workload& workload, const Setting& setting,
    const PackingPlan& plan, const Progress& progress = [](double) {});

}  // namespace orslot
