#include "policies/state/namespace_constraints.h"

#include <algorithm>

namespace orslot {
namespace {

bool InScope(const Quota& quota, const PodRequirements& requirements,
             const ContainerResources& usage) {
  const bool best_effort = usage.requests[kCpu] == 0 && usage.requests[kMemory] == 0;
  Labels scopes = {{best_effort ? "BestEffort" : "NotBestEffort", ""},
                   {requirements.deadline ? "Terminating" : "NotTerminating", ""}};
  if (!requirements.priority_class.empty())
    scopes.emplace("PriorityClass", requirements.priority_class);
  return Constraints{.affinity = {quota.scopes}}.Selects("", scopes);
}

std::optional<std::string> FirstOver(const Resources& hard, const Resources& used,
                                     const Resources& wanted, const Resources& counted) {
  for (const auto& [name, limit] : hard) {
    const Amount more = wanted[name] - counted[name];
    if (more > 0 && used[name] + more > limit) return name;
  }
  return std::nullopt;
}

std::optional<std::string> FirstOutside(const Resources& min, const Resources& max,
                                        const ContainerResources& resources,
                                        const Request& request) {
  for (const auto& [name, least] : min) {
    // What is missing gets a default, but for the devices that a shape goes without.
    const bool stated = resources.requests.Has(name) || (IsExtended(name) && Names(request, name));
    if (stated && resources.requests[name] < least) return name;
  }
  for (const auto& [name, most] : max) {
    if (std::max(resources.requests[name], resources.limits[name]) > most) return name;
  }
  return std::nullopt;
}

}  // namespace

ContainerResources UsageOf(const PodRequirements& requirements,
                           const ContainerResources& container) {
  ContainerResources usage{requirements.sizing.Effective(container.requests), container.limits};
  usage.limits += requirements.sizing.others.limits;
  for (const auto& [name, limit] : requirements.sizing.pod_level.limits) {
    usage.limits.Set(name, limit);
  }
  return usage;
}

std::optional<Breach> NamespaceConstraints::OverQuota(const PodRequirements& requirements,
                                                      const ContainerResources& usage,
                                                      const ContainerResources& counted) const {
  for (const auto& [name, quota] : quotas) {
    if (!quota.scopes.empty() && !InScope(quota, requirements, usage)) continue;
    Resources used = quota.used.requests;
    if (quota.scopes.empty()) used.RaiseTo(requested);
    std::optional<std::string> over =
        FirstOver(quota.hard.requests, used, usage.requests, counted.requests);
    if (!over) over = FirstOver(quota.hard.limits, quota.used.limits, usage.limits, counted.limits);
    if (over) return Breach{name, *over};
  }
  return std::nullopt;
}

std::optional<Breach> NamespaceConstraints::Unspecified(const PodRequirements& requirements,
                                                        const ContainerResources& container,
                                                        const ContainerResources& usage) const {
  if (requirements.sizing.pod_level != ContainerResources()) return std::nullopt;
  ContainerResources stated = container;
  for (const auto& [name, range] : ranges) stated += range.container_defaults;
  for (const auto& [name, quota] : quotas) {
    if (!quota.scopes.empty() && !InScope(quota, requirements, usage)) continue;
    for (const std::string_view resource : {kCpu, kMemory}) {
      if (quota.hard.requests.Has(resource) && !stated.requests.Has(resource)) {
        return Breach{name, "requests." + std::string(resource)};
      }
      if (quota.hard.limits.Has(resource) && !stated.limits.Has(resource)) {
        return Breach{name, "limits." + std::string(resource)};
      }
    }
  }
  return std::nullopt;
}

std::optional<Breach> NamespaceConstraints::OutOfRange(const PodRequirements& requirements,
                                                       const ContainerResources& container,
                                                       const ContainerResources& usage) const {
  for (const auto& [name, range] : ranges) {
    std::optional<std::string> outside =
        FirstOutside(range.container_min, range.container_max, container, *requirements.request);
    if (!outside)
      outside = FirstOutside(range.pod_min, range.pod_max, usage, *requirements.request);
    for (const auto& [resource, ratio] : range.container_ratio) {
      const __int128 allowed = __int128{container.requests[resource]} * ratio;
      if (__int128{container.limits[resource]} * kUnit > allowed) outside = resource;
    }
    if (outside) return Breach{name, *outside};
  }
  return std::nullopt;
}

std::vector<std::string> NamespaceConstraints::DefaultedDevices(const Request& request) const {
  Resources mentioned;
  for (const auto& [name, range] : ranges) {
    mentioned.RaiseTo(range.container_defaults.requests);
    mentioned.RaiseTo(range.pod_max);  // It refuses a pod that states no limit.
  }
  std::vector<std::string> devices;
  for (const auto& [name, amount] : mentioned) {
    if (IsExtended(name) && Names(request, name)) devices.push_back(name);
  }
  return devices;
}

}  // namespace orslot
