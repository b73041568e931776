// What has become of one job. Times count from the start of the simulation.

#pragma once

#include <string>
#include <vector>

#include "simulator/workload.h"

namespace orslot {

struct Fate {
  enum class Stage { kWaiting, kRunning, kFinished, kRefused, kTimedOut, kWithdrawn };

  // Of all its pods, from their start to their end or their eviction.
  struct Run {
    std::string shape;
    std::string node;  // That of the first.
    Duration start{0};
    Duration end{0};  // Known from the start; Duration::max() if it never ends.
    int workers = 0;
    Resources held;
    double price = 0;  // Credits an hour.
    bool evicted = false;
    Duration lost{0};       // The work that it had not saved by then.
    bool declared = false;  // Its shape has a duration.
  };

  const Job* job = nullptr;
  Stage stage = Stage::kWaiting;
  std::string why;  // For kRefused and kTimedOut.
  std::vector<Run> runs;
  double left = 1;                 // The share of its work that it has not saved.
  Duration end = Duration::max();  // As of its run, or when it was given up.
  int replacements = 0;
  std::optional<Duration> expected_start;  // As a forecast at its arrival had it.

  // False again while it waits after an eviction.
  bool started() const { return stage == Stage::kRunning || stage == Stage::kFinished; }
  // These require a run.
  Duration start() const { return runs.front().start; }
  const Run& last() const { return runs.back(); }
  // Its completion time less its run time: all its waits, and the work that it has lost.
  Duration Delay() const {
    Duration delay = end - job->arrival;
    for (const Run& run : runs) delay -= run.end - run.start - run.lost;
    return delay;
  }
};

}  // namespace orslot
