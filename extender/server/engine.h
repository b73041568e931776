// The thread that owns the Scheduler. Other threads hand it work; it never waits for the network.

#pragma once

#include <chrono>
#include <condition_variable>
#include <deque>
#include <functional>
#include <future>
#include <memory>
#include <mutex>
#include <thread>

#include "policies/scheduler.h"

namespace orslot {

// Thread-safe.
class Engine {
 public:
  using Task = std::function<void(Scheduler&)>;
  // Called on the engine's thread, so it must not block.
  using Sink = std::function<void(const Action&, Time now)>;

  explicit Engine(SchedulerConfig config);
  ~Engine() { Stop(); }

  void Start(Sink sink);
  // Nothing runs once this has returned. No other thread may be in Ask.
  void Stop();

  // For requests: runs soon, however many events are waiting.
  void Post(Task task);
  // As Post, and waits for the result.
  template <typename Question>
  auto Ask(Question question) {
    using Answer = std::invoke_result_t<Question, Scheduler&>;
    auto task = std::make_shared<std::packaged_task<Answer(Scheduler&)>>(std::move(question));
    std::future<Answer> answer = task->get_future();
    Post([task](Scheduler& scheduler) { (*task)(scheduler); });
    return answer.get();
  }
  // For a view that is copied a slice at a time, with requests let in between. Empty unless the
  // Scheduler grants.
  template <typename View>
  std::optional<View> Gather(std::optional<View> (Scheduler::*slice)()) {
    std::optional<View> view;
    while (Ask([&](Scheduler& scheduler) {
      return scheduler.granting() && !(view = (scheduler.*slice)());
    })) {
    }
    return view;
  }

  // For watches: in order, and blocking while many wait, so that a list takes bounded memory.
  void PostEvent(Task task) { Enqueue(std::move(task), 1); }
  // As PostEvent, but it may be left until a turn's worth has gathered, or a PostEvent follows.
  void PostListed(Task task) { Enqueue(std::move(task), kEventsPerTurn); }

  // Performs the old Scheduler's last actions, drops its events, and begins a new one.
  void Reset(Scheduler::Role role);
  // Returns whether the present Scheduler has been started.
  bool WaitUntilStarted(Duration at_most);

 private:
  // A request waits for no more events than this.
  static constexpr size_t kEventsPerTurn = 32;
  // Nor for more actions, each of which is logged and turned into a request.
  static constexpr size_t kActionsPerTurn = 128;

  void Enqueue(Task event, size_t worth_waking_for);
  void Loop();
  void Renew(Scheduler::Role role);
  void Perform(size_t most);
  Time Now() const;

  const SchedulerConfig config_;
  // The wall clock is read once, so that a step in it moves no timer and no balance.
  const std::chrono::steady_clock::time_point steady_origin_;
  const Time wall_origin_;

  Sink sink_;
  std::unique_ptr<Scheduler> scheduler_;
  std::deque<Action> actions_;  // That are still to be performed.

  std::mutex mutex_;
  std::condition_variable work_;
  std::condition_variable progress_;
  std::deque<Task> requests_;
  std::deque<Task> events_;
  bool started_ = false;
  bool stopping_ = false;
  std::thread thread_;
};

}  // namespace orslot
