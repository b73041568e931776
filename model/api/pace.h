// A limit on how often something is done: a token bucket, on time that is passed in.

#pragma once

#include <algorithm>
#include "model/api/time.h"

namespace orslot {

class Pace {
 public:
  // `burst` at once, and after that one in each `interval`.
  Pace(Duration interval, int burst) : interval_(interval), credit_(interval * (burst - 1)) {}

  // When the next is allowed.
  Time next() const { return next_; }
  // It may take more than there is, which the next ones then wait for.
  void Spend(Time now, int64_t times = 1) {
    next_ = std::max(next_, now - credit_) + interval_ * times;
  }

 private:
  Duration interval_;
  Duration credit_;
  Time next_;
};

}  // namespace orslot
