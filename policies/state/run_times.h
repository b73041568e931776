// How long the latest pods of each owner, CronJob and profile took to succeed.

#pragma once

#include <optional>
#include <string_view>
#include <unordered_map>
#include <vector>
#include "model/pod/pod.h"
#include "policies/history/run_record.h"

namespace orslot {

class RunTimes {
 public:
  void Learn(const RunTimeKey& run_time_key, std::string_view shape, Duration took,
             double speed = 1, Time ended = {}, uint64_t id = 0);
  // One that has succeeded. It may be told of again, and in any order.
  void Learn(const RunRecord& run);
  // The median of the nearest family that has run in this shape, or failing that, in any.
  std::optional<Duration> Guess(const RunTimeKey& run_time_key, std::string_view shape,
                                double speed = 1) const;
  // Grows when a guess may have changed.
  uint64_t version() const { return version_; }

  // The family of all the namespace's pods, for a guess that is better than none.
  static RunTimeKey OfNamespace(std::string_view ns) {
    return {static_cast<Digest>(StableHash(ns))};
  }

 private:
  struct Run {
    size_t shape = 0;  // Its label's hash.
    Duration took{0};
    double speed = 1;
    Time ended;
    uint64_t id = 0;
  };
  using Runs = std::unordered_map<Digest, std::vector<Run>>;

  const std::vector<Run>* Find(Digest family) const;

  // Each Job is a new owner. When `recent_` is full it takes the place of `older_`, so only a
  // family that is never heard of again is forgotten.
  Runs recent_;
  Runs older_;
  uint64_t version_ = 0;
};

}  // namespace orslot
