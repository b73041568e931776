// The REQUEST of `orslot match`.

#pragma once

#include <string>
#include <string_view>

#include "codec/cluster_file.h"
#include "model/pod/pod.h"
#include "policies/config.h"

namespace orslot {

// The pod that `text` describes: a bare or_slot value, or Kubernetes objects of which exactly one
// is a pod or a workload. A bare jobspec of several nodes gives one of its workers. Throws
// InputError.
Pod ParseRequestFile(std::string_view text, const PodOptions& options, const Cluster& cluster,
                     const std::string& default_ns);

}  // namespace orslot
