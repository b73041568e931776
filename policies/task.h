// Work that is done a slice at a time, so that no plan or pass keeps the verbs waiting.
//
// A function that returns Task<T> is a coroutine. It may be left at each `co_yield kPause`, and
// inside any Task that it awaits. Events and verbs run meanwhile, so across a pause it keeps only
// ids and what it shares ownership of. Its reference parameters must outlive it.
//
//   const WorkloadPlan plan = co_await PlanWorkload(what_if, request);
//
// GCC 12 destroys a braced temporary inside a `co_await` twice, so name such an argument first.

#pragma once

#include <algorithm>
#include <coroutine>
#include <optional>
#include <utility>

#include "policies/clock.h"
#include "policies/tuning.h"

namespace orslot {

// The steps that one turn of the Scheduler may take.
class StepBudget {
 public:
  explicit StepBudget(const Clock& clock, int64_t slices = 1)
      : clock_(clock), end_(clock.steps() + clock.steps_per_slice() * slices) {}
  // For a plan that a webhook waits for, and every other tenant behind it.
  static StepBudget OfVerb(const Clock& clock) {
    return StepBudget(clock, kStepsPerVerb / std::min(clock.steps_per_slice(), kStepsPerVerb));
  }

  bool spent() const { return clock_.steps() >= end_; }

 private:
  const Clock& clock_;
  const int64_t end_;
};

struct Pause {};
inline constexpr Pause kPause;
struct Done {};

// One call in a chain of Tasks that await each other.
struct TaskFrame {
  std::coroutine_handle<> handle;
  TaskFrame* caller = nullptr;
  TaskFrame* callee = nullptr;
};

template <typename Result = Done>
class [[nodiscard]] Task {
 public:
  struct promise_type : TaskFrame {
    std::optional<Result> result;

    Task get_return_object() {
      handle = Handle::from_promise(*this);
      return Task(this);
    }
    std::suspend_always initial_suspend() { return {}; }
    std::suspend_always final_suspend() noexcept { return {}; }
    std::suspend_always yield_value(Pause /*pause*/) { return {}; }
    void return_value(Result value) { result = std::move(value); }
    void unhandled_exception() { throw; }
  };

  Task(Task&& other) noexcept
      : frame_(std::exchange(other.frame_, nullptr)), innermost_(other.innermost_) {}
  ~Task() {
    if (frame_ != nullptr) frame_->handle.destroy();
  }

  // Works up to the next pause. Returns whether more is left, and must not be called otherwise.
  bool Step() {
    while (innermost_ != nullptr) {
      innermost_->handle.resume();
      if (innermost_->handle.done()) {
        innermost_ = innermost_->caller;
      } else if (innermost_->callee != nullptr) {
        innermost_ = std::exchange(innermost_->callee, nullptr);
      } else {
        return true;
      }
    }
    return false;
  }
  // As Step, at least once and then until the budget is spent.
  bool Run(const StepBudget& budget) {
    while (Step()) {
      if (budget.spent()) return true;
    }
    return false;
  }
  Result& result() { return *frame_->result; }

  // All at once, for a caller that must answer now.
  Result Finish() && {
    while (Step()) {
    }
    return std::move(result());
  }
  // The same, or nothing if it takes more than `budget`. It then undoes nothing that it has begun.
  std::optional<Result> FinishWithin(const StepBudget& budget) && {
    if (Run(budget)) return std::nullopt;
    return std::move(result());
  }

  // For `co_await`.
  bool await_ready() const { return false; }
  template <typename Caller>
  void await_suspend(std::coroutine_handle<Caller> caller) {
    frame_->caller = &caller.promise();
    caller.promise().callee = frame_;
  }
  Result await_resume() { return std::move(result()); }

 private:
  using Handle = std::coroutine_handle<promise_type>;

  explicit Task(promise_type* frame) : frame_(frame), innermost_(frame) {}

  promise_type* frame_;
  TaskFrame* innermost_;
};

}  // namespace orslot
