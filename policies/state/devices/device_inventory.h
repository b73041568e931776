// What the DeviceClasses and ResourceSlices come to: each node's stock of each type of device. Only
// here do devices have names.

#pragma once

#include <map>
#include <optional>
#include <set>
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
  // That of all the class's devices; empty if they have none, or several.
  std::string ResourceOf(const std::string& device_class) const;
  // The most that a request takes of one of the class's devices, if it names no capacity.
  Amount PartByDefault(const std::string& device_class) const;
  // Adds what the claim has been allocated to what a pod on `node` holds.
  void AddTo(Footprint& footprint, const ResourceClaim& claim, const std::string& node) const;
  // Whether one of its devices has been given out more than once, or past its capacity.
  bool IsContested(const ResourceClaim& claim) const;

 private:
  struct Mapping {
    std::string device_class;
    std::string resource;
    DeviceSelector selector;
  };
  struct Device {
    std::shared_ptr<const DeviceTraits> traits;
    bool usable = false;
    DeviceTypePtr type;  // Null if it is in no class that stands for a resource.
    int index = 0;       // Among its stock's, the usable first.
  };
  using Devices = std::map<std::string, Device, std::less<>>;  // By ResourceClaim::Result::device.
  struct Taken {
    int claims = 0;
    int whole = 0;
    Resources consumed;
  };

  void MapClasses();
  void NotePool(const std::string& pool);
  void NoteTaintRule(const DeviceTaintRule& rule);
  bool IsTainted(const ResourceSlice& slice, const ResourceSlice::Device& device) const;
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
  std::unordered_map<std::string, Taken> taken_;
  std::set<std::string> present_;
  std::set<std::string> changed_;
};

}  // namespace orslot
