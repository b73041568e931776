// A copy of what a Scheduler's next decisions depend on. Another Scheduler can go on from it, on
// another thread, and so show when the waiting pods will start.

#pragma once

#include <deque>
#include <map>
#include <memory>
#include <string>
#include <vector>
#include "model/pod/pod.h"

namespace orslot {

struct Snapshot {
  struct Running {
    Pod pod;
    Time end = kNever;
    bool guess = false;
  };
  // It shares what it can with the queue, and with pods that are alike.
  struct Waiting {
    PodRef ref;
    Time since;
    std::shared_ptr<const PodRequirements> requirements;
    std::shared_ptr<const Pending> pending;
    // By label, for the shapes that declare no duration. The empty label stands for any other.
    std::map<std::string, Duration> guesses;
  };
  // What only a Scheduler can read.
  struct Inside;

  Time now;
  std::deque<Running> running;
  std::deque<Waiting> waiting;
  std::vector<std::string> left_out;  // A pod's UID for each workload whose start cannot be told.
  std::shared_ptr<const Inside> inside;
};

}  // namespace orslot
