// A team's own queue starves nobody. Its foremost starving workload that can come to fit the
// guarantee reserves there against the team's younger work, as it would on the team's own nodes.
// The foremost that can come to fit its limit does the same with the limit. The Reserver's
// reservations cannot do that, since they bind no covered work and count no quota.
#pragma once

#include <deque>
#include <map>
#include <set>
#include <string>

#include "policies/lifecycle/core.h"
#include "policies/task.h"

namespace orslot {

class TeamReserver : CorePart {
 public:
  // A team's guarantee or limit, by the team's name.
  using Slot = std::pair<std::string, TeamReservation::Of>;
  struct Stay {
    Time next_search;
    uint64_t searched_as_of = 0;  // A ClusterState::version.
    bool reserved = false;
    int moves = 0;
    Time moves_after;
  };
  using Stays = std::map<std::pair<PodSerial, Slot>, Stay>;  // By the workload's first pod.

  explicit TeamReserver(Core& core) : CorePart(core) {}

  // Makes, renews and ends reservations. Returns when it next has something to do.
  Task<Time> Review();
  // After a restart, as Reserver::Restore.
  void Restore();
  // Tells the teams that have `shareBy` which of their workloads have a reservation of either kind.
  void NoteHolders();
  Stays& stays() { return stays_; }

 private:
  struct Starving {
    QueueKey key;
    TeamPtr team;
  };

  Task<std::deque<Starving>> FindStarving();
  void TakeTurns(std::deque<Starving>& starving) const;
  void EndWalk();
  // Returns whether the workload has the team's reservation now.
  Task<bool> Reconsider(QueueKey key, TeamPtr team, TeamReservation::Of of);

  Stays stays_;
  std::set<std::string> sharing_;  // The teams whose Users know of holders.
  // A walk through all that starve may take several reviews, and a long one earns a rest.
  std::deque<Starving> unvisited_;
  std::set<Slot> taken_;
  Time next_walk_ = kNever;
  uint64_t walked_as_of_ = 0;
  Ration ration_;
  size_t work_ = 0;  // In this review.
  bool restoring_ = false;
};

}  // namespace orslot
