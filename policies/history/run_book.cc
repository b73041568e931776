#include "policies/history/run_book.h"

#include <algorithm>

namespace orslot {
namespace {

// Which member's ending stands for the group's. A launcher's success outweighs the deletion of its
// workers.
int WeightOf(const RunRecord& run) {
  const std::string& reason = run.ending.reason;
  if (reason == "Deleted") return 0;
  if (reason == "Succeeded") return 1;
  return reason == "Failed" ? 2 : 3;
}

bool IsPartOf(const RunRecord& pod, const RunRecord& run) {
  const bool came_back = WeightOf(run) == 3 && pod.start >= run.ending_at;
  return pod.since < run.end && run.since < pod.end && !came_back;
}

void Join(RunRecord pod, RunRecord& run) {
  // A member that began after another had ended has taken its place.
  const bool was_replaced = run.start >= pod.end;
  if (pod.start >= run.ending_at || (WeightOf(pod) > WeightOf(run) && !was_replaced)) {
    run.ending = std::move(pod.ending);
    run.ending_at = pod.end;
  }
  run.members.push_back(pod.members[0]);
  if (run.nodes.size() < kMostNodesOfARun && std::ranges::count(run.nodes, pod.nodes[0]) == 0)
    run.nodes.push_back(std::move(pod.nodes[0]));
  if (pod.start <= run.start) run.waited = pod.waited;
  run.since = std::min(run.since, pod.since);
  run.start = std::min(run.start, pod.start);
  run.end = std::max(run.end, pod.end);
  run.usage += pod.usage;
  run.lost = std::max(run.lost, pod.lost);
  run.complete = pod.complete;
}

}  // namespace

RunBook::RunBook(std::vector<RunRecord> runs) : runs_(std::move(runs)) {
  for (size_t i = 0; i < runs_.size(); ++i) {
    counted_.insert(runs_[i].members.begin(), runs_[i].members.end());
    if (runs_[i].group != 0) by_group_[runs_[i].group].push_back(i);
  }
}

const RunRecord* RunBook::Add(RunRecord pod) {
  if (!counted_.insert(pod.members[0]).second) return nullptr;
  if (pod.group != 0) {
    std::vector<size_t>& of_group = by_group_[pod.group];
    for (const size_t i : of_group) {
      if (!IsPartOf(pod, runs_[i]) || runs_[i].members.size() >= size_t{2} * kMaxWorkers) continue;
      Join(std::move(pod), runs_[i]);
      return &runs_[i];
    }
    of_group.push_back(runs_.size());
  }
  return &runs_.emplace_back(std::move(pod));
}

std::vector<RunRecord> RunBook::Kept(Time now) const {
  std::vector<RunRecord> kept = runs_;
  std::erase_if(kept, [&](const RunRecord& run) { return run.end + kRunsKeptFor <= now; });
  std::ranges::sort(kept, std::greater(),
                    [](const RunRecord& run) { return std::pair(run.end, run.members[0]); });
  kept.resize(std::min(kept.size(), kMostRuns));
  return kept;
}

}  // namespace orslot
