// A node as its object describes it.

#pragma once

#include <map>
#include <string>
#include <vector>

#include "model/api/constraints.h"
#include "model/api/resources.h"
#include "model/api/time.h"

namespace orslot {

// The kubelet's default, for files that leave a node's number of pods out.
inline constexpr Amount kKubeletPods = 110 * kUnit;

// How long a new node may take to become ready, as Cluster Autoscaler has it.
inline constexpr Duration kNodeStartup = std::chrono::minutes(15);

// True attracts the namespaces that have the keyword; false vetoes them.
using Keywords = std::map<std::string, bool, std::less<>>;

struct NodeSpec {
  std::string name;
  Labels labels;
  std::vector<Taint> taints;  // With those that a cordon or a failed Ready condition implies.
  Resources allocatable;
  std::vector<Resources> sockets;  // From the annotation; empty if there is none.
  int shared_gpus = 0;
  Resources custom;  // Counted by orslot alone.
  Keywords keywords;
  std::vector<Period> maintenance;  // As ParsePeriods gives them.
  // Devices besides those allocatable: unhealthy, or not registered. 0 if their number is unknown.
  Resources unready;
  Time created;
  bool restarts_all_containers = true;  // Among its declaredFeatures, or it has no kubelet to ask.
  std::vector<std::string> problems;    // What was wrong, and left out, in labels and annotations.

  bool operator==(const NodeSpec&) const = default;
};

}  // namespace orslot
