#include "policies/state/devices/device_inventory.h"

#include <algorithm>
#include <tuple>
#include <utility>

#include "policies/tuning.h"

namespace orslot {
namespace {

constexpr std::string_view kAnyMigSlice = "nvidia.com/mig";

// What sets a device apart from the others on its node.
DeviceTraits ModelOf(DeviceTraits traits) {
  std::erase_if(traits.attributes, [](const auto& entry) { return !IsDescriptive(entry.first); });
  return traits;
}

void KeepCommon(Attributes& common, const Attributes& more) {
  for (auto& [name, attribute] : common) {
    const auto other = more.find(name);
    if (other == more.end() || other->second != attribute) attribute.value.reset();
  }
  for (const auto& [name, attribute] : more) common.insert({name, {std::nullopt, attribute.kind}});
}

void Unlist(std::map<std::string, std::set<std::string>>& index, const std::string& key,
            const std::string& slice) {
  index[key].erase(slice);
  if (index[key].empty()) index.erase(key);
}

// A pool's name may have slashes, and its driver's has none.
bool IsInPoolOf(const DeviceTaintRule& rule, const ResourceSlice& slice) {
  return rule.pool.empty() ||
         std::string_view(slice.pool).substr(slice.pool.find('/') + 1) == rule.pool;
}

}  // namespace

bool DeviceInventory::SetClass(DeviceClass device_class) {
  DeviceClass& kept = classes_[device_class.name];
  if (kept == device_class) return false;
  kept = std::move(device_class);
  MapClasses();
  const auto rule = std::ranges::find(config_.device_classes, kept.name, &DeviceClassRule::name);
  const bool selects_itself =
      rule != config_.device_classes.end() ? !rule->selector : !kept.extended_resource.empty();
  return selects_itself && !kept.unread.empty();
}

void DeviceInventory::RemoveClass(const std::string& name) {
  if (classes_.erase(name) > 0) MapClasses();
}

void DeviceInventory::SetSlice(ResourceSlice slice) {
  RemoveSlice(slice.name);
  slices_by_pool_[slice.pool].insert(slice.name);
  slices_by_node_[slice.node].insert(slice.name);
  const std::string name = slice.name;
  NotePool((slices_[name] = std::move(slice)).pool);
}

void DeviceInventory::RemoveSlice(const std::string& name) {
  const auto slice = slices_.find(name);
  if (slice == slices_.end()) return;
  NotePool(slice->second.pool);
  Unlist(slices_by_pool_, slice->second.pool, name);
  Unlist(slices_by_node_, slice->second.node, name);
  slices_.erase(slice);
}

void DeviceInventory::SetTaintRule(DeviceTaintRule rule) {
  RemoveTaintRule(rule.name);
  if (!rule.bars) return;
  NoteTaintRule(rule);
  const std::string name = rule.name;
  taint_rules_[name] = std::move(rule);
}

void DeviceInventory::RemoveTaintRule(const std::string& name) {
  if (const auto rule = taint_rules_.extract(name)) NoteTaintRule(rule.mapped());
}

void DeviceInventory::NoteNode(const std::string& node, bool present) {
  const bool is_news = present ? present_.insert(node).second : present_.erase(node) > 0;
  if (is_news && (!on_network_.empty() || devices_.contains(node))) changed_.insert(node);
}

void DeviceInventory::Take(const ResourceClaim& claim, int times) {
  for (const ResourceClaim::Result& result : claim.results) {
    if ((taken_[result.device] += times) == 0) taken_.erase(result.device);
    const Device* device = Find(claim.node, result.device);
    if (device != nullptr && (!device->usable || device->is_part)) changed_.insert(claim.node);
  }
}

std::map<std::string, std::vector<DeviceStock>> DeviceInventory::TakeChanges() {
  const auto refresh = [&](const std::string& node) {
    Devices& devices = devices_[node];
    List(node, devices);
    std::vector<DeviceStock> stocks = Sort(devices);
    if (devices.empty()) devices_.erase(node);
    return stocks;
  };
  if (changed_.erase("") > 0) {
    const std::vector<DeviceStock> before = std::exchange(on_network_, refresh(""));
    if (before != on_network_) changed_.insert(present_.begin(), present_.end());
  }
  std::map<std::string, std::vector<DeviceStock>> changes;
  for (const std::string& node : std::exchange(changed_, {})) {
    std::vector<DeviceStock>& stocks = changes[node] = refresh(node);
    if (present_.contains(node))
      stocks.insert(stocks.end(), on_network_.begin(), on_network_.end());
  }
  return changes;
}

Resources DeviceInventory::AmountsFor(const ResourceClaim::Option& option) const {
  Resources amounts;
  const auto known = classes_.find(option.device_class);
  if (known == classes_.end()) return amounts;
  const auto mapping = std::ranges::find(mappings_, option.device_class, &Mapping::device_class);
  const bool is_mapped = mapping != mappings_.end();
  const DeviceSelector& of_class = is_mapped ? mapping->selector : known->second.selector;
  for (const auto& [counter, type] : types_) {
    const DeviceTraits& traits = type->traits;
    if (!of_class.MaySelect(traits) || !option.selector.MaySelect(traits)) continue;
    const bool is_shared = traits.shareable && type->resource == config_.gpu_resource &&
                           !beside_others_.contains(counter);
    const Amount each = is_shared ? traits.PartOf(traits.ShareFor(option.capacity)) : kUnit;
    amounts.RaiseTo({{type->resource, option.count * each}});
  }
  // No node has such a device yet.
  if (amounts.empty() && is_mapped && mapping->resource != kAnyMigSlice)
    amounts.Add(mapping->resource, option.count * kUnit);
  return amounts;
}

std::string DeviceInventory::ClassAliasedBy(std::string_view resource) const {
  if (resource.starts_with(kClassResourcePrefix))
    return std::string(resource.substr(kClassResourcePrefix.size()));
  for (const auto& [name, known] : classes_) {
    if (known.extended_resource != resource) continue;
    const Resources amounts = AmountsFor({name, 1});
    if (!amounts.empty() && !amounts.Has(resource)) return name;
  }
  return "";
}

void DeviceInventory::AddTo(Footprint& footprint, const ResourceClaim& claim,
                            const std::string& node) const {
  for (const ResourceClaim::Result& result : claim.results) {
    const Device* device = Find(node, result.device);
    if (device == nullptr) {  // It was withdrawn before we began.
      const Resources amounts = AmountsFor({result.device_class, 1});
      if (amounts.size() == 1) footprint.total += amounts;
    } else if (const DeviceType* type = device->type.get()) {
      const bool is_card = type->traits.shareable && type->resource == config_.gpu_resource;
      const Amount amount = result.share ? type->traits.PartOf(*result.share) : kUnit;
      footprint.total.Add(type->resource, amount);
      footprint.total.Add(type->counter, amount);
      if (is_card) footprint.cards.push_back({device->index, amount});
    }
  }
}

bool DeviceInventory::CanServe(const std::string& node,
                               std::span<const ResourceClaim::Result* const> uses) const {
  if (uses.size() < 2) return true;
  Resources consumed;
  for (const ResourceClaim::Result* use : uses) {
    if (!use->share) return false;
    consumed += *use->share;
  }
  const Device* device = Find(node, uses[0]->device);
  return device == nullptr || std::ranges::all_of(device->traits->capacity, [&](const auto& whole) {
           return consumed[whole.name] <= whole.amount;
         });
}

bool DeviceInventory::IsAnyRequestable(const Resources& requests) const {
  return std::ranges::any_of(classes_, [&](const auto& entry) {
    const std::string& resource = entry.second.extended_resource;
    return (!resource.empty() && requests[resource] > 0) ||
           requests[std::string(kClassResourcePrefix) + entry.first] > 0;
  });
}

// The configuration's come first, in its order.
void DeviceInventory::MapClasses() {
  mappings_.clear();
  for (const DeviceClassRule& rule : config_.device_classes) {
    const auto known = classes_.find(rule.name);
    if (known == classes_.end()) continue;
    const DeviceClass& found = known->second;
    mappings_.push_back({rule.name, rule.resource, rule.selector.value_or(found.selector)});
  }
  for (const auto& [name, found] : classes_) {
    if (found.extended_resource.empty() ||
        std::ranges::count(mappings_, name, &Mapping::device_class) > 0) {
      continue;
    }
    mappings_.push_back({name, found.extended_resource, found.selector});
  }
  for (const auto& [node, devices] : devices_) changed_.insert(node);
}

// A new generation of one slice outdates all the others of its pool.
void DeviceInventory::NotePool(const std::string& pool) {
  for (const std::string& slice : slices_by_pool_.at(pool)) changed_.insert(slices_.at(slice).node);
}

void DeviceInventory::NoteTaintRule(const DeviceTaintRule& rule) {
  for (const auto& [name, slice] : slices_) {
    if (IsInPoolOf(rule, slice)) changed_.insert(slice.node);
  }
}

// Where a selector is of an attribute that we do not know, kube-scheduler has the last word.
bool DeviceInventory::IsTainted(const ResourceSlice& slice,
                                const ResourceSlice::Device& device) const {
  const DeviceTraits& traits = *device.traits;
  const auto selects = [&](const DeviceSelector& selector) {
    return selector.MaySelect(traits) && traits.Matches(selector.attributes);
  };
  return device.tainted || std::ranges::any_of(taint_rules_, [&](const auto& entry) {
           const DeviceTaintRule& rule = entry.second;
           const auto in_class = classes_.find(rule.device_class);
           return (rule.device.empty() || rule.device == device.name) && IsInPoolOf(rule, slice) &&
                  selects(rule.selector) &&
                  (rule.device_class.empty() ||
                   (in_class != classes_.end() && in_class->second.unread.empty() &&
                    selects(in_class->second.selector)));
         });
}

// From 1.35, a pool's counters lie in other slices than its devices.
Resources DeviceInventory::CountersLeft(const ResourceSlice& of_pool) const {
  Resources left;
  for (const std::string& name : slices_by_pool_.at(of_pool.pool)) {
    const ResourceSlice& slice = slices_.at(name);
    if (slice.generation != of_pool.generation) continue;
    left += slice.counters;
    for (const ResourceSlice::Device& device : slice.devices) {
      if (taken_.contains(slice.pool + "/" + device.name)) left -= device.consumes;
    }
  }
  return left;
}

// A withdrawn device stays known while a claim has it, or while its driver offers nothing at all,
// as in a restart.
void DeviceInventory::List(const std::string& node, Devices& devices) const {
  Devices listed;
  std::map<std::string_view, int64_t> newest;
  const auto names = slices_by_node_.find(node);
  for (const std::string& name :
       names != slices_by_node_.end() ? names->second : std::set<std::string>()) {
    const ResourceSlice& slice = slices_.at(name);
    const auto [generation, is_new] = newest.try_emplace(slice.pool, INT64_MIN);
    for (auto other = slices_by_pool_.at(slice.pool).begin();
         is_new && other != slices_by_pool_.at(slice.pool).end(); ++other) {
      generation->second = std::max(generation->second, slices_.at(*other).generation);
    }
    if (slice.generation < generation->second) continue;
    std::optional<Resources> left;
    for (const ResourceSlice::Device& device : slice.devices) {
      const bool is_part = !device.consumes.empty();
      if (is_part && !left) left = CountersLeft(slice);
      const bool usable = !IsTainted(slice, device) && (!is_part || left->Covers(device.consumes));
      listed[slice.pool + "/" + device.name] = {device.traits, usable, is_part};
    }
  }
  std::set<std::string> drivers;
  for (const auto& [name, device] : listed) drivers.insert(device.traits->driver);
  for (const auto& [name, device] : devices) {
    const bool restarts = !drivers.contains(device.traits->driver) && present_.contains(node);
    if (restarts || taken_.contains(name)) listed.insert({name, {device.traits, false}});
  }
  devices = std::move(listed);
}

// One that is unusable and taken counts as ready, or its claim would seem to hold another.
std::vector<DeviceStock> DeviceInventory::Sort(Devices& devices) {
  struct Group {
    DeviceTraits common;
    std::vector<Device*> ready;
    std::vector<Device*> unready;
  };
  std::map<std::pair<const Mapping*, DeviceTraits>, Group> groups;
  for (auto& [name, device] : devices) {
    const DeviceTraits& traits = *device.traits;
    const auto mapping = std::ranges::find_if(
        mappings_, [&](const Mapping& it) { return it.selector.MaySelect(traits); });
    if (mapping == mappings_.end()) continue;
    const auto [group, is_new] = groups.try_emplace({&*mapping, ModelOf(traits)}, Group{traits});
    if (!is_new) KeepCommon(group->second.common.attributes, traits.attributes);
    (device.usable || taken_.contains(name) ? group->second.ready : group->second.unready)
        .push_back(&device);
  }
  std::vector<DeviceStock> stocks;
  for (auto& [key, group] : groups) {
    const DeviceTypePtr type = TypeOf(*key.first, std::move(group.common));
    const bool requestable = std::ranges::any_of(classes_, [&](const auto& each) {
      return each.second.extended_resource == type->resource &&
             each.second.selector.MaySelect(type->traits);
    });
    stocks.push_back({type, std::ssize(group.ready) * kUnit, std::ssize(group.unready) * kUnit,
                      requestable,
                      std::ranges::any_of(group.ready, &Device::is_part) ||
                          std::ranges::any_of(group.unready, &Device::is_part)});
    int index = 0;
    for (const auto* part : {&group.ready, &group.unready}) {
      for (Device* device : *part) std::tie(device->type, device->index) = std::pair(type, index++);
    }
  }
  for (const DeviceStock& stock : stocks) {
    const auto resource = [](const DeviceStock& it) { return it.type->resource; };
    if (std::ranges::count(stocks, resource(stock), resource) > 1)
      beside_others_.insert(stock.type->counter);
  }
  return stocks;
}

DeviceTypePtr DeviceInventory::TypeOf(const Mapping& mapping, DeviceTraits traits) {
  std::string resource = mapping.resource;
  if (const auto profile = traits.attributes.find("profile");
      resource == kAnyMigSlice && profile != traits.attributes.end()) {
    resource = std::string(kMigPrefix) + profile->second.value.value_or("");
    std::ranges::replace(resource, '+', '.');  // As the device plugin writes "1g.10gb+me".
  }
  DeviceType type(resource, mapping.device_class, traits);
  if (types_.size() >= kMostDeviceTypes && !types_.contains(type.counter)) {
    for (auto& [name, attribute] : traits.attributes) {
      if (!IsDescriptive(name)) attribute.value.reset();
    }
    type = DeviceType(resource, mapping.device_class, std::move(traits));
  }
  DeviceTypePtr& kept = types_[type.counter];
  if (!kept) kept = std::make_shared<DeviceType>(std::move(type));
  return kept;
}

const DeviceInventory::Device* DeviceInventory::Find(const std::string& node,
                                                     std::string_view device) const {
  for (const std::string& place : {node, std::string()}) {
    const auto devices = devices_.find(place);
    if (devices == devices_.end()) continue;
    if (const auto found = devices->second.find(device); found != devices->second.end()) {
      return &found->second;
    }
  }
  return nullptr;
}

}  // namespace orslot
