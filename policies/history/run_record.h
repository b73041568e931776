// One run of a lone pod or a group, from its start to its end.

#pragma once

#include <string>
#include <vector>

#include "model/pod/pod.h"
#include "policies/balances/usage.h"

namespace orslot {

struct RunRecord {
  std::vector<uint64_t> members;  // IdOf each pod that is counted in it. The first names the run.
  std::string ns;
  TopOwner name;
  std::string pod;     // The first.
  uint64_t group = 0;  // IdOf its group's key; 0 for a lone pod.
  std::string shape;
  std::vector<std::string> nodes;
  Duration waited{0};
  Time since;  // From when it, or some member of its group, has held room.
  Time start;
  Time end;
  RunEnding ending;
  Time ending_at;  // The end of the pod that `ending` is of.
  Usage usage;
  Duration lost{0};  // The work that it had not saved.
  RunTimeKey run_time_key{};
  double speed = 1;
  bool complete = true;  // No member of its group runs on.

  // Short enough to store for each pod.
  static uint64_t IdOf(std::string_view uid) { return StableHash(uid) >> 16; }
  bool was_evicted() const {
    const std::string& reason = ending.reason;
    return reason != "Succeeded" && reason != "Failed" && reason != "Deleted" &&
           reason != "TimeLimit";
  }
};

}  // namespace orslot
