// Which classes are worth trying. Each is active, or unschedulable with the events that can undo
// its refusal.
//
// No event costs in proportion to the queue. A class that lacks room or credits lies on shelves,
// where a pass finds just those that it can serve. One that may be helped in another way is
// restless: each such event leaves it owed a try. A namespace that is owed very many gets the
// foremost at once, and the rest in the Scheduler's spare time.

#pragma once

#include <map>
#include <memory>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>
#include "policies/assign/query.h"
#include "policies/queue/shelf.h"

namespace orslot {

class Requeuer {
 public:
  using ShelfPtr = std::shared_ptr<Shelf>;
  using Shelves = std::map<Shelf::Label, ShelfPtr>;

  struct Refusal {
    RetryWhen retry;
    std::string ns;
    QueueKey key;  // Of the class's first workload.
    bool restless = false;
    bool shelved = false;  // Its wants tell of all new room that could serve it.
    uint64_t serial = 0;   // Another at each try.
  };
  // What one pass is to try.
  struct Due {
    std::vector<ClassId> classes;
    std::vector<std::string> namespaces;  // Whose shelves to look through.
    std::vector<NodeId> gains;            // Since the last pass began. Sorted.
    bool in_spare_time = false;           // Then call RestUntil after it.
  };

  explicit Requeuer(const Graph& graph) : graph_(graph) {}

  // It is to be tried in full, whatever was found before.
  void Activate(ClassId id);
  void Refuse(ClassId id, Refusal refusal, const Wants& wants = {});
  // Takes it off its shelves until its next try, and leaves it restless.
  void Unshelve(ClassId id);
  // Its first workload is now another.
  void Rekey(ClassId id, const QueueKey& key);
  void Forget(ClassId id);

  // Null if it is active. It stays while a pass has the class in hand.
  const Refusal* RefusalOf(ClassId id) const;
  // Its shapes that have room on no node but the present pass's gains.
  ShapeSet Exhausted(ClassId id) const;
  bool IsOwed(ClassId id) const;
  // Null if it has no refused class.
  const Shelves* ShelvesOf(const std::string& ns) const;

  void Hear(const ClusterChanges& changes);
  // A workload has left its place in the queue.
  void NoteDeparture();
  // One of the namespace's has started, so the next that are owed a try may too.
  void NoteStart(const std::string& ns);
  // Its shelves are to be looked through by then.
  void AwaitCredits(const std::string& ns, Time when);
  void RestUntil(Time when) { rested_at_ = when; }

  bool due(Time now) const {
    return !active_.empty() || !gains_.empty() || !loosened_.empty() || !stirred_.empty() ||
           victims_came_ || next_retry() <= now;
  }
  Time next_retry() const;
  // Those that no pass has been given yet. Sorted.
  const std::vector<NodeId>& gains() const { return gains_; }
  // Grows with each pass that has gains.
  uint64_t round() const { return round_; }
  Due TakeDue(Time now);
  // What a pass has been given, and has not finished with.
  void PutBack(const std::vector<ClassId>& classes, const std::vector<NodeId>& gains);

 private:
  struct Filing {
    Refusal refusal;
    uint64_t round = 0;
    std::vector<ShelfPtr> shelves;
  };
  // One namespace's unschedulable classes.
  struct Lane {
    size_t classes = 0;
    Shelves shelves;
    Time affordable_at = kNever;
    std::map<QueueKey, ClassId> restless;
    std::map<QueueKey, ClassId> owed;
    QueueKey swept;  // How far spare time has come through those.
  };

  void Owe(ClassId id);
  void OweAll(Time now, bool for_gains, const std::set<std::string, std::less<>>& loosened);
  void TakeOwed(const std::string& ns, bool in_spare_time, std::vector<ClassId>& classes);

  const Graph& graph_;
  std::set<ClassId> active_;
  std::unordered_map<ClassId, Filing> unschedulable_;
  // Of the unschedulable:
  std::map<std::string, Lane, std::less<>> lanes_;
  std::set<std::pair<Time, ClassId>> timers_;
  std::map<QueueKey, ClassId> behind_others_;
  std::set<ClassId> awaiting_victims_;
  // Of the lanes:
  std::set<std::pair<Time, std::string>> credit_timers_;
  std::set<std::string> stirred_;     // Their foremost are to be tried now.
  std::set<std::string> backlogged_;  // Are still owed tries.
  std::string last_swept_;
  Time rested_at_;

  std::vector<NodeId> gains_;
  std::set<std::string, std::less<>> loosened_;
  bool nodes_changed_ = false;
  bool victims_came_ = false;
  uint64_t round_ = 0;
  uint64_t oldest_informed_ = 0;  // A class tried in this round has missed no gains.
  uint64_t last_serial_ = 0;
};

}  // namespace orslot
