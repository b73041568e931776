// In which shapes new nodes would help pods that wait, and an autoscaler would see that.

#pragma once

#include <unordered_map>
#include <vector>

#include "policies/assign/place/checks.h"

namespace orslot {

// What a pod reserves on a node that has just the labels that it selects.
AppliedShape ShapeOnNewNode(const ClusterState& cluster, const PreparedRequest& prepared,
                            const Candidate& candidate);
Credits CostOnNewNode(const ClusterState& cluster, const PreparedRequest& prepared,
                      const Candidate& candidate);

// Whether an empty node that exists, with the devices that it offers now, could hold the pod.
bool SomeNodeCouldHold(const ClusterState& cluster, const Candidate& candidate);

// For the roles of one workload, in turn. Must not outlive a change to the cluster.
class NewNodes {
 public:
  // The namespace must pay `promised` as well, for its pods that are being shown already.
  explicit NewNodes(ClusterState& cluster, Credits promised = 0)
      : cluster_(cluster), what_if_(cluster), promised_(promised), packed_(cluster) {}

  // The shapes that `count` such pods may take and can pay for, and in which today's nodes would
  // not seem to hold them and `rivals` more. Best first. A pod that cannot be replaced keeps the
  // shape that it is shown in, so it does not stake its start on nodes that may never come.
  std::vector<CandidatePtr> ShapesFor(const SearchQuery& query, int count = 1, int rivals = 0);
  // Later roles get the room and the credits that these leave.
  void Assume(const SearchQuery& query, const CandidatePtr& candidate, int count);

  // When accrual will pay for a shape that was left out; kNever if it will not.
  Time affordable_at() const { return affordable_at_; }

 private:
  bool IsWithinMeans(const SearchQuery& query, const Candidate& candidate, int count);
  bool NeedsWhatOnlyWeCount(const Candidate& candidate) const;
  // As an autoscaler places them. Returns whether all found room.
  bool Pack(const SearchQuery& query, const CandidatePtr& candidate, int count, bool keep);

  const ClusterState& cluster_;
  const Transaction what_if_;
  Credits promised_;
  Transaction packed_;  // Has the pods that were packed, for the rules about other pods, and not
                        // their room.
  std::unordered_map<NodeId, Resources> taken_;
  Time affordable_at_ = kNever;
};

}  // namespace orslot
