// One namespace's runs. It counts each pod once, however often it is told of it, and joins the
// members of a group into one run.

#pragma once

#include <chrono>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "policies/history/run_record.h"

namespace orslot {

inline constexpr size_t kMostRuns = 1000;
inline constexpr std::chrono::days kRunsKeptFor(30);
inline constexpr size_t kMostNodesOfARun = 256;

class RunBook {
 public:
  explicit RunBook(std::vector<RunRecord> runs = {});

  // Takes one pod's run. Returns the run that now has it, or null if one had already. That is valid
  // until the next call.
  const RunRecord* Add(RunRecord pod);
  // In the order in which they were begun.
  const std::vector<RunRecord>& runs() const { return runs_; }
  // Those that are kept, the last to end first.
  std::vector<RunRecord> Kept(Time now) const;

 private:
  std::vector<RunRecord> runs_;
  std::unordered_set<uint64_t> counted_;
  std::unordered_map<uint64_t, std::vector<size_t>> by_group_;
};

}  // namespace orslot
