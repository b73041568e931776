// A group's member that fails or is deleted leaves its place to its successor: its age, its shape,
// and a ticket for its room as soon as that is free. So a group keeps its room when it loses one
// member, and when its operator makes all of them again.

#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "policies/lifecycle/tickets.h"

namespace orslot {

class LostMembers : CorePart {
 public:
  LostMembers(Core& core, Tickets& tickets, Replacement& replacement)
      : CorePart(core), tickets_(tickets), replacement_(replacement) {}

  // Nothing is kept before.
  void Start();
  // For a bound pod that has Pod::lost, which is `as_waiting`. Its room need not be free yet.
  void OnLoss(const Pod& pod, const Observation& as_waiting);
  // For a waiting pod that has been deleted, before it is removed.
  void OnLoss(QueuedPod& pod);
  // After each change to a group. Returns false if it has changed the group, which may have gone.
  bool Follow(const Workload& group);
  // Call before anybody else is offered the room that has come free.
  void Hear(const ClusterChanges& changes);

  // Gives up what has been kept for long enough.
  void Run();
  Time next_run() const { return ends_.empty() ? kNever : ends_.begin()->first; }

 private:
  // The room of a bound member, until a successor has it.
  struct Bequest {
    std::string uid;  // Empty if its node has gone out of use, so that any room will do.
    Observation member;
    PodSerial heir = 0;  // 0 if the successor came before the news of the loss.
  };

  void Keep(const Workload& group, int workers, Time gone_by);
  bool Supersede(const Workload& group);
  bool DropSurplus(const Workload& group);
  QueuedPod* HeirTo(const Bequest& bequest, const Workload& group);
  // Gives its heir a ticket on one of these nodes. Returns whether that is the end of it.
  bool Hand(const Bequest& bequest, std::span<const NodeId> nodes);

  Tickets& tickets_;
  Replacement& replacement_;
  bool started_ = false;
  std::vector<std::pair<Pod, Observation>> listed_;  // Losses before the start.
  std::multimap<NodeId, Bequest> bequests_;
  std::map<std::string, std::vector<Bequest>> homeless_;  // By group.
  std::set<std::pair<Time, std::string>> ends_;  // With the group. Some have been put off since.
};

}  // namespace orslot
