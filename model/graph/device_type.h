// Devices that are alike, however a node offers them: by device plugin, as shared cards or by
// claims.
//
// The matcher knows only resources. So a node counts each device twice: under its resource, and
// under a counter for its type. A shape that minds which device it gets asks for both.

#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "model/api/devices.h"
#include "model/api/node.h"

namespace orslot {

struct DeviceType {
  DeviceType(std::string of_resource, std::string in_class, DeviceTraits with_traits);

  std::string resource;
  std::string device_class;  // Empty unless it is had by a claim.
  DeviceTraits traits;
  std::string counter;  // Follows from the rest, so grants may store it.
};
using DeviceTypePtr = std::shared_ptr<const DeviceType>;

// One node's devices of one type.
struct DeviceStock {
  DeviceTypePtr type;
  Amount ready = 0;
  Amount unready = 0;        // Tainted, or withdrawn for now.
  bool requestable = false;  // kube-scheduler makes a claim of a plain request for the resource.
  bool overlap = false;      // They are partitions, of which not all can be had at once.
  bool operator==(const DeviceStock&) const = default;
};

// Of each device of the resource; 0 if no label tells.
Amount MemoryByLabel(const Labels& labels, const std::string& resource);
// The GPUs and MIG slices that a device plugin offers or orslot shares, where labels or names tell
// their memory.
std::vector<DeviceStock> LabelledStocks(const NodeSpec& node, const std::string& gpu_resource);

// How a pod gets a node's resources, where that is not by requesting them.
struct Supply {
  struct ByClaim {
    std::string device_class;
    bool needs_type = false;  // The class alone does not say what a claim would get.
    bool requestable = false;
    bool binds_slowly = false;  // Some of the devices do.
    auto operator<=>(const ByClaim&) const = default;
  };

  std::vector<std::string> withheld;                   // Sorted.
  std::map<std::string, ByClaim, std::less<>> claims;  // Of those. Only orslot counts the rest.
  auto operator<=>(const Supply&) const = default;

  bool Withholds(std::string_view resource) const;
  bool OnlyWeCount(std::string_view resource) const {
    return Withholds(resource) && !claims.contains(resource);
  }
  void Withhold(const std::string& resource);
};

// Rules for prices and guarantees see a device's attributes as labels of its node, under this.
inline constexpr std::string_view kAttributeLabel = "device:";
Labels AttributeLabels(const DeviceTraits& traits);

}  // namespace orslot
