// The Scheduler's two measures of time. Its owner tells it the time of day. Its own work is counted
// in steps, so that a run is the same on every machine.

#pragma once

#include <algorithm>
#include <cstdint>

#include "model/api/time.h"

namespace orslot {

class Clock {
 public:
  explicit Clock(int64_t steps_per_slice) : steps_per_slice_(steps_per_slice) {}

  Time now() const { return now_; }
  // An earlier time than the last is ignored.
  void Set(Time now) { now_ = std::max(now_, now); }

  int64_t steps() const { return steps_; }
  void CountSteps(int64_t steps) { steps_ += steps; }
  int64_t steps_per_slice() const { return steps_per_slice_; }

 private:
  const int64_t steps_per_slice_;
  Time now_;
  int64_t steps_ = 0;
};

}  // namespace orslot
