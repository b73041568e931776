#include "extender/server/work_pool.h"

#include <spdlog/spdlog.h>

#include <algorithm>

namespace orslot {
namespace {

using namespace std::chrono_literals;

Duration PauseBefore(int attempt) {
  return std::min<Duration>(25ms * (1 << std::min(attempt, 8)), 5s);
}

}  // namespace

WorkPool::WorkPool(int threads, Duration pause) : pause_(pause) {
  for (int i = 0; i < threads; ++i) threads_.emplace_back([this] { Work(); });
}

WorkPool::~WorkPool() {
  {
    const std::lock_guard lock(mutex_);
    stop_.request_stop();
  }
  work_.notify_all();
  threads_.clear();
}

void WorkPool::Submit(std::string key, Job job, Duration delay) {
  const std::lock_guard lock(mutex_);
  if (const auto older = by_key_.find(key); older != by_key_.end()) {
    older->second->second = {std::move(key), std::move(job)};
    return;
  }
  Enqueue({std::move(key), std::move(job)}, Clock::now() + delay);
}

void WorkPool::Drain(Duration at_most) {
  std::unique_lock lock(mutex_);
  progress_.wait_for(lock, at_most, [&] {
    return running_.empty() && (waiting_.empty() || waiting_.begin()->first > Clock::now());
  });
}

size_t WorkPool::size() const {
  const std::lock_guard lock(mutex_);
  return waiting_.size();
}

void WorkPool::Work() {
  std::unique_lock lock(mutex_);
  while (!stop_.stop_requested()) {
    const auto next = NextFree();
    if (next == waiting_.end()) {
      work_.wait(lock);
      continue;
    }
    if (const Clock::time_point due = next->first; due > Clock::now()) {
      work_.wait_until(lock, due);
      continue;
    }
    Entry entry = std::move(waiting_.extract(next).mapped());
    by_key_.erase(entry.key);
    const auto running = running_.insert(entry.key);
    if (!waiting_.empty()) work_.notify_one();  // Somebody must mind the next timer.

    lock.unlock();
    Then then = Then::kDone;
    try {
      then = entry.job(entry.attempt);
    } catch (const std::exception& error) {
      spdlog::error("{}: {}", entry.key, error.what());
      then = Then::kRetry;
    }
    std::this_thread::sleep_for(pause_);
    lock.lock();

    running_.erase(running);
    if (then == Then::kRetry && !by_key_.contains(entry.key)) {
      const Clock::time_point due = Clock::now() + PauseBefore(++entry.attempt);
      Enqueue(std::move(entry), due);
    }
    progress_.notify_all();
  }
}

void WorkPool::Enqueue(Entry entry, Clock::time_point due) {
  const auto queued = waiting_.emplace(due, std::move(entry));
  if (!queued->second.key.empty()) by_key_.emplace(queued->second.key, queued);
  work_.notify_one();
}

WorkPool::Waiting::iterator WorkPool::NextFree() {
  return std::find_if(waiting_.begin(), waiting_.end(), [&](const auto& waiting) {
    return waiting.second.key.empty() || !running_.contains(waiting.second.key);
  });
}

}  // namespace orslot
