// The objects of Dynamic Resource Allocation, as far as orslot models them.

#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "model/api/constraints.h"
#include "model/api/resources.h"

namespace orslot {

struct Attribute {
  enum class Kind : uint8_t { kString, kLiteral, kVersion };  // A literal is a number or a boolean.

  // Empty where it differs between devices that are otherwise alike, as a serial number does. Any
  // selector may then match, and kube-scheduler has the last word.
  std::optional<std::string> value;
  Kind kind = Kind::kString;
  auto operator<=>(const Attribute&) const = default;
};
// The names of those in the driver's own domain go without it.
using Attributes = std::map<std::string, Attribute, std::less<>>;

// The amounts of one capacity that a claim may consume. kube-scheduler rounds a request up to one.
struct RequestPolicy {
  Amount by_default = 0;
  Amount min = 0;
  Amount max = INT64_MAX;
  Amount step = 1;
  std::vector<Amount> values;  // In rising order. They stand in place of the range.
  auto operator<=>(const RequestPolicy&) const = default;

  // Where there is no such amount, each gives the nearest on the other side.
  Amount AtLeast(Amount amount) const;
  Amount AtMost(Amount amount) const;
};

// All that is known of a device but its name.
struct DeviceTraits {
  std::string driver;
  Attributes attributes;
  Resources capacity;      // In whole units. Only the memory, unless it is shareable.
  bool shareable = false;  // Several claims may each consume a part of its capacity.
  std::map<std::string, RequestPolicy, std::less<>> policies;  // By capacity, if it is shareable.
  bool binds_slowly = false;  // It has binding conditions, for which kube-scheduler waits.
  auto operator<=>(const DeviceTraits&) const = default;

  Amount memory() const { return capacity[kMemory]; }
  bool MayMatch(const Labels& selector) const;
  bool Matches(const Labels& selector) const;
  // In thousandths, by the capacity of which `share` takes most.
  Amount PartOf(const Resources& share) const;
  // What a request for these capacities consumes.
  Resources ShareFor(const Resources& asked) const;
};

// A name may be written with its driver's own domain or without.
std::string Unqualified(std::string_view name, const std::string& driver);

struct DeviceSelector {
  std::string driver;  // Empty for any.
  Labels attributes;
  bool operator==(const DeviceSelector&) const = default;

  bool MaySelect(const DeviceTraits& traits) const {
    return (driver.empty() || driver == traits.driver) && traits.MayMatch(attributes);
  }
};

struct DeviceClass {
  std::string name;
  std::string uid;
  std::string extended_resource;
  DeviceSelector selector;
  std::string unread;  // An expression of which `selector` is only a guess.
  bool operator==(const DeviceClass&) const = default;
};

struct ResourceSlice {
  struct Device {
    std::string name;
    std::shared_ptr<const DeviceTraits> traits;
    bool tainted = false;
    Resources consumes;  // Of its pool's counters.
  };

  std::string name;
  std::string pool;  // With its driver: "driver/pool".
  int64_t generation = 0;
  std::string node;  // Empty if its devices are reached over the network.
  std::vector<Device> devices;
  Resources counters;  // By "set/name". Devices that are parts of one card draw on the same.
};

// It takes devices out of use, and never shows in their ResourceSlice.
struct DeviceTaintRule {
  std::string name;
  bool bars = false;  // It has a selector, and an effect on scheduling.
  DeviceSelector selector;
  std::string device_class;  // These three are empty for any.
  std::string pool;
  std::string device;
};

inline constexpr int64_t kMostDevicesAsked = 1 << 20;  // A larger count is taken for this.

struct ResourceClaim {
  // One way to serve a request.
  struct Option {
    std::string device_class;
    int count = 0;
    bool all = false;      // Of the node's devices that it selects, and `count` at least.
    bool selects = false;  // By expressions, of which `selector` has what can be read.
    DeviceSelector selector;
    Resources capacity;
  };
  using Request = std::vector<Option>;  // Several for firstAvailable.
  struct Result {
    std::string device;  // "driver/pool/name"
    std::string device_class;
    std::optional<Resources> share;  // The capacity that it consumes of a shareable device.
    bool operator==(const Result&) const = default;
  };

  std::string ns;
  std::string name;
  std::string uid;
  std::string version;
  bool ours = false;      // orslot has written it.
  bool extended = false;  // kube-scheduler has, for a pod's plain request.
  bool owned = false;     // It goes when its owner does.
  bool kept = false;  // It has lost a device conflict, and keeps its allocation by our finalizer.
  bool deleting = false;
  std::vector<Request> requests;
  bool allocated = false;
  std::vector<Result> results;
  std::string node;                    // To which the allocation ties its pods, if to one.
  std::vector<std::string> consumers;  // The UIDs of the pods for which it is reserved.

  // No pod will use its devices. It only keeps kube-scheduler from taking them for free.
  bool is_guard() const { return consumers.empty() && (kept || (ours && !owned)); }
};

// One request of a claim that orslot writes.
struct DeviceRequest {
  std::string device_class;
  int count = 1;
  DeviceTraits like;  // It selects by these attributes, and this memory.
  Resources share;    // Of a shareable device's capacity.
};

// The key under which a ResourceQuota counts the devices that claims ask of a class.
inline constexpr std::string_view kClassQuotaSuffix = ".deviceclass.resource.k8s.io/devices";

// A pod can request any class's devices by this, followed by the class's name.
inline constexpr std::string_view kClassResourcePrefix = "deviceclass.resource.kubernetes.io/";

inline constexpr std::string_view kMigPrefix = "nvidia.com/mig-";
inline bool IsMigSlice(std::string_view resource) { return resource.starts_with(kMigPrefix); }

// What the name of a slice says, such as nvidia.com/mig-2g.20gb. Zero where it says nothing.
struct MigProfile {
  explicit MigProfile(std::string_view name);  // With or without the prefix.

  Amount sevenths = 0;  // Of the card's compute units.
  Amount memory = 0;
};

// Whether the attribute says what model a device is.
bool IsDescriptive(std::string_view attribute);

}  // namespace orslot
