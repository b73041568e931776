// All that the metrics, the status page, the command line and the simulator can read of the
// Scheduler. Each view is a copy, so it may be kept, and passed to another thread.

#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "policies/actions.h"
#include "policies/balances/usage.h"
#include "policies/queue_key.h"

namespace orslot {

struct NodesView {
  // Shared by the nodes that are alike and equally full.
  struct Load {
    std::shared_ptr<const Room> empty;
    Room room;
  };
  struct Node {
    std::string name;
    std::string zone;
    std::string rack;
    size_t load = 0;  // An index into `loads`.
    bool reserved = false;
    std::vector<std::string> taints;  // Their keys.
    Period maintenance{kNever};       // That is under way, or the next.
  };

  std::vector<Load> loads;
  std::vector<Node> nodes;  // In the order that breaks ties.
};

// One resource, over all nodes. Thousands of the largest amounts would overflow an Amount.
struct ResourceTotal {
  std::string name;
  __int128 capacity = 0;
  __int128 free = 0;
  __int128 reserved = 0;  // The part of that on reserved nodes.
};

struct QueueSummary {
  size_t nodes = 0;
  size_t reserved_nodes = 0;
  size_t tickets = 0;
  size_t pods = 0;  // That are ours and not bound, with those that are only expected.
  // When time alone will next change what a pod may do: by accrual, an `after` or a timeout.
  Time next_deadline = kNever;
};

struct WaitingView {
  std::map<std::pair<std::string, WaitReason>, int> pods;  // By namespace and reason.
  Duration longest{0};
};

struct Explanation {
  WaitReason reason = WaitReason::kCapacity;
  std::string message;      // Each shape's obstacle.
  std::string remedy;       // What would let it start. Follows "It can start when".
  std::string obstruction;  // The part of the message that is Team::obstruction.
  bool operator==(const Explanation&) const = default;
};

struct ExpectedStart {
  Time at = kNever;    // In whole seconds; kNever if it is not known.
  bool guess = false;  // It rests on a duration that nobody has declared.
  bool operator==(const ExpectedStart&) const = default;
};

// A lone pod or a group.
struct WaitingWorkload {
  struct Member {
    std::string name;
    Time since;
  };

  std::string ns;
  TopOwner top_owner;
  TopOwner group_name;
  std::vector<Member> pods;  // Those that wait. Not empty.
  QueueKey key;
  WaitReason reason = WaitReason::kCapacity;
  // Null until it has been worked out. Those that are queued alike share one.
  std::shared_ptr<const Explanation> explanation;
  uint64_t likeness = 0;  // Equal for those; 0 if it is not queued.
  ExpectedStart start;
  std::string team;  // Its Allocation's name, or else its namespace's.
};

inline const TopOwner& NameOf(const WaitingWorkload& workload) {
  return NameOfWorkload(workload.top_owner, workload.group_name);
}

// A lone pod or a group.
struct RunningWorkload {
  std::string ns;
  TopOwner name;
  std::string pod;  // The first.
  uint64_t id = 0;  // As RunRecord::IdOf that.
  size_t pods = 0;
  std::string shape;
  std::vector<std::string> nodes;
  bool covered = false;
  Time since;
  Time end = kNever;  // By its duration or its limit.
  Duration waited{0};
};

// A namespace's running work is copied in parts, so that no verb waits for all of it.
struct RunningSlice {
  std::vector<RunningWorkload> workloads;
  size_t left = 0;  // Pass it on for the next part; 0 after the last.
};

struct QueueListing {
  Time now;
  std::vector<WaitingWorkload> workloads;

  // By position in the queue. It takes a while, so it is left to the thread that wants it.
  void Sort();
};

// What is on one node.
struct NodeView {
  struct Holder {
    PodRef pod;  // The name is empty for a pod that is still to be created.
    std::string shape;
    Resources held;
    Time since;
    Time until = kNever;
    bool ticket = false;
  };
  struct Reserved {
    PodRef holder;
    Time ready = kNever;
  };

  std::vector<Holder> holders;
  std::vector<Taint> taints;
  std::optional<Reserved> reservation;
};

struct BalanceView {
  std::string ns;  // The Allocation's name.
  Credits balance = 0;
  Credits reserved = 0;
  Credits used = 0;
  std::optional<Credits> max;
  Rate rate = 0;
  Rate burn = 0;
  Time runs_out = kNever;
  bool has_credits = true;

  // As in its spec and status, with the rules of each resource summed.
  Resources in_use;
  Resources borrowed;
  Resources guaranteed;
  Resources limit;
  Resources lending_limit;
  bool valid = true;
  bool guarantee_fits = true;
  bool guarantee_kept = true;
  bool effective = true;
  std::map<std::string, double> recent_use_by;
  std::vector<std::string> namespaces;
  std::string parent;
  Time start;  // Of accrual.
  Time end = kNever;
  std::optional<Refill> refill;
  RoomInWords words;

  // All that the object itself tells.
  static BalanceView Of(const Allocation& allocation, const AllocationStatus& status, Time now);
};

// All that one namespace may know of its money.
struct Statement {
  Time now;
  std::optional<BalanceView> balance;  // Of its team.
  std::vector<UsageRecord> usage;
  std::vector<std::string> labels;  // By which usage is kept.
};

// Since this Scheduler began. It never falls.
struct UsageCount {
  std::string ns;
  UsageKey key;
  Usage usage;
};

struct TicketView {
  std::string shape;
  std::string node;
  Resources container;  // What the container gets, with what only orslot counts.
  Resources requests;   // What a quota counts of the whole pod.
  Footprint footprint;
  Rate rate = 0;
};

// How each shape of a pod would fare if it were created now.
struct Diagnosis {
  struct Verdict {
    std::string shape;
    Resources container;
    bool fits = false;
    std::string words;
  };

  std::vector<Verdict> verdicts;
  std::string summary;  // All of them, with the earliest start.
};

}  // namespace orslot
