// The problem behind orslot/Cluster-v0. An agent takes the place of the queue and of `select`: it
// says which waiting job starts, and in which shape. The Scheduler still says whether that may
// start, picks the node and keeps the balances.

#pragma once

#include <deque>
#include <memory>
#include <string>
#include <vector>

#include "simulator/simulation.h"

namespace orslot {

// What all the episodes of one environment share.
struct Scenario {
  // Leaves out the jobs that could never run. Throws InputError if that leaves none, if a job has
  // workers, or if nothing says when one ends.
  Scenario(Cluster nodes, Workload jobs, SchedulerConfig settings);

  Cluster cluster;
  Workload workload;
  SchedulerConfig config;
  std::vector<std::string> resources;  // Those that some shape names.
  size_t most_shapes = 0;
};

class Episode {
 public:
  struct Way {
    std::string label;
    double duration = 0;         // As declared, in seconds; 0 if it is not.
    std::vector<double> demand;  // For each of Scenario::resources, as a share of the largest node.
    bool fits = false;
  };
  struct Candidate {
    std::string name;
    double waited = 0;
    std::vector<Way> shapes;
  };

  // Of `count` jobs from `first` on, of which the agent sees the `visible` oldest that wait.
  // Throws std::out_of_range if the workload does not have them.
  Episode(std::shared_ptr<const Scenario> scenario, size_t first, size_t count, size_t visible);

  // Both go on to the next moment at which a job can start, or to the end. Start throws
  // std::out_of_range unless that shape fits.
  void Start(size_t candidate, size_t shape);
  void Wait();

  const std::vector<Candidate>& candidates() const { return candidates_; }
  size_t backlog() const { return waiting_.size() - candidates_.size(); }
  // For each node and resource, the share that is free.
  std::vector<std::vector<double>> Free() const;
  double now() const { return Seconds(simulation_.now()); }
  // Whether a job will arrive or end.
  bool expects_event() const { return NextEvent() != Duration::max(); }
  // Summed over the jobs: the time since each arrived, up to its end, over its shortest run time.
  double Slowdown() const;

  bool finished() const;
  // Jobs wait, but nothing has happened for a year.
  bool stalled() const;

 private:
  struct Waiting {
    const Job* job = nullptr;
    std::vector<Pod> pods;  // One for each shape.
  };

  Duration NextEvent() const;
  void Advance();
  void Look();
  void SkipToChoice();

  std::shared_ptr<const Scenario> scenario_;
  Workload jobs_;
  size_t visible_;
  Simulation simulation_;
  Resources largest_;
  size_t arrived_ = 0;
  std::deque<Waiting> waiting_;
  std::vector<Candidate> candidates_;
  Duration idle_{0};
};

}  // namespace orslot
