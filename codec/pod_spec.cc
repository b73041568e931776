#include "codec/pod_spec.h"

#include <algorithm>

#include "codec/annotations.h"
#include "codec/fields.h"

namespace orslot {
namespace {

constexpr std::string_view kRequired = "requiredDuringSchedulingIgnoredDuringExecution";

ContainerResources ReadRequestsAndLimits(Value resources) {
  ContainerResources read{ReadResources(resources["requests"]), ReadResources(resources["limits"])};
  for (const auto& [name, limit] : read.limits) {
    if (!read.requests.Has(name)) read.requests.Set(name, limit);
  }
  // No devices is no request. It is written only to keep a LimitRange's default away.
  for (const Value limit : resources["limits"]) {
    if (!IsExtended(limit.key()) || read.requests[limit.key()] > 0) continue;
    read.requests.Erase(limit.key());
    read.limits.Erase(limit.key());
  }
  return read;
}

ContainerResources ReadContainer(Value container, Value statuses, bool resize_infeasible) {
  ContainerResources read = ReadRequestsAndLimits(container["resources"]);
  const Value status = FindEntry(statuses, "name", container["name"].text());
  if (!status["resources"]) return read;
  if (resize_infeasible) read.requests = {};
  read.requests.RaiseTo(ReadResources(status["resources"]["requests"]));
  read.requests.RaiseTo(ReadResources(status["allocatedResources"]));
  return read;
}

Resources ReadPodLevelRequests(Value spec, Value status, bool resize_infeasible) {
  Resources requests = ReadResources(spec["resources"]["requests"]);
  if (!status["resources"]) return requests;
  Resources held = ReadResources(status["resources"]["requests"]);
  held.RaiseTo(ReadResources(status["allocatedResources"]));
  for (const auto& [name, wanted] : Resources(requests)) {
    if (held.Has(name)) requests.Set(name, std::max(resize_infeasible ? 0 : wanted, held[name]));
  }
  return requests;
}

}  // namespace

Sizing ReadSizing(Value spec, Value status, size_t target) {
  const bool infeasible =
      FindEntry(status["conditions"], "type", "PodResizePending")["reason"].text() == "Infeasible";
  Sizing sizing;
  for (const Value container : spec["initContainers"]) {
    if (container["restartPolicy"].text() == "Always") {
      sizing.others += ReadContainer(container, status["initContainerStatuses"], infeasible);
      continue;
    }
    Resources with_sidecars = ReadRequestsAndLimits(container["resources"]).requests;
    with_sidecars += sizing.others.requests;
    sizing.init_peak.RaiseTo(with_sidecars);
  }
  size_t index = 0;
  for (const Value container : spec["containers"]) {
    ContainerResources read = ReadContainer(container, status["containerStatuses"], infeasible);
    if (index++ == target) {
      sizing.container = std::move(read);
    } else {
      sizing.others += read;
    }
  }

  sizing.pod_level = {ReadPodLevelRequests(spec, status, infeasible),
                      ReadResources(spec["resources"]["limits"])};
  sizing.overhead = ReadResources(spec["overhead"]);
  return sizing;
}

Constraints ReadConstraints(Value spec) {
  Constraints constraints{ReadLabels(spec["nodeSelector"]),
                          ReadNodeSelector(spec["affinity"]["nodeAffinity"][kRequired])};
  for (const Value entry : spec["tolerations"]) {
    Toleration& toleration = constraints.tolerations.emplace_back(Toleration{
        entry["key"].str(), entry["operator"].str(), entry["value"].str(), entry["effect"].str()});
    if (const Value seconds = entry["tolerationSeconds"]) {
      toleration.seconds = seconds.AsInteger(INT64_MIN, INT64_MAX);
    }
  }
  for (const char* list : {"containers", "initContainers"}) {
    for (const Value container : spec[list]) {
      constraints.restarts_all_containers |=
          bool(FindEntry(container["restartPolicyRules"], "action", "RestartAllContainers"));
    }
  }
  return constraints;
}

bool HasSoftPreferences(Value spec) {
  for (const Value kind : spec["affinity"]) {
    if (kind["preferredDuringSchedulingIgnoredDuringExecution"].size() > 0) return true;
  }
  return bool(FindEntry(spec["topologySpreadConstraints"], "whenUnsatisfiable", "ScheduleAnyway"));
}

std::vector<std::string> ReadOwnClaims(Value spec, Value status) {
  std::vector<std::string> names;
  for (const Value claim : spec["resourceClaims"]) {
    const std::string_view slot = claim["name"].text();
    const Value generated = FindEntry(status["resourceClaimStatuses"], "name", slot);
    const Value name = (generated ? generated : claim)["resourceClaimName"];
    if (slot != kClaimSlot && (name || !generated)) names.push_back(name.str());
  }
  return names;
}

}  // namespace orslot
