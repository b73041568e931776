// What an operator can set about scheduling. docs/configuration.md describes each key.

#pragma once

#include <optional>
#include <string>
#include <vector>

#include "model/api/devices.h"
#include "model/api/time.h"
#include "model/graph/options.h"
#include "policies/balances/prices.h"

namespace orslot {

// A class of devices that stands for a resource. In one for `nvidia.com/mig`, each device stands
// for the slice that its `profile` names.
struct DeviceClassRule {
  std::string name;
  std::string resource;
  std::optional<DeviceSelector> selector;  // In place of the class's own.
};

struct SchedulerConfig {
  std::string gpu_resource = "nvidia.com/gpu";
  std::string gpu_model_label = "nvidia.com/gpu.product";
  std::string zone_label = "topology.kubernetes.io/zone";
  std::string rack_label = "orslot.io/rack";
  bool narrow_filter = false;
  bool pin_to_node = false;
  std::string placement = "default";
  bool extended_resource_toleration = true;
  std::vector<DeviceClassRule> device_classes = {{"gpu.nvidia.com", "nvidia.com/gpu"},
                                                 {"mig.nvidia.com", "nvidia.com/mig"},
                                                 {"gpu.amd.com", "amd.com/gpu"}};
  std::string shared_gpu_runtime_class;

  Duration starvation_after = std::chrono::minutes(10);
  double reserved_share = 0.1;  // Of the nodes; 0 turns reservations off.
  std::optional<Duration> wait_timeout;
  Duration ticket_timeout = std::chrono::seconds(60);
  Duration group_timeout = std::chrono::seconds(30);
  std::optional<Duration> group_recovery_timeout;
  std::vector<std::string> preemptible_owners;  // Each as "group/Kind".
  Duration min_run_time{0};
  Duration move_after = std::chrono::minutes(5);
  Duration start_grace = std::chrono::minutes(10);
  std::optional<Duration> start_timeout;
  bool autoscaling = false;
  int autoscaling_pods = 50;
  Duration provision_timeout = std::chrono::minutes(5);

  Prices prices = Prices::Default(gpu_resource);
  Duration default_duration = std::chrono::minutes(10);
  std::optional<double> flops_per_credit;
  double allocation_share = 0.5;
  double max_allocation_share = 0.1;
  Duration usage_half_life = std::chrono::hours(24);
  std::vector<std::string> usage_labels;

  std::string own_namespace;  // The server sets it.

  // For simulations and tests; the configuration file has no keys for these.
  std::string order = "greedy";
  bool explain_waits = true;
  bool save_balances = true;
  Duration forecast_patience{0};  // For which a new pod is told nothing until it has a forecast.
  std::optional<Duration> safety_net_period = std::chrono::minutes(5);
  int64_t steps_per_slice = 1'000'000;  // A few milliseconds.
};

// The part of it that reading and shaping a pod depend on.
struct PodOptions {
  std::string gpu_resource = "nvidia.com/gpu";
  bool extended_resource_toleration = true;
  std::vector<std::string> usage_labels;
  std::vector<std::string> preemptible_owners;
  std::string scheduler_name = "orslot";
};

GraphOptions GraphOptionsOf(const SchedulerConfig& config);
inline PodOptions PodOptionsOf(const SchedulerConfig& config) {
  return {config.gpu_resource, config.extended_resource_toleration, config.usage_labels,
          config.preemptible_owners};
}

}  // namespace orslot
