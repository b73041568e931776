#include "model/graph/device_type.h"

#include <fmt/format.h>

#include <algorithm>

#include "model/text/text.h"

namespace orslot {

// GPU Feature Discovery writes it in MiB.
Amount MemoryByLabel(const Labels& labels, const std::string& resource) {
  constexpr int64_t kLargest = int64_t{1} << 30;
  const auto label = labels.find(resource + ".memory");
  if (label == labels.end()) return 0;
  return std::clamp<int64_t>(ToDecimal(label->second).value_or(0), 0, kLargest) << 20;
}

DeviceType::DeviceType(std::string of_resource, std::string in_class, DeviceTraits with_traits)
    : resource(std::move(of_resource)),
      device_class(std::move(in_class)),
      traits(std::move(with_traits)) {
  constexpr size_t kDigits = 12;  // A string this short allocates nothing.
  std::string all = fmt::format("{} {} {} {} {}", resource, device_class, traits.driver,
                                traits.capacity.ToString(), traits.shareable);
  for (const auto& [name, attribute] : traits.attributes) {
    all += fmt::format("\n{}={}", name, attribute.value.value_or("*"));
  }
  if (traits.binds_slowly) all += "\nbinds slowly";
  counter = "#" + StableDigest(all).substr(0, kDigits);
}

std::vector<DeviceStock> LabelledStocks(const NodeSpec& node, const std::string& gpu_resource) {
  Resources ready = node.allocatable;
  if (node.shared_gpus > 0) ready.Set(gpu_resource, node.shared_gpus * kUnit);
  Resources all = ready;
  all += node.unready;
  std::vector<DeviceStock> stocks;
  for (const auto& [name, amount] : all) {
    if (name != gpu_resource && !IsMigSlice(name)) continue;
    Amount memory = MemoryByLabel(node.labels, name);
    if (memory == 0 && IsMigSlice(name)) memory = MigProfile(name).memory;
    if (memory == 0) continue;
    const DeviceTraits traits{.capacity = {{std::string(kMemory), memory}},
                              .shareable = name == gpu_resource && node.shared_gpus > 0};
    stocks.push_back(
        {std::make_shared<DeviceType>(name, "", traits), ready[name], node.unready[name]});
  }
  return stocks;
}

Labels AttributeLabels(const DeviceTraits& traits) {
  Labels labels;
  for (const auto& [name, attribute] : traits.attributes) {
    if (!attribute.value) continue;
    labels[std::string(kAttributeLabel) + name] = *attribute.value;
    labels[std::string(kAttributeLabel) + traits.driver + "/" + name] = *attribute.value;
  }
  return labels;
}

bool Supply::Withholds(std::string_view resource) const {
  return std::ranges::binary_search(withheld, resource);
}

void Supply::Withhold(const std::string& resource) {
  if (!Withholds(resource)) withheld.insert(std::ranges::lower_bound(withheld, resource), resource);
}

}  // namespace orslot
