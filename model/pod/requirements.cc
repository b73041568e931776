#include "model/pod/requirements.h"

#include <algorithm>
#include <array>

#include "model/api/devices.h"

namespace orslot {
namespace {

bool IsResizable(std::string_view resource) { return resource == kCpu || resource == kMemory; }

bool CanBeOvercommitted(std::string_view resource) {
  return IsResizable(resource) || resource == "ephemeral-storage";
}

enum class Qos { kBestEffort, kBurstable, kGuaranteed };

Qos QosOf(const ContainerResources& container) {
  const auto& [requests, limits] = container;
  if (requests[kCpu] + requests[kMemory] + limits[kCpu] + limits[kMemory] == 0) {
    return Qos::kBestEffort;
  }
  const bool guaranteed = limits[kCpu] > 0 && limits[kCpu] == requests[kCpu] &&
                          limits[kMemory] > 0 && limits[kMemory] == requests[kMemory];
  return guaranteed ? Qos::kGuaranteed : Qos::kBurstable;
}

// The resize subresource changes and adds cpu and memory, and removes nothing.
bool CanResize(const Resources& from, const Resources& to) {
  const auto stays = [&](const Resources::Entry& entry) { return to.Has(entry.name); };
  const auto may_become = [&](const Resources::Entry& entry) {
    return IsResizable(entry.name) || (from.Has(entry.name) && from[entry.name] == entry.amount);
  };
  return std::ranges::all_of(from, stays) && std::ranges::all_of(to, may_become);
}

void SetRequest(std::string_view resource, Amount amount, ContainerResources& container) {
  auto& [requests, limits] = container;
  if (!CanBeOvercommitted(resource)) {
    limits.Set(resource, amount);
  } else if (limits.Has(resource)) {
    const bool was_equal = limits[resource] == requests[resource];
    limits.Set(resource, was_equal ? amount : std::max(limits[resource], amount));
  }
  requests.Set(resource, amount);
}

Delivery::Devices DevicesOf(const PodRequirements& requirements, const Resources& requests) {
  const auto has_gpus = [&](const Resources& resources) {
    return std::ranges::any_of(resources, [&](const Resources::Entry& entry) {
      return entry.amount > 0 && IsGpu(entry.name, requirements.gpu_resource);
    });
  };
  if (std::ranges::none_of(requirements.request->shapes, has_gpus, &Shape::resources)) {
    return Delivery::Devices::kUntouched;
  }
  return has_gpus(requests) ? Delivery::Devices::kFromPlugin : Delivery::Devices::kNone;
}

}  // namespace

Resources Sizing::OfContainers(const Resources& requests) const {
  Resources total = requests;
  total += others.requests;
  total.RaiseTo(init_peak);
  return total;
}

Resources Sizing::Effective(const Resources& requests) const {
  Resources total = OfContainers(requests);
  for (const auto& [name, limit] : pod_level.limits) {
    if (!total.Has(name)) total.Set(name, limit);
  }
  for (const auto& [name, amount] : pod_level.requests) total.Set(name, amount);
  total += overhead;
  total.RaiseTo(floor);
  total.Set(kPods, kUnit);
  return total;
}

bool Names(const Request& request, std::string_view resource) {
  return std::ranges::any_of(request.shapes,
                             [&](const Shape& shape) { return shape.resources.Has(resource); }) ||
         (IsMigSlice(resource) && AsksForGpuMemory(request));
}

bool IsRequestable(std::string_view resource, Amount amount) {
  return resource == kCpu || IsCountedInBytes(resource) ||
         (IsExtended(resource) && amount % kUnit == 0);
}

std::vector<std::string> ToleratedWith(const PodRequirements& requirements, const Resources& held) {
  std::vector<std::string> tolerated = requirements.tolerated_resources;
  const bool slice_stands_in =
      std::ranges::any_of(held, [](const auto& it) { return IsMigSlice(it.name); }) &&
      AsksForGpuMemory(*requirements.request);
  std::erase_if(tolerated, [&](const std::string& name) {
    return held[name] == 0 && !(slice_stands_in && name == requirements.gpu_resource);
  });
  return tolerated;
}

// Slices and renamed GPUs have any
// name in their maker's domain, but so have the network cards that NVIDIA's operator advertises.
bool IsGpu(std::string_view resource, std::string_view gpu_resource) {
  constexpr auto kNetworkCards =
      std::to_array<std::string_view>({"hostdev", "mlnx", "rdma", "sriov"});
  const auto is_in_name = [&](std::string_view part) {
    return resource.find(part) != std::string_view::npos;
  };
  return resource == gpu_resource ||
         (resource.starts_with("nvidia.com/") && std::ranges::none_of(kNetworkCards, is_in_name));
}

Delivery Deliver(const PodRequirements& requirements, const Mix& mix, const AppliedShape& applied) {
  const Request& request = *requirements.request;
  const Settings& settings = *request.shapes[mix.first_shape].settings;
  const auto is_withheld = [&](const std::string& resource) {
    return IsTypeCounter(resource) || std::ranges::binary_search(applied.withheld, resource);
  };

  Delivery delivery{requirements.sizing.container, settings.env};
  delivery.image = settings.image.empty() ? requirements.image : settings.image;
  for (const auto& [name, amount] : requirements.sizing.container.requests) {
    if (IsExtended(name) && Names(request, name)) {
      delivery.resources.requests.Erase(name);
      delivery.resources.limits.Erase(name);
    }
  }
  for (const auto& [name, amount] : mix.demand.total) {
    if (is_withheld(name) || (amount == 0 && !CanBeOvercommitted(name))) continue;
    SetRequest(name, amount, delivery.resources);
  }

  const std::string& gpu = requirements.gpu_resource;
  delivery.by_claim = !applied.classes->empty();
  delivery.devices =
      mix.demand.total[gpu] > 0 && is_withheld(gpu) && !applied.classes->contains(gpu)
          ? Delivery::Devices::kFromCards
          : DevicesOf(requirements, delivery.resources.requests);
  return delivery;
}

bool CanChangeInPlace(const PodRequirements& requirements, const Delivery& from,
                      const Delivery& to) {
  if (from.env != to.env || from.devices != to.devices) return false;
  if (to.by_claim && !requirements.has_claim) return false;
  return from.resources == to.resources ||
         (requirements.resizable && CanResize(from.resources.requests, to.resources.requests) &&
          CanResize(from.resources.limits, to.resources.limits) &&
          QosOf(from.resources) == QosOf(to.resources));
}

}  // namespace orslot
