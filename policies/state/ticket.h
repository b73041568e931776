// A hold on shape, node and cost for a pod that is not bound yet.

#pragma once

#include <memory>
#include <string>

#include "policies/state/prepared_request.h"

namespace orslot {

// A shape and a place for one pod.
struct Assignment {
  PreparedPtr prepared;
  CandidatePtr candidate;
  AppliedShape applied;
  NodeId node = 0;
  Footprint footprint;
  LabelsPtr labels;         // Its pod's.
  double cost = 0;          // By the selection policy.
  Time overtakes = kNever;  // As Grant::overtook.
  Sparse<Resources> most;   // As in Booking.

  const Resources& held() const { return most.is_set() ? *most : footprint.total; }
};

// Booked for as long as it exists, so no way out of a state can leak its room or its credits.
// Transaction::Commit makes them. `cluster` must outlive it.
class Ticket {
 public:
  Ticket(ClusterState& cluster, Assignment assignment)
      : cluster_(cluster),
        prepared_(std::move(assignment.prepared)),
        candidate_(std::move(assignment.candidate)),
        applied_(std::move(assignment.applied)) {
    const std::optional<Duration> duration = candidate_->duration;
    booking_ = {{.node = assignment.node,
                 .priority = prepared_->requirements().priority,
                 .footprint = std::move(assignment.footprint),
                 .since = cluster.now(),
                 .until = duration ? cluster.now() + *duration : kNever,
                 .ticket = true},
                prepared_->shared_tenant(),
                {.estimate = cluster.EstimateFor(candidate_->mix.duration)}};
    booking_.most = std::move(assignment.most);
    booking_.disruption.preemptible = prepared_->requirements().preemptible;
    booking_.disruption.overtook = assignment.overtakes;
    booking_.disruption.waited_since = cluster.now();
    if (assignment.labels) booking_.disruption.labels = *assignment.labels;
    booking_.anti_affinity = AntiAffinityOf(prepared_->requirements());
    cluster_.Book(booking_);
  }
  ~Ticket() { cluster_.Release(booking_, cluster_.now(), /*gains=*/!redeemed_); }
  Ticket(const Ticket&) = delete;
  Ticket& operator=(const Ticket&) = delete;

  // What it was made for. Its pod may since have been changed.
  const PreparedPtr& prepared() const { return prepared_; }
  const CandidatePtr& candidate() const { return candidate_; }
  const AppliedShape& applied() const { return applied_; }
  const Booking& booking() const { return booking_; }
  NodeId node() const { return booking_.node; }
  const std::string& node_name() const { return cluster_.graph().node(node()).spec.name; }
  const std::string& label() const { return candidate_->mix.label; }

  // `pod` is 0 while it awaits victims.
  void SetHolder(PodSerial pod, const QueueKey& key, const std::string& group) {
    booking_.holder = pod;
    cluster_.SetRank(booking_, key);
    cluster_.SetGroup(booking_, group);
  }
  // Its pod has been bound in just its room, so its end frees none.
  void Redeem() { redeemed_ = true; }
  // It may have been planned for a pod that is only like its own.
  void SetLabels(const LabelDigests& labels) {
    if (booking_.disruption.labels == labels) return;
    Disruption disruption = booking_.disruption;
    disruption.labels = labels;
    cluster_.SetDisruption(booking_, disruption);
  }

 private:
  ClusterState& cluster_;
  PreparedPtr prepared_;
  CandidatePtr candidate_;
  AppliedShape applied_;
  Booking booking_;
  bool redeemed_ = false;
};
using TicketPtr = std::unique_ptr<Ticket>;

}  // namespace orslot
