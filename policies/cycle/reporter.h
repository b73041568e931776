// Works out why each workload waits, and keeps its pods' conditions current.
//
// The larger the cluster and the class, the less often an answer is worked out again. A pod is told
// once when it comes to wait. Later changes are written at a pace that no length of queue raises.

#pragma once

#include <memory>
#include <optional>
#include <set>
#include <string>
#include <unordered_map>
#include "model/api/pace.h"
#include "policies/assign/obstacle.h"
#include "policies/cycle/turns.h"
#include "policies/queue/queue.h"
#include "policies/state/outbox.h"
#include "policies/state/slice.h"

namespace orslot {

class Reporter {
 public:
  using Answer = std::shared_ptr<const Explanation>;

  Reporter(ClusterState& cluster, Queue& queue, Outbox& outbox);

  // Returns when it next has something to do.
  Sliced<Time> Review();
  // Writes the changes whose turn has come.
  void Run();
  Time next_run() const { return outdated_.size() > 0 ? pace_.next() : kNever; }
  // For all the pods of its workload.
  void Expect(const QueuedPod& pod, ExpectedStart start);

  // Null until it has been worked out, and for a pod that only pauses or is on its way.
  Answer AnswerFor(const QueuedPod& pod) const;
  // For a pod that may not go on to a bind. Works it out now if need be.
  std::string WhyItWaits(const QueuedPod& pod);
  // Grows when an answer or an expected start changes.
  uint64_t version() const { return version_; }

 private:
  struct Memo {
    Answer answer;
    std::pair<uint64_t, uint64_t> as_of;  // The class's revision, and its refusal's serial.
    Time explain_after;
    std::optional<QueueKey> untold_from;  // The pods before it have heard the answer.
  };

  void CollectUntold();
  std::pair<uint64_t, uint64_t> VersionOf(const EquivalenceClass& queued) const;
  Sliced<Done> Refresh(ClassId id);
  // These two return when some are left to be told.
  Time TellClass(const EquivalenceClass& queued, Memo& memo);
  Time TellStragglers();
  // Before then, a pod that has no condition yet is not given one.
  Time FirstWordAt(const QueuedPod& pod) const;
  void Tell(QueuedPod& pod);
  void Write(QueuedPod& pod, const Explanation& answer);

  ClusterState& cluster_;
  Queue& queue_;
  Outbox& outbox_;
  std::unordered_map<ClassId, Memo> memos_;
  std::set<PodSerial> stragglers_;  // Untold, and not to be told with their class.
  Turns outdated_;
  Pace pace_;
  uint64_t version_ = 0;
};

}  // namespace orslot
