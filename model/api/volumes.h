// What the objects of persistent storage say about where a pod may run.

#pragma once

#include <string>
#include <vector>

#include "model/api/constraints.h"

namespace orslot {

struct PersistentVolumeClaim {
  std::string ns;
  std::string name;
  std::string volume;  // Its PersistentVolume's name, if it has or asks for one.
  bool bound = false;
  bool lost = false;
  bool deleting = false;
  bool one_pod = false;  // ReadWriteOncePod.
  std::string storage_class;
  std::string selected_node;  // For which its volume is being made.
  std::string owner;          // Its controller's UID.
  bool operator==(const PersistentVolumeClaim&) const = default;
};

struct PersistentVolume {
  std::string name;
  std::vector<Constraints> nodes;  // A node must meet each.
  bool operator==(const PersistentVolume&) const = default;
};

struct StorageClass {
  std::string name;
  bool binds_late = false;  // WaitForFirstConsumer.
  Constraints nodes;        // Its allowedTopologies.
  bool operator==(const StorageClass&) const = default;
};

// One of a pod's volumes.
struct VolumeUse {
  std::string claim;
  bool ephemeral = false;  // Its claim is made for the pod.
};

}  // namespace orslot
