// The rules about where one pod may go, besides room. Placing, evicting, reserving, explaining and
// the expected starts all ask here, so a new rule is written here alone: see docs/architecture.md.

#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "model/match/fit.h"
#include "policies/assign/place/neighbours.h"
#include "policies/assign/place/team_quota.h"

namespace orslot {

// Remembers what it has judged, so it must not outlive a change to the cluster, nor to the quota
// that `what_if` leaves. Keeps both arguments.
class Checks {
 public:
  Checks(const Transaction& what_if, const SearchQuery& query);

  // What bars `candidate` from every node.
  FitFailure Anywhere(const Candidate& candidate);
  // What would bar it from a node that is still to come, whatever its price.
  FitFailure OnNewNode(const Candidate& candidate);
  // What else bars it from `node`: the worse of the next two.
  FitFailure On(const Candidate& candidate, NodeId node);
  // By where the node is, who has a right to it, and what `what_if` has on it.
  FitFailure OnPlace(const Candidate& candidate, NodeId node) const;
  // The part of that which kube-scheduler checks too, besides selectors and taints: the pod's
  // volumes, and the pods around it.
  FitFailure OnSurroundings(const Candidate& candidate, NodeId node) const;
  // The part of OnPlace that depends on when it starts: the node's maintenance.
  bool SuitsCalendar(const Candidate& candidate, NodeId node, Time starts) const;
  // The same for all nodes of its kind.
  FitFailure OnKind(const Candidate& candidate, NodeId node);
  // The part of that which is the same for all kinds with this supply.
  FitFailure OnSupply(const Candidate& candidate, const Supply& supply);
  bool Pass(const Candidate& candidate, NodeId node) {
    return Anywhere(candidate) == FitFailure::kNone && On(candidate, node) == FitFailure::kNone;
  }

  // Whether it has its room and its place beside what `what_if` has on the node now.
  bool FitsBeside(const Candidate& candidate, NodeId node) const {
    return Fits(candidate.demand, what_if_.room(node)) &&
           OnPlace(candidate, node) == FitFailure::kNone;
  }

  // Null if no other pod can bear on this one.
  Neighbours* neighbours() const;
  // What the node says to the namespace's keywords.
  Opinion OpinionOn(NodeId node) const {
    return keywords_.empty() ? Opinion::kNone : OpinionOf(graph_.kind(node).keywords, keywords_);
  }

  // What the checks so far ran into.

  // For a search that has found nothing.
  const RetryWhen& retry() const { return retry_; }
  bool lacked_balance() const { return lacked_balance_; }
  // Whether Anywhere or On has failed in a way that a larger request might not.
  bool met_unknown_failure() const { return met_unknown_failure_; }
  bool broke_team_quota() const { return broke_team_quota_; }
  const Breach& breach() const { return breach_; }

 private:
  bool MayPass(const Reservation& reservation, const Candidate& candidate) const;
  // A shape is judged once, however many nodes would get it.
  struct Verdict {
    Counts counts;
    Sparse<DeviceChoice> device;
    Supply supply;
    FitFailure failure = FitFailure::kNone;
  };

  FitFailure Note(FitFailure failure);
  FitFailure JudgeApplied(const Candidate& candidate, const Supply& supply);
  FitFailure OfTeamQuota(const Candidate& candidate, const Use& use);
  FitFailure OfPrice(const Candidate& candidate, Rate rate);

  const Transaction& what_if_;
  const Graph& graph_;
  const SearchQuery& query_;
  const PreparedRequest& prepared_;
  const Guarantees& guarantees_;
  bool pays_ = false;
  bool minds_neighbours_ = false;
  bool minds_calendar_ = false;
  Tier tier_;
  bool has_team_quota_on_nodes_ = false;
  mutable std::unique_ptr<Neighbours> neighbours_;  // Counted when some node first gets that far.
  std::span<const std::string> keywords_;
  std::vector<Verdict> verdicts_;

  mutable RetryWhen retry_;
  bool lacked_balance_ = false;
  bool met_unknown_failure_ = false;
  mutable bool broke_team_quota_ = false;
  Breach breach_;
};

}  // namespace orslot
