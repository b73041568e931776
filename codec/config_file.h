// The configuration file. docs/configuration.md describes each key.

#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "policies/config.h"

namespace orslot {

struct Config {
  SchedulerConfig scheduler;

  // The rest concerns only the server.
  std::string scheduler_name = "orslot";
  // What platforms rename the default scheduler to.
  std::vector<std::string> take_over_schedulers = {"gke.io/optimize-utilization-scheduler"};
  std::vector<std::string> take_resources;
  std::string own_priority_class = "orslot";
  std::string log_level = "info";
  bool expected_starts = true;
  struct {
    double qps = 500;
    int burst = 1000;
    Duration watch_timeout = std::chrono::seconds(90);
  } api;
  struct {
    std::string lease = "orslot";
    std::string ns;  // Empty for orslot's own.
    Duration lease_duration = std::chrono::seconds(15);
    Duration renew_deadline = std::chrono::seconds(10);
    Duration retry_period = std::chrono::seconds(2);
    bool follow_scheduler = false;
  } election;
};

inline PodOptions PodOptionsOf(const Config& config) {
  PodOptions options = PodOptionsOf(config.scheduler);
  options.scheduler_name = config.scheduler_name;
  return options;
}

// Throws InputError with the line, the key and the cause.
Config ParseConfig(std::string_view text);

}  // namespace orslot
