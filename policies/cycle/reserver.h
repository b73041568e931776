// Greedy order starves large workloads. After `starvationAfter`, the first pod of a class that
// lacks only room reserves the node that will serve it soonest, and a group all the nodes that it
// needs.
//
// At most `reservedShare` of the nodes are reserved. The foremost group may need more, and could
// never start without them, so it gets them while its start is near.

#pragma once

#include <map>
#include <set>

#include "policies/assign/place/forecast.h"
#include "policies/lifecycle/core.h"

namespace orslot {

class Reserver : CorePart {
 public:
  // How long a workload keeps to its nodes before it looks for better ones.
  struct Stay {
    Time until;
    int moves = 0;
    bool reserved = false;
    Duration patience{0};  // How near its start must be, once that is more than `starvationAfter`.
    Time renewed;          // When its one node was last forecast,
    uint64_t renewed_as_of = 0;  // at this version of the graph.
    Time opened = kNever;        // When it last let nodes go with that patience.
  };
  using Stays = std::map<PodSerial, Stay>;  // By the workload's first pod.

  explicit Reserver(Core& core) : CorePart(core) {}

  // Makes, renews and ends reservations. Returns when it next has something to do.
  Task<Time> Review();
  // After a restart. Each workload gets the nodes that its first pod names, if they still serve.
  void Restore();
  Stays& stays() { return stays_; }

 private:
  struct Walk {
    Time next = kNever;
    std::set<QueueKey> kept;
    size_t used = 0;  // Nodes.
  };

  Task<> Visit(QueueKey key, Walk& walk);
  std::map<const Team*, Digest> UsersWhoHold() const;
  bool IsInTurn(const QueueKey& key, const std::map<const Team*, Digest>& holding) const;
  std::optional<QueueKey> NextStarving(const std::optional<QueueKey>& after, Time& next) const;
  bool has_searched_enough() const { return work_ >= kNodesPerReview; }

  // Returns when to do so again.
  Task<Time> Reconsider(QueueKey key, size_t most_nodes);
  size_t budget() const;
  // Returns when to look again.
  Time KeepBeyondBudget(const QueueKey& key, const Prospect& prospect);
  void Keep(const QueueKey& key, const std::optional<Prospect>& prospect,
            std::span<const NodeId> open = {});

  Stays stays_;
  size_t work_ = 0;  // In this review.
  bool restoring_ = false;
};

}  // namespace orslot
