// The jobs that a simulation runs, and the files that describe them. docs/simulator.md has the
// formats.

#pragma once

#include <functional>
#include <optional>
#include <string_view>
#include <vector>

#include <map>
#include "codec/cluster_file.h"
#include "policies/config.h"

namespace orslot {

inline constexpr size_t kMaxJobs = 1'000'000;

// One pod of a Kubernetes Job, or all of them if its shapes choose their number, and what the
// Scheduler must not know about it.
struct Job {
  Pod pod;
  int line = 0;  // In its file.
  Duration arrival{0};
  std::optional<Duration> run_time;         // At speed 1. Without it:
  double run_fraction = 1;                  // Of the granted shape's declared duration.
  std::map<std::string, Duration> guesses;  // As in Snapshot::Waiting, where it declares none.
  std::shared_ptr<const Pod> plain;  // As it would be without its ShapeProfile, if it has one.
  std::optional<Duration> waited;    // In the recording that it is from.
  Duration ran{0};                   // There.

  const Request& request() const { return *pod.requirements->request; }
  // Empty if nothing says when it ends.
  std::optional<Duration> RunTime(const std::string& shape, std::optional<Duration> declared,
                                  double speed) const;
  // In its fastest shape, and at least a second: what slowdown is measured against.
  Duration ShortestRunTime() const;
};

using Workload = std::vector<Job>;  // In order of arrival.

// JSON lines, which get the cluster's profiles, or Alibaba's pod list. Throws InputError with the
// line.
Workload ParseWorkload(std::string_view bytes, const SchedulerConfig& config,
                       const Cluster& cluster = {});
// What ParseCluster takes, or Alibaba's node list. Throws InputError.
Cluster ParseSimulatedCluster(std::string_view bytes, const SchedulerConfig& config);

// Throws InputError, naming the line, unless every job ends in every shape.
void RequireRunTimes(const Workload& workload);

// `pod` with a changed request, which must keep a shape. Different changes need different names.
Pod Rewritten(Pod pod, std::string_view name, const std::function<void(Request&)>& change);

}  // namespace orslot
