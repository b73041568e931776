// For `sharing=off`: a cluster for each team, of nodes that equal its guarantee.
#pragma once

#include <functional>
#include <vector>

#include "codec/cluster_file.h"
#include "policies/config.h"

namespace orslot {

struct OwnNodes {
  // The last is of the nodes that are guaranteed to nobody, and may have none.
  std::vector<Cluster> clusters;
  std::map<std::string, size_t> by_namespace;

  // A team with no guarantee runs with its nearest ancestor that has one, or else on the last.
  size_t Of(const std::string& ns) const {
    return by_namespace.contains(ns) ? by_namespace.at(ns) : clusters.size() - 1;
  }
};

// Nodes are dealt out in their order. Of the pods that run, only the daemons stay. Throws
// InputError if nothing is guaranteed.
OwnNodes DealOutNodes(const Cluster& cluster, const SchedulerConfig& config);

}  // namespace orslot
