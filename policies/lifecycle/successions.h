// What an evicted pod leaves to its successor: its age, and a wait until it has stopped, since it
// may still be writing its checkpoint.

#pragma once

#include <map>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "policies/lifecycle/core.h"
#include "policies/tuning.h"

namespace orslot {

class Successions : CorePart {
 public:
  struct History {
    Time age;
    Time evicted_at;
    uint64_t pod = 0;       // As in Cleared::Victim.
    std::string uid;        // Empty if its successor need not wait for it.
    bool unfunded = false;  // A few credits would let it evict its way back, and be evicted again.
    int offers = 0;
    Time lapses = evicted_at + kAgeKept;
    bool is_presumed = false;  // So it is only for a pod that has its age.
  };

  explicit Successions(Core& core) : CorePart(core) {}

  // Returns whether it has a successor to keep anything for.
  bool Keep(const Booking& victim, bool unfunded = false);
  // It stays, or has ended by itself. If it has the mark, its Job may still make a successor, and
  // then delete that. Such a one waits, so that no work runs twice.
  void Cancel(const std::string& uid, const Disruption& disruption);

  // For a pod that is being created. The history stays, since the creation may fail.
  const History* Offer(const Owner& owner);
  // For one that has just been seen for the first time.
  void Welcome(QueuedPod& pod);
  void PassOn(const History& history, Attempts& attempts) const;
  // Of a bound pod, which a successor may be waiting for.
  void NoteNews(const std::string& uid);
  // The successors whose wait has begun or ended.
  std::vector<QueuedPod*> TakeChanged();
  Time next_run() const { return due_.empty() ? kNever : due_.begin()->first; }

  // After a restart: call Recall with each record that the list of pods has, and then Start.
  void Recall(const Cleared& cleared);
  // And with each pod that has succeeded. An earlier leader may just have cancelled its eviction.
  void RecallSuccess(const Pod& pod);
  void Start();

 private:
  using Histories = std::multimap<uint64_t, History>;  // By Disruption::place.

  // Until when a successor must wait for the pod. Not after now if it need not.
  Time WaitEnds(const std::string& uid) const;
  void Await(const QueuedPod& pod);
  void Add(uint64_t place, History history);
  void ForgetLapsed();
  void Forget(uint64_t pod);
  // Gives the pod the history that has its age, or else if it `may_be_any`, the oldest.
  void Take(QueuedPod& pod, bool may_be_any);

  Histories histories_;
  std::unordered_map<uint64_t, Histories::iterator> by_pod_;
  std::set<std::pair<Time, uint64_t>> lapses_;     // With the pod.
  std::multimap<std::string, PodSerial> waiting_;  // By their forerunners' UIDs.
  std::set<std::pair<Time, std::string>> due_;     // When to look at each of those.
  std::map<std::string, Time> cancelled_;          // By UID, with WaitEnds.
  bool started_ = false;
};

}  // namespace orslot
