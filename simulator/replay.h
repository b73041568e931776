// Runs a workload by its arrival times, and measures it. There is no chance in a replay.

#pragma once

#include <functional>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "simulator/setting.h"
#include "simulator/simulation.h"

namespace orslot {

// Told the share of the work that is done, often.
using Progress = std::function<void(double)>;

struct Spread {
  double mean = 0;
  double p99 = 0;
  double worst = 0;

  // All zero for no values.
  static Spread Of(std::vector<double> values);
};

struct NamespaceResult {
  int jobs = 0;
  double share = 0;      // Of all credits used, whether or not anybody was charged.
  double mean_wait = 0;  // Seconds, over its finished jobs.
  double mean_delay = 0;
  int evictions = 0;
  std::optional<double> balance;
};

struct Replay {
  std::string setting;
  std::vector<Fate> fates;  // Point into the workload, and are in its order.
  Resources capacity;
  Duration first_arrival{0};
  Duration last_end{0};

  // Over the finished jobs. Times are in seconds.
  Spread completion;
  Spread wait;      // Until the first start.
  Spread delay;     // Fate::Delay. A group counts once, with that of its last member.
  Spread slowdown;  // Completion time / Job::ShortestRunTime.
  std::vector<double> forecast_errors;  // Of those that were told a start. Sorted.
  std::map<std::string, double> use;    // The share of each resource that jobs held, on average.
  std::map<std::string, int> shapes;    // Grants, by label.
  std::map<std::string, NamespaceResult> namespaces;

  // Over all runs.
  int evictions = 0;
  double work_lost = 0;  // A share of all the work done, each at its price.

  bool sharing = true;
  // Against a run with `sharing=off`, over the jobs that finish there. A group counts once.
  struct Harm {
    int jobs = 0;
    int later = 0;     // Those that end over an hour later here, or never.
    double worst = 0;  // The most seconds by which one ends later.
  };
  std::optional<Harm> harm;

  ptrdiff_t Count(Fate::Stage stage) const;
};

// Sets the Harm of each that shares, by the first that does not, if there is one.
void CompareSharing(std::span<Replay> replays);

// What really happened, if every job says how long it waited.
std::optional<Replay> AsRecorded(const Cluster& cluster, const Workload& workload,
                                 const SchedulerConfig& config);

// Requires RequireRunTimes.
Replay RunReplay(
    const Cluster& cluster, const Workload& workload, const Setting& setting,
    const Progress& progress = [](double) {});

}  // namespace orslot
