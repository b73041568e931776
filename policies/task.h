// Work that is done a slice at a time, so that no plan or pass keeps the verbs waiting.
//
// A function that returns Task<T> is a coroutine, and may be left at each `co_yield kPause`.
// Events and verbs run meanwhile, so across a pause it keeps only ids and what it shares ownership
// of. Its reference parameters must outlive it.
//
//   Task<WorkloadPlan> planning = PlanWorkload(what_if, request);
//   while (planning.Step()) co_yield kPause;
//   Use(planning.result());

#pragma once

#include <coroutine>
#include <optional>
#include <utility>

#include <algorithm>
#include "policies/state/cluster_state.h"

namespace orslot {

// What looking at one node, looking at one pod, and handling one pod or class count as.
inline constexpr int64_t kStepsPerNode = 20;
inline constexpr int64_t kStepsPerGlance = 400;
inline constexpr int64_t kStepsPerPod = 2000;

// The steps that one turn of the Scheduler may take.
class StepBudget {
 public:
  explicit StepBudget(const ClusterState& cluster, int64_t times = 1)
      : cluster_(cluster), end_(cluster.steps() + cluster.config().steps_per_slice * times) {}

  // For a plan that a webhook waits for, and every other tenant behind it.
  static StepBudget OfVerb(const ClusterState& cluster) {
    constexpr int64_t kSteps = 2'000'000;
    return StepBudget(cluster, kSteps / std::min(cluster.config().steps_per_slice, kSteps));
  }

  bool spent() const { return cluster_.steps() >= end_; }

 private:
  const ClusterState& cluster_;
  const int64_t end_;
};

struct Pause {};
inline constexpr Pause kPause;

struct Done {};

template <typename Result>
class [[nodiscard]] Task {
 public:
  struct promise_type {
    std::optional<Result> result;

    Task get_return_object() { return Task(Handle::from_promise(*this)); }
    std::suspend_always initial_suspend() { return {}; }
    std::suspend_always final_suspend() noexcept { return {}; }
    std::suspend_always yield_value(Pause /*pause*/) { return {}; }
    void return_value(Result value) { result = std::move(value); }
    void unhandled_exception() { throw; }
  };

  Task(Task&& other) noexcept : handle_(std::exchange(other.handle_, {})) {}
  ~Task() {
    if (handle_) handle_.destroy();
  }

  // Works up to the next pause. Returns whether more is left, and must not be called otherwise.
  bool Step() {
    handle_.resume();
    return !handle_.done();
  }
  // As Step, at least once and then until the slice is spent.
  bool Run(const StepBudget& slice) {
    while (Step()) {
      if (slice.spent()) return true;
    }
    return false;
  }
  Result& result() { return *handle_.promise().result; }
  // All at once, for a caller that must answer now.
  Result Finish() && {
    while (Step()) {
    }
    return std::move(result());
  }

  // The same, or nothing if it takes more than `slice`. It then undoes nothing that it has begun.
  std::optional<Result> FinishWithin(const StepBudget& slice) && {
    if (Run(slice)) return std::nullopt;
    return std::move(result());
  }

 private:
  using Handle = std::coroutine_handle<promise_type>;

  explicit Task(Handle handle) : handle_(handle) {}

  Handle handle_;
};

}  // namespace orslot
