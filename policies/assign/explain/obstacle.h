// Why a pod cannot start: each shape's obstacle, as data and in words.

#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "model/match/fit.h"
#include "policies/actions.h"
#include "policies/assign/place/search.h"
#include "policies/task.h"
#include "policies/views.h"

namespace orslot {

struct Obstacle {
  CandidatePtr candidate;
  FitFailure failure = FitFailure::kNone;  // On the node where the shape comes nearest to starting.
  std::optional<Shortfall> shortfall;      // For kTooLarge, kUnreadyDevices and kRoom.
  Breach breach;                           // For a quota or a limit.
  Credits cost = 0;                        // For kBalance and kBeyondMeans.
  std::set<std::string> models;  // For kUnsuited: those that there are, if it names another.
  Period maintenance;
  bool has_begun = false;  // That has.
  Taint taint;             // For kTainted and kUnavailable.
  Time until = kNever;     // For kBalance, and for kNotAllowed by its `after`.

  // Only a change to the nodes, the limits or the Allocation would remove it.
  bool final() const { return failure < FitFailure::kUnreadyDevices; }
};

// One for each shape, in listed order, and one for a mix that is written in the pod.
// `what_if` may be emptied, and must change no single node.
Task<std::vector<Obstacle>> FindObstacles(const Transaction& what_if, const SearchQuery& query);

// A lasting one that keeps every shape from a node that is large enough for one of them.
std::optional<Taint> FindTaintInTheWay(const Graph& graph, const PreparedRequest& prepared);

// "needs 16 GPUs on one node; the largest has 8". Free amounts change all the time, and text that
// goes into a pod must not: they are given only `with_free_amounts`.
std::string Describe(const Obstacle& obstacle, const PreparedRequest& prepared,
                     bool with_free_amounts);

Explanation Summarize(const std::vector<Obstacle>& obstacles, const PreparedRequest& prepared,
                      bool with_free_amounts = false);

// The sentence that ends a message with the expected start; empty if that is not known.
std::string StartNote(const ExpectedStart& start);

}  // namespace orslot
