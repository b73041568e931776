#pragma once

#include <cstdint>
#include <tuple>

#include "model/api/labels.h"
#include "model/api/time.h"

namespace orslot {

// Names a pod in the queue, from before it has a UID. Never used twice.
using PodSerial = uint64_t;

// A team's waiting pods stand in lines. Services go before batch work, users take turns, and within
// a line the QueueKey decides.
struct Line {
  bool batch = true;
  Digest user = 0;  // Of its team's `shareBy` label; 0 without one.

  auto operator<=>(const Line&) const = default;
};

// A pod's place in the queue, namespaces aside. Lower goes first. A workload's is its first pod's.
struct QueueKey {
  int32_t priority = 0;
  Time since;
  PodSerial serial = 0;
  bool rejoins = false;  // It takes the place of a member that a running group has lost.
  Time bumped;           // As Marks::bumped. The latest goes first.
  Line line;

  bool operator==(const QueueKey&) const = default;
  bool operator<(const QueueKey& other) const {
    return std::tie(other.priority, other.bumped, other.rejoins, since, serial) <
           std::tie(priority, bumped, rejoins, other.since, other.serial);
  }
  // All that comes before turns and age within a team. Higher goes first.
  auto Level() const { return std::tuple(priority, bumped, rejoins, !line.batch); }
  bool IsAheadInTeam(const QueueKey& other) const {
    return std::tuple(other.Level(), since, serial) <
           std::tuple(Level(), other.since, other.serial);
  }
};

}  // namespace orslot
