#include "codec/namespace_reader.h"

#include <algorithm>

#include "codec/annotations.h"
#include "codec/fields.h"
#include "model/api/devices.h"

namespace orslot {
namespace {

// Kubernetes counts an extended resource only as a request, and any limit only of these three.
bool IsCounted(std::string_view key, std::string_view resource) {
  if (key.starts_with("limits.")) {
    return resource == kCpu || resource == kMemory || resource == "ephemeral-storage";
  }
  return !IsExtended(resource) || key.starts_with("requests.") || key.ends_with(kClassQuotaSuffix);
}

ContainerResources ReadQuotaList(Value list) {
  ContainerResources read;
  for (const Value entry : list) {
    std::string_view name = entry.key();
    const bool is_limit = name.starts_with("limits.");
    if (is_limit || name.starts_with("requests.")) name.remove_prefix(name.find('.') + 1);
    if (name == "count/pods") name = kPods;
    if (!IsCounted(entry.key(), name)) continue;
    const Amount amount = entry.As([&](std::string_view text) { return ParseAmount(name, text); });
    Resources& resources = is_limit ? read.limits : read.requests;
    resources.Set(name, resources.Has(name) ? std::min(resources[name], amount) : amount);
  }
  return read;
}

// As the API server completes them, for a file that it has not seen.
ContainerResources ReadDefaults(Value limit) {
  const auto overlay = [](Resources base, const Resources& over) {
    for (const auto& [name, amount] : over) base.Set(name, amount);
    return base;
  };
  const Resources limits = overlay(ReadResources(limit["max"]), ReadResources(limit["default"]));
  const Resources implied = overlay(ReadResources(limit["min"]), limits);
  return {overlay(implied, ReadResources(limit["defaultRequest"])), limits};
}

}  // namespace

bool IsManaged(Value ns) { return ns["metadata"]["labels"][kManagedLabel].text() == "true"; }

Quota ReadQuota(Value object) {
  const Value spec = object["spec"];
  Quota quota{ReadNamespace(object), ReadName(object), ReadQuotaList(spec["hard"]),
              ReadQuotaList(object["status"]["used"])};
  for (std::string& scope : ReadStrings(spec["scopes"])) {
    quota.scopes.push_back({std::move(scope), "Exists"});
  }
  for (const Value scope : spec["scopeSelector"]["matchExpressions"]) {
    quota.scopes.push_back(
        {scope["scopeName"].str(), scope["operator"].str(), ReadStringSet(scope["values"])});
  }
  return quota;
}

LimitRange ReadLimitRange(Value object) {
  LimitRange range{ReadNamespace(object), ReadName(object)};
  for (const Value limit : object["spec"]["limits"]) {
    if (limit["type"].text() == "Pod") {
      range.pod_min = ReadResources(limit["min"]);
      range.pod_max = ReadResources(limit["max"]);
    } else if (limit["type"].text() == "Container") {
      range.container_min = ReadResources(limit["min"]);
      range.container_max = ReadResources(limit["max"]);
      range.container_defaults = ReadDefaults(limit);
      for (const Value ratio : limit["maxLimitRequestRatio"]) {
        range.container_ratio.Set(ratio.key(), ratio.As([](std::string_view text) {
          return ParseQuantity(text, 3, kMaxAmount);
        }));
      }
    }
  }
  return range;
}

}  // namespace orslot
