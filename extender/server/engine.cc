#include "extender/server/engine.h"

#include <algorithm>
#include <utility>
#include <vector>

namespace orslot {
namespace {

constexpr size_t kMostWaitingEvents = 4096;

}  // namespace

Engine::Engine(SchedulerConfig config)
    : config_(std::move(config)),
      steady_origin_(std::chrono::steady_clock::now()),
      wall_origin_(std::chrono::floor<Duration>(std::chrono::system_clock::now())) {
  Renew(Scheduler::Role::kFollower);
}

void Engine::Start(Sink sink) {
  sink_ = std::move(sink);
  thread_ = std::thread([this] { Loop(); });
}

void Engine::Stop() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  work_.notify_all();
  progress_.notify_all();
  if (thread_.joinable()) thread_.join();
}

void Engine::Post(Task task) {
  {
    const std::lock_guard lock(mutex_);
    requests_.push_back(std::move(task));
  }
  work_.notify_one();
}

void Engine::Reset(Scheduler::Role role) {
  Ask([&](Scheduler& /*old*/) {
    Perform(SIZE_MAX);
    Renew(role);
    const std::lock_guard lock(mutex_);
    events_.clear();
    started_ = false;
  });
}

bool Engine::WaitUntilStarted(Duration at_most) {
  std::unique_lock lock(mutex_);
  return progress_.wait_for(lock, at_most, [&] { return started_; });
}

void Engine::Enqueue(Task event, size_t worth_waking_for) {
  std::unique_lock lock(mutex_);
  progress_.wait(lock, [&] { return stopping_ || events_.size() < kMostWaitingEvents; });
  events_.push_back(std::move(event));
  if (events_.size() < worth_waking_for) return;
  lock.unlock();
  work_.notify_one();
}

void Engine::Loop() {
  std::vector<Task> turn;
  std::unique_lock lock(mutex_);
  while (!stopping_) {
    const Time due =
        actions_.empty() ? std::min(scheduler_->next_run(), Now() + std::chrono::hours(1)) : Now();
    work_.wait_until(lock, steady_origin_ + (due - wall_origin_),
                     [&] { return stopping_ || !requests_.empty() || !events_.empty(); });
    // Events first: they came before the requests, or at least no later.
    while (!events_.empty() && turn.size() < kEventsPerTurn) {
      turn.push_back(std::move(events_.front()));
      events_.pop_front();
    }
    std::ranges::move(requests_, std::back_inserter(turn));
    requests_.clear();
    // Letting the watches go on only at half lets them work in long runs.
    if (events_.size() <= kMostWaitingEvents / 2) progress_.notify_all();
    lock.unlock();

    scheduler_->SetTime(Now());
    for (const Task& task : turn) task(*scheduler_);
    turn.clear();
    Perform(kActionsPerTurn);

    lock.lock();
    if (std::exchange(started_, scheduler_->started()) != scheduler_->started()) {
      progress_.notify_all();
    }
  }
}

void Engine::Renew(Scheduler::Role role) {
  scheduler_ = std::make_unique<Scheduler>(config_, role);
  scheduler_->SetTime(Now());
}

void Engine::Perform(size_t most) {
  std::ranges::move(scheduler_->Run(), std::back_inserter(actions_));
  for (; !actions_.empty() && most > 0; --most, actions_.pop_front())
    sink_(actions_.front(), scheduler_->now());
}

Time Engine::Now() const {
  return wall_origin_ +
         std::chrono::floor<Duration>(std::chrono::steady_clock::now() - steady_origin_);
}

}  // namespace orslot
