// The Allocation object: a team's namespaces, budget, guarantee and limit.

#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "model/api/constraints.h"
#include "model/api/resources.h"
#include "model/pod/time_limit.h"
#include "policies/balances/credits.h"

namespace orslot {

using TopUps = std::map<std::string, Credits>;  // By id.

enum class WhenEmpty { kHold, kYield, kBorrow };

struct Refill {
  enum class Every { kDay, kWeek, kMonth };

  Credits credits = 0;
  Every every = Every::kMonth;
  bool operator==(const Refill&) const = default;

  // The first boundary after `time`, in UTC. Weeks begin on Monday.
  Time NextAfter(Time time) const;
  std::string_view period_name() const {
    return every == Every::kDay ? "day" : (every == Every::kWeek ? "week" : "month");
  }
};

struct ResourceRule {
  Labels node_selector;
  Resources resources;
  Period period;  // In which it holds.
  bool operator==(const ResourceRule&) const = default;
};

// What an Allocation says of room, and of how long a pod may hold it.
struct TeamQuota {
  std::vector<std::string> namespaces;  // If empty, the one of the Allocation's own name.
  std::string parent;
  std::vector<ResourceRule> guaranteed;
  std::vector<ResourceRule> limit;
  std::vector<ResourceRule> lending_limit;
  TimeLimits time_limits;
  std::string problem;  // Why those four could not be read. The schema cannot check all of them.
  bool operator==(const TeamQuota&) const = default;
};

struct AllocationSpec {
  Credits initial = 0;
  Rate rate = 0;
  std::optional<Credits> max;
  std::optional<Time> start;
  Time end = kNever;
  WhenEmpty when_empty = WhenEmpty::kHold;
  std::vector<std::string> keywords;
  TopUps top_ups;
  std::optional<Refill> refill;
  std::optional<Credits> max_debt;
  bool has_credits = true;  // Otherwise its use is only counted, and it never waits for credits.
  TeamQuota team_quota;
  std::string share_by;  // A pod label; empty for none.
  bool operator==(const AllocationSpec&) const = default;
};

// A condition of the status.
struct Finding {
  std::string fault;  // Why it is false; empty if it is true.
  Time changed;

  bool operator==(const Finding&) const = default;
};

// A team's room as people are shown it, with an entry for each rule: "GPUs 4 (H100)".
struct RoomInWords {
  std::vector<std::string> guaranteed;
  std::vector<std::string> limit;
  std::vector<std::string> in_use;
  std::vector<std::string> borrowed;
  bool operator==(const RoomInWords&) const = default;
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
  Finding within_share;
  Finding valid;
  Finding guarantee_fits;
  Resources in_use;  // With its children's.
  Resources borrowed;
  Finding effective;
  Finding guarantee_kept;
  std::map<std::string, double> recent_use_by;  // By the value of the `shareBy` label.
  RoomInWords words;
};

struct Allocation {
  std::string name;
  std::string uid;
  std::optional<Time> created;
  AllocationSpec spec;
  std::optional<AllocationStatus> status;

  std::vector<std::string> namespaces() const {
    return spec.team_quota.namespaces.empty() ? std::vector{name} : spec.team_quota.namespaces;
  }
};

}  // namespace orslot
