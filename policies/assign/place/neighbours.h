// kube-scheduler's rules about the pods around a pod: its affinity, anti-affinity, spread and host
// ports, and the anti-affinity of others. Tickets count as the pods that they are for.
//
// For each rule it counts the pods that the rule selects, by topology domain. It then follows what
// the Transaction evicts and assumes, so each question takes a few look-ups.

#pragma once

#include <deque>
#include <map>
#include <span>
#include <vector>

#include "policies/assign/place/fit_failure.h"
#include "policies/state/transaction.h"

namespace orslot {

// For one pod. Must not outlive a change to the cluster. Keeps `what_if` and `prepared`.
class Neighbours {
 public:
  // False if no node could fail for such a pod, as in most clusters.
  static bool MayMatter(const ClusterState& cluster, const PreparedRequest& prepared) {
    return prepared.requirements().rules.is_set() || cluster.pod_index().repellers() > 0;
  }

  Neighbours(const Transaction& what_if, const PreparedRequest& prepared, LabelsPtr labels);

  FitFailure On(const Candidate& candidate, NodeId node);

  // The bookings on other nodes that may be evicted to let the pod onto this one.
  std::vector<const Booking*> InTheWayOf(NodeId node) const;
  // Whether the booking counts against the pod anywhere.
  bool Minds(const Booking& booking) const;
  // Whether InTheWayOf may find any.
  bool minds_other_nodes() const;
  // Whether the pod has an affinity to the booking.
  bool Seeks(const Booking& booking) const;

 private:
  // What rules can see of another pod.
  struct Other {
    const Tenant& tenant;
    const LabelDigests& labels;
    const PodTerms* anti_affinity = nullptr;
    bool deleting = false;
  };
  // The pods that one rule counts.
  struct Count {
    FitFailure failure = FitFailure::kNone;
    const PodTerm* term = nullptr;  // Null if they are those that repel the pod.
    std::shared_ptr<const Domains> domains;
    std::vector<int> by_domain;
    std::vector<const Booking*> bookings;  // Those that were there at first.
    int total = 0;

    // Of a spread constraint.
    const SpreadConstraint* spread = nullptr;
    std::vector<int> by_node;

    uint32_t DomainOf(NodeId node) const { return domains->by_node[node]; }
    // A pod's own terms evict nobody beyond its node, or one pod could empty a zone.
    bool reaches_other_nodes() const {
      return failure == FitFailure::kRepelled || failure == FitFailure::kVolumeInUse;
    }
  };
  // A spread constraint counts only on the nodes that the pod could take, which depend on its
  // shape.
  struct Skew {
    std::vector<bool> counted;   // By node.
    std::vector<int> by_domain;  // -1 where no node is counted.
    std::optional<int> least;
  };

  static Other OtherOf(const Booking& booking);
  Count& Open(FitFailure failure, const PodTerm* term, const std::string& topology_key);
  void CountBookings(Count& count);
  Count& RepellersBy(const std::string& topology_key);
  bool IsCounted(const Count& count, const Other& other) const;
  bool Attracts(const Other& other) const;
  void Add(Count& count, NodeId node, int pods);
  void Follow(const Transaction::Change& change);
  bool Allows(const Count& count, const Candidate& candidate, NodeId node);
  Skew& SkewOf(const Count& count, const Candidate& candidate);

  const Transaction& what_if_;
  const ClusterState& cluster_;
  const PreparedRequest& prepared_;
  const PodRules& rules_;
  const LabelsPtr labels_;
  std::deque<Count> counts_;
  std::map<std::string, Count*, std::less<>> repellers_;  // By topology key.
  std::map<std::pair<const Count*, const Suitability*>, Skew> skews_;
  bool seeks_itself_ = false;
  size_t followed_ = 0;  // Of the Transaction's journal.
};

// Whether kube-scheduler's rules about other pods would let all of these be bound, one after
// another. Leaves `what_if` as it found it.
bool CanBeNeighbours(Transaction& what_if, std::span<const Assignment> assignments);

}  // namespace orslot
