// The Allocation object: a namespace's budget.

#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "policies/balances/credits.h"

namespace orslot {

using TopUps = std::map<std::string, Credits>;  // By id.

struct AllocationSpec {
  Credits initial = 0;
  Rate rate = 0;
  std::optional<Credits> max;
  std::optional<Time> start;
  Time end = kNever;
  bool yields = false;  // whenEmpty: Yield
  std::vector<std::string> keywords;
  TopUps top_ups;
  bool operator==(const AllocationSpec&) const = default;
};

// Everything up to `as_of`. Written whole, so that a restart charges nothing twice.
struct AllocationStatus {
  Credits balance = 0;
  Credits used = 0;
  Credits accrued = 0;
  Credits reserved = 0;  // For people; a restart derives it from the pods.
  double recent_use = 0;
  TopUps applied;
  std::optional<Time> as_of;
  std::string over_share;  // Why WithinShare is false; empty if it is true.
  Time share_changed;
};

struct Allocation {
  std::string name;  // Of its namespace.
  std::string uid;
  std::optional<Time> created;
  AllocationSpec spec;
  std::optional<AllocationStatus> status;
};

}  // namespace orslot
