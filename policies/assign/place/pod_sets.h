// Sorts the members of a group into those that can take the same assignments.

#pragma once

#include <string>
#include <vector>

#include "policies/assign/query.h"

namespace orslot {

struct PodSet {
  struct Member {
    size_t assignment = 0;                                 // An index into a plan's assignments.
    const std::optional<AppliedShape>* written = nullptr;  // Null if it is still to be created.
  };

  SearchQuery query;
  std::vector<Member> members;
  // The pod sets of one role take the same shape if the group does not mix. From 0, without gaps.
  size_t role = 0;
  std::string label;             // Unless it is empty, all take this shape.
  std::optional<Supply> supply;  // If it is set, all go to nodes that have it.
};

// Points into the request that it was made of.
using PodSets = std::vector<PodSet>;

// Of the request's own members. Those that differ only in what a replacement would undo are one
// pod set, unless each is to keep the shape that it has, `as_written`. Empty if the group's
// formation has too few places left for them.
PodSets PodSetsOfMembers(const WorkloadRequest& request, bool as_written);

// For a request that chooses its size: `workers` pods in that formation.
PodSets PodSetsOfFormation(const WorkloadRequest& request, const Formation& formation, int workers,
                           bool as_written);

}  // namespace orslot
