// Works out why each workload waits, and keeps its pods' conditions current.
//
// The larger the cluster and the class, the less often an answer is worked out again. A pod is told
// once when it comes to wait. Later changes are written at a pace that no length of queue raises.

#pragma once

#include <array>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <unordered_map>
#include "model/api/pace.h"
#include "policies/assign/explain/obstacle.h"
#include "policies/lifecycle/core.h"
#include "policies/queue/turns.h"
#include "policies/task.h"

namespace orslot {

class Reporter : CorePart {
 public:
  using Answer = std::shared_ptr<const Explanation>;

  explicit Reporter(Core& core);

  // Returns when it next has something to do.
  Task<Time> Review();
  // Writes the changes whose turn has come.
  void Run();
  Time next_run() const { return outdated_.size() > 0 ? pace_.next() : kNever; }
  // For all the pods of its workload.
  void Expect(const QueuedPod& pod, ExpectedStart start);

  // Null until it has been worked out, and for a pod that only pauses or is on its way.
  Answer AnswerFor(const QueuedPod& pod) const;
  // For a pod that may not go on to a bind. Works it out now, unless that takes long.
  std::string WhyItWaits(const QueuedPod& pod);
  // Whether a Team::obstruction is set, which a review must end even if nobody waits.
  bool tells_of_obstructions() const { return !obstructed_.empty(); }
  // Grows when an answer or an expected start changes.
  uint64_t version() const { return version_; }

 private:
  // A class's revision, and the Waitlist's round.
  using Version = std::array<uint64_t, 2>;

  struct Memo {
    Answer answer;
    Version as_of{};
    Time explain_after;
    std::optional<QueueKey> untold_from;  // The pods before it have heard the answer.
  };

  void CollectUntold();
  void TellTeams();
  std::vector<ClassId> NextWindow();
  Task<Time> RefreshStale(const std::vector<ClassId>& window);
  Version VersionOf(const EquivalenceClass& queued) const;
  Task<> Refresh(ClassId id);
  // These two return when some are left to be told.
  Time TellClass(const EquivalenceClass& queued, Memo& memo);
  Time TellStragglers();
  // Before then, a pod that has no condition yet is not given one.
  Time FirstWordAt(const QueuedPod& pod) const;
  void Tell(QueuedPod& pod);
  void Write(QueuedPod& pod, const Explanation& answer);

  std::unordered_map<ClassId, Memo> memos_;
  std::map<ClassId, std::string>
      obstructed_;                  // Those whose answer has had an obstruction, with their teams.
  std::set<PodSerial> stragglers_;  // Untold, and not to be told with their class.
  Turns unexplained_;               // Classes that have no answer yet.
  std::set<ClassId> untold_;        // Classes that have one, and Memo::untold_from.
  // A long queue is looked through a window at a time.
  std::optional<QueueKey> looked_until_;
  size_t unseen_ = 0;  // Classes, since anything last changed.
  uint64_t seen_round_ = 0;
  Turns outdated_;
  Pace pace_;
  uint64_t version_ = 0;
};

}  // namespace orslot
