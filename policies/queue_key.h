#pragma once

#include <cstdint>
#include <tuple>

#include "model/api/time.h"

namespace orslot {

// Names a pod in the queue, from before it has a UID. Never used twice.
using PodSerial = uint64_t;

// A pod's place in the queue, namespaces aside. Lower goes first. A workload's is its first pod's.
struct QueueKey {
  int32_t priority = 0;
  Time since;
  PodSerial serial = 0;
  bool rejoins = false;  // It takes the place of a member that a running group has lost.
  Time bumped;           // As Marks::bumped. The latest goes first.

  bool operator==(const QueueKey&) const = default;
  bool operator<(const QueueKey& other) const {
    return std::tie(other.priority, other.bumped, other.rejoins, since, serial) <
           std::tie(priority, bumped, rejoins, other.since, other.serial);
  }
};

}  // namespace orslot
