// Which classes are worth trying. Each is active, and the next pass tries it, or has been refused.
//
// A namespace's refused classes lie in its Lane. When room is gained or a tenant's means grow, a
// pass reads the lanes from the front. So no workload is ever passed over on free room, however
// long the queue is.
//
// Some tries are dear, and may come to nothing again and again: a search for victims, and second
// thoughts about holding out. Such a try is a look. A class gets its first at once, within its
// namespace's Ration. After any change it lines up for another, and the line shares one Ration.

#pragma once

#include <array>
#include <map>
#include <memory_resource>
#include <set>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "policies/queue/lane.h"
#include "policies/queue/turns.h"

namespace orslot {

// The part of the Scheduler's time that looks in vain may take.
class Ration {
 public:
  static Duration RestAfter(int64_t steps) {
    return Duration(1 + steps / kSpareStepsPerMillisecond);
  }

  Time next() const { return rested_at_ - kSpareBurst; }
  void Spend(Time now, Duration rest) { rested_at_ = std::max(rested_at_, now) + rest; }

 private:
  Time rested_at_;
};

class Waitlist {
 public:
  // What one pass is to try.
  struct Due {
    std::vector<ClassId> active;
    std::vector<std::string> namespaces;  // Whose lanes to read.
    std::vector<NodeId> gains;            // Since the last pass began. Sorted.
  };

  explicit Waitlist(const ClusterState& cluster) : cluster_(cluster) {}

  // It is to be tried in full, whatever was found before.
  void Activate(ClassId id);
  // One that was activated during the pass stays active, since it may have missed the first turn.
  void Refuse(const std::string& ns, const Lane::Entry& refused, const RetryWhen& retry);
  // Its first workload is now a later one.
  void Rekey(ClassId id, const QueueKey& key);
  void Forget(ClassId id);
  bool IsActive(ClassId id) const { return active_.contains(id); }
  bool IsRefused(ClassId id) const { return filed_.contains(id); }
  // Both give null if there is none, and are good until a class is activated or refused.
  Lane::Entry* Find(ClassId id);
  Lane* LaneOf(const std::string& ns);

  // Whether the class may have a look now. If not, it is in line for one.
  bool MayLook(const std::string& ns, ClassId id, Right right);
  // A look has come to nothing. Time alone may help it `at`.
  struct VainLook {
    int64_t steps = 0;
    Time at = kNever;
    bool rationed = true;  // False if it was only a class's first try.
  };
  void NoteVainLook(const std::string& ns, ClassId id, Right right, const VainLook& vain);

  // The class joins the line whenever a pod comes or goes that its request's rules may select, or
  // whose anti-affinity may select it. It pays there what its last plan has cost.
  void Watch(ClassId id, const WorkloadRequest& request);
  void NoteCost(ClassId id, int64_t steps);
  void Hear(const ClusterChanges& changes);
  // A workload has left its place in the queue.
  void NoteDeparture();
  // The namespace's lane is to be read by then.
  void AwaitCredits(const std::string& ns, Time when);

  Time next_retry() const;
  bool due() const {
    return !active_.empty() || !gains_.empty() || !loosened_.empty() ||
           next_retry() <= cluster_.now();
  }
  // Those that no pass has been given yet. Sorted.
  const std::vector<NodeId>& gains() const { return gains_; }
  // Grows with each pass that reads a lane.
  uint64_t round() const { return round_; }
  // Grows when a class that was waiting is to be tried again, for another cause than a gain.
  uint64_t revivals() const { return revivals_; }
  Due TakeDue();
  // For a pass that has not finished with it.
  void PutBack(const Due& due);

 private:
  // What is kept for one namespace.
  struct Waiting {
    Lane lane;
    Time affordable_at = kNever;
    Ration ration;
  };
  using ByNamespace = std::map<std::string, Waiting, std::less<>>;
  struct Filing {
    ByNamespace::iterator in;
    QueueKey key;
  };
  struct Look {
    std::string ns;
    std::array<bool, 2> by{};  // As Entry::has_looked.
    Duration rest{0};          // That the last has earned.
    Time at = kNever;          // Among the `look_timers_`.
    Time after;
  };

  struct Watcher {
    std::string ns;
    std::vector<Sketch> terms;
    std::vector<Sketch> repelled;  // Its own pods.
    Duration rest{0};
  };

  // Takes it off its lane, if it is on one.
  std::optional<Lane::Entry> Unfile(ClassId id);
  Look& LookOf(const std::string& ns, ClassId id, Right right);
  void SetTimer(ClassId id, Look& look, Time at);
  void CallTheLine();
  void Hear(const Sightings& sightings);

  const ClusterState& cluster_;
  std::set<ClassId> active_;
  std::set<ClassId> woken_;  // Since the pass began.
  // A lane is read several times faster if its Needs lie close together. A pool for each lane would
  // take tens of kilobytes for each namespace.
  std::pmr::unsynchronized_pool_resource needs_pool_;
  ByNamespace waiting_;
  std::unordered_map<ClassId, Filing> filed_;
  std::map<QueueKey, ClassId> behind_others_;
  std::map<ClassId, Watcher> watchers_;
  std::set<std::pair<Time, std::string>> credit_timers_;

  std::unordered_map<ClassId, Look> looks_;
  std::set<ClassId> content_;  // Nothing has changed since their looks.
  std::set<std::pair<Time, ClassId>> look_timers_;
  Turns line_;
  Ration line_ration_;
  Duration last_rest_{0};               // A guess for a class that is yet to have its first look.
  std::unordered_set<ClassId> called_;  // From the line, until they are refused.

  std::vector<NodeId> gains_;
  std::set<std::string, std::less<>> loosened_;
  std::vector<Supply> supplies_;  // That the Needs were worked out for.
  uint64_t round_ = 0;
  uint64_t revivals_ = 0;
  bool has_heard_ = false;  // Of a change since the pass began, which its looks may not have seen.
};

}  // namespace orslot
