// Work that the Scheduler does by itself, a slice at a time. It is due when what it depends on has
// changed, or when it has said that it will be, and it begins no more often than once in `rest`.

#pragma once

#include <algorithm>
#include <functional>
#include <optional>

#include "policies/task.h"

namespace orslot {

class Chore {
 public:
  // `version` is another whenever what the work depends on is. The work returns when it is due
  // again, if nothing changes.
  Chore(const Clock& clock, Duration rest, std::function<uint64_t()> version,
        std::function<Task<Time>()> work)
      : clock_(clock), rest_(rest), version_(std::move(version)), work_(std::move(work)) {}

  bool running() const { return task_.has_value(); }
  // Not after now while it is running.
  Time next_run() const {
    if (task_) return began_;
    return std::max(version_() != seen_ ? std::min(due_, clock_.now()) : due_, began_ + rest_);
  }
  // For a change that has no version.
  void Wake() { due_ = std::min(due_, clock_.now()); }
  // A slice of it, if it is due.
  void Run() {
    if (next_run() > clock_.now()) return;
    if (!task_) {
      began_ = clock_.now();
      due_ = kNever;
      seen_ = version_();
      task_.emplace(work_());
    }
    if (task_->Run(StepBudget(clock_))) return;
    due_ = std::min(due_, task_->result());
    task_.reset();
  }

 private:
  const Clock& clock_;
  const Duration rest_;
  const std::function<uint64_t()> version_;
  const std::function<Task<Time>()> work_;
  uint64_t seen_ = 0;
  Time began_ = Time::min();
  Time due_ = kNever;
  std::optional<Task<Time>> task_;
};

}  // namespace orslot
