// The cluster that `match` and `allocation check` judge by: a file, or else the live one.

#pragma once

#include <string>
#include "cli/live_cluster.h"
#include "codec/cluster_file.h"
#include "codec/config_file.h"

namespace orslot {

struct ClusterSource {
  enum class Needs { kNodesAndAllocations, kEverything };

  std::string file;
  ClusterFlags live;

  // Throws InputError.
  Cluster Load(const Config& config, Needs needs) const;
};

}  // namespace orslot
