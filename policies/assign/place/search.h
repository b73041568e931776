// Picks shape and node together for one pod, and changes nothing.
//
// The order is: more slots, the selection policy's cost, listed order, nodes whose keywords say
// yes, the placement policy's score, and last the graph's order of nodes.

#pragma once

#include <optional>
#include <span>
#include <vector>

#include "policies/assign/place/checks.h"

namespace orslot {

// Lasts no longer than its Checks may. Keeps both arguments.
class Search {
 public:
  Search(const Transaction& what_if, const SearchQuery& query);
  Search(const Transaction& what_if, SearchQuery&& query) = delete;

  std::optional<Assignment> Best() { return Best(graph_.ids()); }
  std::optional<Assignment> Best(std::span<const NodeId> nodes);
  // As Best, for one candidate.
  std::optional<Assignment> BestFor(const CandidatePtr& candidate, std::span<const NodeId> nodes);
  // `candidate` on `node`, if it fits and passes the checks.
  std::optional<Assignment> Assign(const CandidatePtr& candidate, NodeId node);
  // As Assign, for one that is known to pass them.
  std::optional<Assignment> Place(const CandidatePtr& candidate, NodeId node) const;
  // What the selection policy makes of it there.
  double CostOn(const Candidate& candidate, NodeId node) const;

  // False if the last search ran out of effort, so that it may have missed a place or a better one.
  bool exact() const { return exact_; }
  Checks& checks() { return checks_; }
  const Transaction& what_if() const { return what_if_; }
  const SearchQuery& query() const { return query_; }
  const PreparedRequest& prepared() const { return *query_.prepared; }
  // Those that are worth trying one by one: the request's, and the one that is written.
  const std::vector<CandidatePtr>& candidates() const {
    return with_written_.empty() ? prepared().candidates() : with_written_;
  }

 private:
  struct Leader;
  struct Contest;

  void TryCandidate(const CandidatePtr& candidate, std::span<const NodeId> nodes, Contest& contest);
  void TryMixes(std::span<const NodeId> nodes, Contest& contest);
  void Consider(const CandidatePtr& candidate, NodeId node, Contest& contest);
  std::optional<Assignment> Finish(const Contest& contest);
  double CostOn(const Candidate& candidate, NodeId node, Contest& contest) const;
  ShapeSet AllowedOn(NodeId node) const;
  Offer OfferOn(NodeId node, const Room& room, ShapeSet allowed, Effort& effort) const;

  const Transaction& what_if_;
  const ClusterState& cluster_;
  const Graph& graph_;
  const SearchQuery& query_;
  Checks checks_;
  std::vector<CandidatePtr> with_written_;
  bool exact_ = true;
};

}  // namespace orslot
