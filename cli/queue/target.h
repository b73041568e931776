// The KIND/NAME that a user has typed.

#pragma once

#include <optional>
#include <string>
#include "cli/live_cluster.h"
#include "model/pod/pod.h"

namespace orslot {

struct Target {
  TopOwner typed;  // With its kind as Kubernetes spells it, where that is known.
  // What its pods belong to, which may be an owner of what was typed.
  TopOwner top_owner;
  ObjectRef object;  // The top owner's. Its UID is empty if it has none, or cannot be read.
  Time created;
  // Of a pod.
  bool gated = false;  // By orslot.
  std::string node;
  TopOwner group_name;
};

// A NAME alone is a pod's. Throws InputError.
TopOwner ParseTarget(std::string_view argument);
// Also if there is no such object.
Target FindTarget(LiveCluster& cluster, std::string_view argument);

inline Flag TargetFlag(std::string& argument, bool required = true) {
  return {"WORKLOAD", &argument, "KIND/NAME", "Such as job/train or pod/render", required};
}

}  // namespace orslot
