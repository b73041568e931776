// The classic small problem behind orslot/Jobs-v0: jobs that are all there at time 0 share two
// resources, and are placed one by one, each at the earliest time that it fits and not before the
// previous start.

#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <vector>

namespace orslot {

class JobsProblem {
 public:
  using Amounts = std::array<int, 2>;

  // Lengths and demands are uniform, from 1. Throws InputError for a size out of range.
  JobsProblem(int jobs, int longest, int capacity, uint64_t seed);

  // The demand of the one job of this length that can be seen; empty if none is left.
  std::optional<Amounts> Visible(int length) const;
  // How many more of this length are behind it.
  int Backlog(int length) const;
  // When that job would start. Both throw std::out_of_range if there is none.
  int EarliestStart(int length) const;
  void Place(int length);

  bool done() const { return left_ == 0; }
  int previous_start() const { return previous_start_; }
  // What is in use at each time from the previous start on; nothing is after that.
  const std::vector<Amounts>& occupancy() const { return occupancy_; }
  // The sum of (wait + length) / length over the placed jobs.
  double slowdown() const { return slowdown_; }

 private:
  int capacity_;
  int left_;
  std::vector<std::vector<Amounts>> by_length_;  // The visible one is the last.
  std::vector<Amounts> occupancy_;
  int previous_start_ = 0;
  double slowdown_ = 0;
};

}  // namespace orslot
