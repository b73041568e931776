// The queued workloads, in classes that would get the same answer, so that only the first of each
// need be tried. Lone pods that are alike form one. Each group is one by itself.

#pragma once

#include <map>
#include <unordered_map>

#include "policies/queue/waitlist.h"
#include "policies/queue/workload.h"

namespace orslot {

struct EquivalenceClass {
  using Key = std::variant<Likeness, const Workload*>;

  ClassId id = 0;
  const Key* key = nullptr;
  std::map<QueueKey, const Workload*> workloads;  // Never empty.
  // Grows when what was found out about its first workload may no longer hold.
  uint64_t revision = 0;

  const Workload& head() const { return *workloads.begin()->second; }
  const QueueKey& head_key() const { return workloads.begin()->first; }
  // What looking at every node for it counts as, against kNodesPerReview.
  size_t work(const Graph& graph) const {
    return (graph.ids().size() + 1) * head().first().prepared().request().shapes.size();
  }
  size_t pods() const { return workloads.size() * head().queued().size(); }

  // Calls `visit` with each queued pod from `from` on, until it returns false. It must not move
  // any.
  template <typename Visit>
  void VisitPods(QueueKey from, Visit visit) const {
    auto workload = workloads.upper_bound(from);
    if (workload != workloads.begin()) --workload;  // A group has pods behind its own key.
    for (; workload != workloads.end(); ++workload) {
      const std::map<QueueKey, QueuedPod*>& pods = workload->second->queued();
      for (auto pod = pods.lower_bound(from); pod != pods.end(); ++pod) {
        if (!visit(*pod->second)) return;
      }
    }
  }
};

class Classes {
 public:
  Classes(ClusterState& cluster, Waitlist& waitlist) : cluster_(cluster), waitlist_(waitlist) {}

  // Call after any change to a workload that bears on its plan, and before it is destroyed.
  void Refile(const Workload& workload);

  // Null if it has emptied. Ids are never used twice.
  const EquivalenceClass* Find(ClassId id) const;
  // Null unless the workload is queued.
  const EquivalenceClass* Of(const Workload& workload) const;
  // How many other lone pods wait with a queued pod's request and category. They may be in several
  // classes, since they can differ in what they have been written with.
  int64_t OthersLike(const Workload& workload) const;
  // By their first workloads.
  const std::map<QueueKey, const EquivalenceClass*>& in_order() const { return in_order_; }
  // Their ids in that order, for a loop that changes them.
  std::vector<ClassId> Ids() const;

 private:
  struct Filing {
    EquivalenceClass* in = nullptr;
    QueueKey key;
  };

  Filing Enter(const Workload& workload);
  void CountAlike(const EquivalenceClass& in, int change);
  // After a workload has been taken out.
  void Close(EquivalenceClass& left);

  ClusterState& cluster_;
  Waitlist& waitlist_;
  ClassId last_id_ = 0;
  std::map<EquivalenceClass::Key, EquivalenceClass> by_key_;
  std::unordered_map<ClassId, const EquivalenceClass*> by_id_;
  std::map<QueueKey, const EquivalenceClass*> in_order_;
  std::unordered_map<const Workload*, Filing> filed_;
  std::map<std::pair<const PreparedRequest*, Category>, int64_t> alike_;
};

}  // namespace orslot
