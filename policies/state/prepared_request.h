// A pod's requirements, made ready for searching. Pods with equal requirements share one.

#pragma once

#include <memory>
#include <optional>
#include <set>
#include <vector>

#include "model/pod/requirements.h"
#include "policies/selection/selection.h"
#include "policies/state/cluster_state.h"

namespace orslot {

// A mix, and what the whole pod needs in it.
struct Candidate {
  std::shared_ptr<const Mix> kept;  // Most are the request's own, and are not copied.
  const Mix& mix = *kept;
  int slots = 0;
  int choice = 0;            // The place of its device among those that would serve.
  Demand demand;             // With the other containers, the overhead and one `pods`.
  ContainerResources usage;  // What a quota counts, on a node that withholds nothing.
  Rate lowest_rate = 0;
  std::optional<Duration> limit;  // On its run.
  // By when it will have ended: the least of its declared duration, its limit and its deadline.
  std::optional<Duration> duration;
  std::shared_ptr<const Suitability> suitability;
};
using CandidatePtr = std::shared_ptr<const Candidate>;

class PreparedRequest {
 public:
  PreparedRequest(std::shared_ptr<const PodRequirements> requirements, ClusterState& cluster);

  const PodRequirements& requirements() const { return requirements_; }
  // Unlike the rest, these may go to another thread.
  const std::shared_ptr<const PodRequirements>& shared_requirements() const { return shared_; }
  const Request& request() const { return *requirements_.request; }
  const Tenant& tenant() const { return *tenant_; }
  const std::shared_ptr<Tenant>& shared_tenant() const { return tenant_; }
  const Selection& selection() const { return selection_; }
  // Of the mix with this shape that tolerates most.
  const Suitability& suitability(size_t shape) const { return *shapes_[shape].suitability; }
  // One for each of PodRequirements::volumes. Only Suits::kNever counts in them.
  const std::vector<Suitabilities::Ptr>& volumes() const { return volumes_; }
  // The pod's selector and tolerations in it, without its affinity.
  Constraints ConstraintsOf(const Candidate& candidate) const;
  // Whether a shape of the one is the same shape of the other, in the same namespace.
  bool SharesShapesWith(const PreparedRequest& other) const {
    return tenant_ == other.tenant_ && requirements_.source == other.requirements_.source;
  }

  // In order of preference. If not `complete`, these are only the smallest of each shape alone.
  const std::vector<CandidatePtr>& candidates() const { return candidates_; }
  bool complete() const { return !request().listed.empty(); }
  // Requires IsMixOf.
  CandidatePtr CandidateFor(const AppliedShape& applied) const;
  // One for each type of device that would serve. Requires IsMixOf.
  std::vector<CandidatePtr> CandidatesFor(const Counts& counts) const;
  // Its team's, as they bind it.
  const TimeLimits& time_limits() const { return time_limits_; }
  // Whether those have changed since it was made, or a type of device has come that might serve it.
  bool outdated() const;

  // `candidate` as a pod has it on a node with this supply. Empty if it would have to request a
  // fraction there, or what the node does not advertise.
  std::optional<AppliedShape> Apply(const Candidate& candidate, const Supply& supply) const;
  // What the API server's quota counts of the pod.
  ContainerResources UsageIn(const AppliedShape& applied) const;
  // And with the devices that come by claims, which count once it has room.
  ContainerResources HeldIn(const AppliedShape& applied) const;
  // `held`, with all that its own claims could get on the node. Not set if that is no more.
  Sparse<Resources> MostHeld(const Resources& held, NodeId node) const;
  bool CanChangeInPlace(const AppliedShape& from, const AppliedShape& to) const;

 private:
  using MixPtr = std::shared_ptr<const Mix>;
  struct ShapeReach {
    std::vector<std::string> tolerated;
    std::shared_ptr<const Suitability> suitability;
  };

  CandidatePtr MakeCandidate(MixPtr kept, int choice = 0) const;
  void AddCandidates(const MixPtr& mix, std::vector<CandidatePtr>& candidates) const;

  const std::shared_ptr<const PodRequirements> shared_;
  const PodRequirements& requirements_ = *shared_;
  ClusterState& cluster_;
  std::shared_ptr<Tenant> tenant_;
  const Selection& selection_;
  const TimeLimits time_limits_;
  std::vector<CandidatePtr> candidates_;
  std::vector<ShapeReach> shapes_;
  std::vector<Suitabilities::Ptr> volumes_;
  std::optional<uint64_t> device_types_version_;  // Empty if no shape has a device.
};
using PreparedPtr = std::shared_ptr<const PreparedRequest>;

// Hands out one PreparedRequest for equal requirements, and forgets those that nobody keeps.
class PreparedRequests {
 public:
  explicit PreparedRequests(ClusterState& cluster) : cluster_(cluster) {}

  // If they are `shared` already, that saves a copy.
  PreparedPtr For(const PodRequirements& requirements,
                  std::shared_ptr<const PodRequirements> shared = nullptr);

 private:
  struct ByRequirements {
    using is_transparent = void;
    static const PodRequirements& Of(const PreparedPtr& kept) { return kept->requirements(); }
    static const PodRequirements& Of(const PodRequirements& requirements) { return requirements; }
    bool operator()(const auto& a, const auto& b) const { return Of(a) < Of(b); }
  };

  ClusterState& cluster_;
  std::set<PreparedPtr, ByRequirements> kept_;
  size_t bytes_ = 0;
  size_t sweep_at_ = 0;
};

}  // namespace orslot
