#include "codec/advice.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "codec/admitted_pod.h"
#include "codec/annotations.h"
#include "codec/fields.h"
#include "codec/owners.h"
#include "codec/pod_reader.h"
#include "codec/target_container.h"
#include "model/text/error.h"

namespace orslot {
namespace {

bool IsKueues(Value object) {
  const Value labels = object["metadata"]["labels"];
  return labels["kueue.x-k8s.io/queue-name"] || labels["kueue.x-k8s.io/managed"] ||
         AnnotationsOf(object)["kueue.x-k8s.io/workload"] ||
         FindEntry(object["spec"]["schedulingGates"], "name", "kueue.x-k8s.io/admission");
}

bool ShapesChangeResources(const PodRequirements& requirements) {
  const Request& request = *requirements.request;
  return request.max_slots > 1 || std::ranges::any_of(request.listed, [&](const Mix& mix) {
           return Deliver(requirements, mix, {}).resources.requests !=
                  requirements.sizing.container.requests;
         });
}

bool ShapesTouchAContainer(const Request& request) {
  return std::ranges::any_of(request.shapes, [](const Shape& shape) {
    return !shape.resources.empty() || !shape.settings->env.empty() ||
           !shape.settings->image.empty();
  });
}

std::optional<std::string> WarnOfDefaultedDevices(Value pod, Value target) {
  for (const char* list : {"initContainers", "containers"}) {
    for (const Value container : pod["spec"][list]) {
      const std::string_view name = container["name"].text();
      const std::vector<std::string_view> devices = DefaultedDevices(AnnotationsOf(pod), container);
      if (devices.empty() || name == target["name"].text()) continue;
      return fmt::format(
          "a LimitRange has given {} to the container {}, so every shape needs and pays for it: "
          "request 0 there",
          Quote(devices[0]), Quote(name));
    }
  }
  return std::nullopt;
}

}  // namespace

std::optional<std::string> WarnOfMisplacedAnnotations(Value workload) {
  const Value job = workload["spec"]["jobTemplate"];
  const Value of_pods = AnnotationsOf(TemplateOf(workload));
  std::set<std::string> misplaced;
  for (const Value outer : {workload, job}) {
    for (const Value entry : AnnotationsOf(outer)) {
      const std::string_view key = entry.key();
      const bool ours = key == annotation::kBareOrSlot || key.starts_with(kDomain);
      if (ours && !of_pods[key]) misplaced.insert(Quote(key));
    }
  }
  if (misplaced.empty()) return std::nullopt;
  return fmt::format(
      "orslot ignores {} here: it belongs in {}spec.template.metadata.annotations, the pod "
      "template's",
      fmt::join(misplaced, ", "), job ? "spec.jobTemplate." : "");
}

std::vector<std::string> AdviseOn(Value object, const Pod& pod) {
  const PodRequirements& requirements = *pod.requirements;
  const Value pod_template = TemplateOf(object);
  std::vector<std::string> warnings;
  if (ShapesTouchAContainer(*requirements.request)) {
    const TargetContainer target = FindTargetContainer(pod_template);
    const Value container = pod_template["spec"]["containers"].at(target.index);
    if (target.guessed) {
      warnings.push_back(
          fmt::format("the shape goes to the container {}: name the right one in the annotation {}",
                      Quote(container["name"].text()), annotation::kContainer));
    }
    if (auto warning = WarnOfDefaultedDevices(pod_template, container)) {
      warnings.push_back(std::move(*warning));
    }
  }
  if ((IsKueues(object) || IsKueues(pod_template)) && ShapesChangeResources(requirements)) {
    warnings.emplace_back(
        "Kueue manages this too. It counts the resources that are written, not the shape's, and "
        "may delete a pod whose resources change: use only one of the two queues");
  }
  const Value job = object["spec"]["jobTemplate"] ? object["spec"]["jobTemplate"] : object;
  if (job["spec"]["template"] && job["spec"]["activeDeadlineSeconds"]) {
    warnings.emplace_back(
        "the Job's activeDeadlineSeconds also counts the time that it waits, at first and after an "
        "eviction, so it can fail without running: set it in the pod template's spec");
  }
  if (RollsOut(object) && pod.pending->group.workers > 1) {
    warnings.emplace_back(
        "a rolling update may never have all the new workers at once: use strategy Recreate");
  }
  return warnings;
}

}  // namespace orslot
