#include "codec/admitted_pod.h"

#include <fmt/format.h>

#include <algorithm>

#include "model/text/error.h"
#include "model/text/text.h"

namespace orslot {

// "LimitRanger plugin set: cpu, nvidia.com/gpu request for container main; cpu limit for ..."
std::vector<std::string_view> DefaultedDevices(Value annotations, Value container) {
  const std::string_view said = annotations["kubernetes.io/limit-ranger"].text();
  const std::string ending = "container " + container["name"].str();
  std::vector<std::string_view> devices;
  for (const std::string_view clause : Split(said.substr(said.find(':') + 1), ';')) {
    const size_t verb = clause.find(" request for ");
    if (verb == std::string_view::npos || !clause.ends_with(ending)) continue;
    std::ranges::copy_if(Split(clause.substr(0, verb), ','), std::back_inserter(devices),
                         IsExtended);
  }
  return devices;
}

void ReleaseDefaultedDevices(Value annotations, Value container, PodRequirements& requirements) {
  for (const std::string_view name : DefaultedDevices(annotations, container)) {
    if (Names(*requirements.request, name)) continue;
    requirements.sizing.container.requests.Erase(name);
    requirements.sizing.container.limits.Erase(name);
  }
}

// Users write the very same toleration. But the plugin runs after DefaultTolerationSeconds, so its
// own come after the five minutes that that allows for a node's failure, and the user's before.
void ReleaseResourceTolerations(Value container, PodRequirements& requirements) {
  std::vector<Toleration>& tolerations = requirements.constraints.tolerations;
  const auto is_default = [](const Toleration& toleration) {
    return toleration.seconds == 300 && (toleration.key == "node.kubernetes.io/not-ready" ||
                                         toleration.key == "node.kubernetes.io/unreachable");
  };
  const auto last_default = std::find_if(tolerations.rbegin(), tolerations.rend(), is_default);
  const auto added = last_default != tolerations.rend() ? last_default.base() : tolerations.end();
  const auto stays = [&](const Toleration& toleration) {
    const std::string& name = toleration.key;
    const bool asks_for_none = container["resources"]["requests"][name] &&
                               !requirements.sizing.container.requests.Has(name);
    return toleration != Toleration::OfResource(name) ||
           !(Names(*requirements.request, name) || asks_for_none);
  };
  const auto released = std::stable_partition(added, tolerations.end(), stays);
  std::ranges::transform(released, tolerations.end(),
                         std::back_inserter(requirements.tolerated_resources), &Toleration::key);
  tolerations.erase(released, tolerations.end());
}

void ReleasePodLevelRequests(Defaulted when, PodRequirements& requirements) {
  Sizing& sizing = requirements.sizing;
  auto& [requests, limits] = sizing.pod_level;
  for (const auto& [name, amount] : Resources(requests)) {
    if (!Names(*requirements.request, name)) continue;
    // The default is the containers' sum, or else the limit. The sum may have grown since.
    const Amount of_containers = sizing.OfContainers(sizing.container.requests)[name];
    const bool is_users = (limits.empty() && when == Defaulted::kBeforeWebhook) ||
                          (amount > of_containers && amount != limits[name]);
    if (is_users && when != Defaulted::kAfterOurCheck) {
      throw InputError(fmt::format(
          "a shape sets {}, and so does the pod's spec.resources.requests: leave it out there",
          name));
    }
    requests.Erase(name);
  }
}

}  // namespace orslot
