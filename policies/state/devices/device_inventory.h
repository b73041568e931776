// What the DeviceClasses and ResourceSlices come to: each node's stock of each type of device. Only
// here do devices have names.

#pragma once

#include <map>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "model/graph/device_type.h"
#include "model/match/room.h"
#include "policies/config.h"

namespace orslot {

class DeviceInventory {
 public:
  explicit DeviceInventory(const SchedulerConfig& config) : config_(config) {}

  // Returns whether it is new, stands for a resource, and its selector is only a guess.
  bool SetClass(DeviceClass device_class);
  void RemoveClass(const std::string& name);
  void SetSlice(ResourceSlice slice);
  void RemoveSlice(const std::string& name);
  void SetTaintRule(DeviceTaintRule rule);
  void RemoveTaintRule(const std::string& name);
  void NoteNode(const std::string& node, bool present);
  // Counts a claim's devices as taken; -1 gives them back.
  void Take(const ResourceClaim& claim, int times);

  bool has_changes() const { return !changed_.empty(); }
  // The stocks of the nodes for which they may have changed. The rest is current after this.
  std::map<std::string, std::vector<DeviceStock>> TakeChanges();

  // False where the API has no Dynamic Resource Allocation, or nobody uses it.
  bool in_use() const { return !classes_.empty(); }
  // What it takes of each resource, should its devices be of that one.
  Resources AmountsFor(const ResourceClaim::Option& option) const;
  // The class that a plain request stands for, if its devices count as another resource. Or empty.
  std::string ClassAliasedBy(std::string_view resource) const;
  // Adds what the claim has been allocated to what a pod on `node` holds.
  void AddTo(Footprint& footprint, const ResourceClaim& claim, const std::string& node) const;
  // Whether one device can serve all of these at once.
  bool CanServe(const std::string& node, std::span<const ResourceClaim::Result* const> uses) const;
  // Whether kube-scheduler would make a claim of one of these requests.
  bool IsAnyRequestable(const Resources& requests) const;

 private:
  struct Mapping {
    std::string device_class;
    std::string resource;
    DeviceSelector selector;
  };
  struct Device {
    std::shared_ptr<const DeviceTraits> traits;
    bool usable = false;
    bool is_part = false;  // While it is taken, others may be unusable.
    DeviceTypePtr type;    // Null if it is in no class that stands for a resource.
    int index = 0;         // Among its stock's, the usable first.
  };
  using Devices = std::map<std::string, Device, std::less<>>;  // By ResourceClaim::Result::device.

  void MapClasses();
  void NotePool(const std::string& pool);
  void NoteTaintRule(const DeviceTaintRule& rule);
  bool IsTainted(const ResourceSlice& slice, const ResourceSlice::Device& device) const;
  Resources CountersLeft(const ResourceSlice& of_pool) const;
  void List(const std::string& node, Devices& devices) const;
  std::vector<DeviceStock> Sort(Devices& devices);
  DeviceTypePtr TypeOf(const Mapping& mapping, DeviceTraits traits);
  const Device* Find(const std::string& node, std::string_view device) const;

  const SchedulerConfig& config_;
  std::map<std::string, DeviceClass> classes_;
  std::vector<Mapping> mappings_;  // A device counts under the first that selects it.
  std::map<std::string, ResourceSlice> slices_;
  std::map<std::string, DeviceTaintRule> taint_rules_;  // Those that bar.
  std::map<std::string, std::set<std::string>> slices_by_pool_;
  std::map<std::string, std::set<std::string>> slices_by_node_;
  std::map<std::string, Devices> devices_;  // By node. Those on the network are under "".
  std::vector<DeviceStock> on_network_;     // Each node is taken to have all of them.
  std::map<std::string, DeviceTypePtr> types_;
  std::set<std::string> beside_others_;         // Those types that some node has beside another.
  std::unordered_map<std::string, int> taken_;  // By how many claims.
  std::set<std::string> present_;
  std::set<std::string> changed_;
};

}  // namespace orslot
