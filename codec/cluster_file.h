// A cluster as `kubectl get nodes,pods,allocations -A -o json` (or yaml) prints it.

#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include <functional>
#include "codec/shape_profile.h"
#include "model/api/devices.h"
#include "model/api/node.h"
#include "model/api/quota.h"
#include "model/pod/pod.h"
#include "policies/balances/allocation.h"

namespace orslot {

class Scheduler;

struct Cluster {
  std::vector<NodeSpec> nodes;
  std::map<std::string, std::vector<Resources>> topologies;
  std::map<std::string, bool> namespaces;  // Whether each is managed.
  std::vector<Pod> pods;                   // Only bound ones: the others hold nothing.
  std::vector<Quota> quotas;
  std::vector<LimitRange> limit_ranges;
  std::vector<DisruptionBudget> budgets;
  std::vector<Allocation> allocations;
  std::vector<DeviceClass> device_classes;
  std::vector<ResourceSlice> slices;
  std::vector<DeviceTaintRule> taint_rules;
  std::vector<ResourceClaim> claims;
  ShapeProfiles profiles;
  std::map<std::string, Labels> namespace_labels;
  std::vector<PersistentVolumeClaim> volume_claims;
  std::vector<PersistentVolume> volumes;
  std::vector<StorageClass> storage_classes;
  std::optional<Time> start;  // Of a simulation, where that is not the dump's latest timestamp.
};

// Takes single objects, Lists and several documents, and passes over kinds that do not matter to
// scheduling. Throws InputError, also if there is no node or an object stands twice.
Cluster ParseCluster(std::string_view text, const std::string& gpu_resource);

// The same for objects that come one by one: `list` calls its argument with each, and its kind.
using ObjectSink = std::function<void(Value object, std::string_view kind)>;
Cluster GatherCluster(const std::function<void(const ObjectSink&)>& list,
                      const std::string& gpu_resource);

// Adds the ShapeProfiles of another such text. Throws InputError, also if one cannot be used.
void AddProfiles(std::string_view text, const std::string& gpu_resource, Cluster& cluster);
// The same for Allocations. Each takes the place of any of its name.
void AddAllocations(std::string_view text, const std::string& gpu_resource, Cluster& cluster);

// Tells `scheduler`, whose time must be set, all of it, and starts it.
void Load(const Cluster& cluster, Scheduler& scheduler);

}  // namespace orslot
