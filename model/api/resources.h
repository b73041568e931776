// Exact amounts of named resources.

#pragma once

#include <compare>
#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

#include "model/api/resource_name.h"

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

struct NamedAmount {
  ResourceName name;
  Amount amount = 0;

  std::strong_ordering operator<=>(const NamedAmount&) const = default;
};

// A small map, sorted by name. An entry of zero stays an entry: a quota of no GPUs is not the same
// as no quota.
class Resources {
 public:
  // Good until the Resources change.
  struct Entry {
    const std::string& name;
    Amount amount = 0;
  };

  class Iterator {
   public:
    using iterator_category = std::forward_iterator_tag;
    using value_type = Entry;
    using difference_type = std::ptrdiff_t;

    Iterator() = default;
    explicit Iterator(const NamedAmount* entry) : entry_(entry) {}

    Entry operator*() const { return {entry_->name.text(), entry_->amount}; }
    Iterator& operator++() { return *this = Iterator(entry_ + 1); }
    Iterator operator++(int) { return Iterator(entry_++); }
    bool operator==(const Iterator&) const = default;

   private:
    const NamedAmount* entry_ = nullptr;
  };

  Resources() = default;
  Resources(std::initializer_list<std::pair<std::string_view, Amount>> entries);

  // Zero where absent.
  // GCC would not inline it in a large unit, which doubles the time of a search.
  [[gnu::always_inline]] Amount operator[](std::string_view name) const {
    for (const NamedAmount& entry : entries_) {
      if (entry.name.Is(name)) return entry.amount;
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
  Iterator begin() const { return Iterator(entries_.data()); }
  Iterator end() const { return Iterator(entries_.data() + entries_.size()); }
  [[gnu::always_inline]] void Prefetch() const { __builtin_prefetch(entries_.data()); }
  auto operator<=>(const Resources&) const = default;

  // "cpu=8, memory=16Gi"
  std::string ToString() const;

 private:
  // `known` saves a copy of the name.
  Amount& At(std::string_view name, const ResourceName* known = nullptr);

  std::vector<NamedAmount> entries_;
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
