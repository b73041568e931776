// How long the latest pods of each owner, CronJob and profile took to succeed.

#pragma once

#include <optional>
#include <string_view>
#include <unordered_map>
#include <vector>
#include "model/pod/pod.h"

namespace orslot {

class RunTimes {
 public:
  void Learn(const RunTimeKey& run_time_key, std::string_view shape, Duration took);
  // The median of the nearest family that has run in this shape, or failing that, in any.
  std::optional<Duration> Guess(const RunTimeKey& run_time_key, std::string_view shape) const;

 private:
  struct Run {
    size_t shape = 0;  // Its label's hash.
    Duration took{0};
  };
  using Runs = std::unordered_map<Digest, std::vector<Run>>;

  const std::vector<Run>* Find(Digest family) const;

  // Each Job is a new owner. When `recent_` is full it takes the place of `older_`, so only a
  // family that is never heard of again is forgotten.
  Runs recent_;
  Runs older_;
};

}  // namespace orslot
