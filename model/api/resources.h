// Exact amounts of named resources.

#pragma once

#include <compare>
#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

namespace orslot {

// Bytes of memory, storage and huge pages; thousandths of everything else.
using Amount = int64_t;

inline constexpr Amount kUnit = 1000;  // One core, one GPU, one pod.
// Larger quantities saturate here, which leaves room to add thousands of them.
inline constexpr Amount kMaxAmount = Amount{1} << 51;

inline constexpr std::string_view kCpu = "cpu";
inline constexpr std::string_view kMemory = "memory";
inline constexpr std::string_view kPods = "pods";

bool IsCountedInBytes(std::string_view resource);
// A name with a domain, such as nvidia.com/gpu.
bool IsExtended(std::string_view resource);
// Whether it is a DeviceType's counter, which users never see.
inline bool IsTypeCounter(std::string_view resource) { return resource.starts_with('#'); }

// A Kubernetes quantity times 10^`decimals`, rounded away from zero and saturating at +-`limit`.
// Throws InputError.
int64_t ParseQuantity(std::string_view text, int decimals, int64_t limit);
// As ParseQuantity, in the unit of `resource`. A negative quantity is an error.
Amount ParseAmount(std::string_view resource, std::string_view text);
// A quantity that Kubernetes reads back to the same amount: "8", "500m", "16Gi".
std::string FormatAmount(std::string_view resource, Amount amount);
// Cores, cards or bytes.
double ToUnits(std::string_view resource, Amount amount);

// A small map, sorted by name. An entry of zero stays an entry: a quota of no GPUs is not the same
// as no quota.
class Resources {
 public:
  struct Entry {
    std::string name;
    Amount amount = 0;
    auto operator<=>(const Entry&) const = default;
  };

  Resources() = default;
  Resources(std::initializer_list<Entry> entries);

  // Zero where absent.
  // GCC would not inline it in a large unit, which doubles the time of a search.
  [[gnu::always_inline]] Amount operator[](std::string_view name) const {
    for (const Entry& entry : entries_) {
      if (entry.name == name) return entry.amount;
    }
    return 0;
  }
  bool Has(std::string_view name) const;
  bool Covers(const Resources& need) const {
    for (const Entry& entry : need) {
      if ((*this)[entry.name] < entry.amount) return false;
    }
    return true;
  }

  void Set(std::string_view name, Amount amount) { At(name) = amount; }
  void Add(std::string_view name, Amount amount) { At(name) += amount; }
  void Erase(std::string_view name);
  Resources& operator+=(const Resources& other);
  Resources& operator-=(const Resources& other);
  // Takes the larger amount of each resource.
  void RaiseTo(const Resources& other);
  // Subtracts from the entries that exist, stopping at zero. `other` may be this.
  void Consume(const Resources& other);

  Resources WithoutTypeCounters() const;

  bool empty() const { return entries_.empty(); }
  size_t size() const { return entries_.size(); }
  std::vector<Entry>::const_iterator begin() const { return entries_.begin(); }
  std::vector<Entry>::const_iterator end() const { return entries_.end(); }
  auto operator<=>(const Resources&) const = default;

  // "cpu=8, memory=16Gi"
  std::string ToString() const;

 private:
  Amount& At(std::string_view name);

  std::vector<Entry> entries_;
};

struct ContainerResources {
  Resources requests;
  Resources limits;
  auto operator<=>(const ContainerResources&) const = default;

  ContainerResources& operator+=(const ContainerResources& other) {
    requests += other.requests;
    limits += other.limits;
    return *this;
  }
};

}  // namespace orslot
