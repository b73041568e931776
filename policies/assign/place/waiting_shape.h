// The shape that a pod is written with when it must wait.

#pragma once

#include <optional>
#include <string>
#include <vector>

#include "policies/assign/query.h"

namespace orslot {

// What it would get on an empty cluster, of what its quota and its `after`s allow now. With
// `autoscaling`, that may be on nodes that are still to come.
//
// Members of a `group` that cannot be replaced must be written, between them, with a mix that can
// run. `taken` is what the others of its role have, and the group's `workers` leaves out those of
// other roles. For any other pod, `group` is null.
AppliedShape WaitingShape(ClusterState& cluster, SearchQuery query, const GroupSpec* group,
                          const std::vector<const AppliedShape*>& taken);

// Whether a gated pod could take more shapes `with` a claim, which rules out a resize, and lose
// none.
bool GainsByClaim(const Graph& graph, const PreparedRequest& without, const PreparedRequest& with,
                  const AppliedShape& written);

// For a pod that cannot be replaced: the shapes that it loses by waiting in this one.
std::optional<std::string> WarnOfLostShapes(const Graph& graph, const PreparedRequest& prepared,
                                            const AppliedShape& written);

}  // namespace orslot
