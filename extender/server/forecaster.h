// Keeps the expected starts current: whenever the cluster has changed, it runs a snapshot forward
// on a thread of its own, and tells the Scheduler what came of that.

#pragma once

#include <thread>
#include "extender/server/engine.h"

namespace orslot {

// How long the Scheduler should wait for it before it tells a new pod why it waits.
inline constexpr Duration kForecastPatience = std::chrono::seconds(2);

class Forecaster {
 public:
  // Starts at once. The engine must run for as long as it lives.
  Forecaster(Engine& engine, const SchedulerConfig& config)
      : engine_(engine),
        config_(config),
        thread_([this](const std::stop_token& stop) { Run(stop); }) {}

 private:
  void Run(const std::stop_token& stop);
  // Returns when it should be done again, even if nothing has changed.
  Time Forecast(const std::stop_token& stop);

  Engine& engine_;
  const SchedulerConfig& config_;
  std::jthread thread_;
};

}  // namespace orslot
