#include "codec/top_owner.h"

#include <algorithm>
#include "codec/annotations.h"
#include "codec/fields.h"
#include "codec/owners.h"
#include "codec/workload_kinds.h"
#include "model/text/text.h"

namespace orslot {
namespace {

// Their pods belong to Jobs and StatefulSets of theirs.
TopOwner ByOperatorsLabel(Value labels) {
  if (const Value name = labels["jobset.sigs.k8s.io/jobset-name"]) return {"JobSet", name.str()};
  if (const Value name = labels["leaderworkerset.sigs.k8s.io/name"])
    return {"LeaderWorkerSet", name.str()};
  return {};
}

// A CronJob names each Job after itself and the minute, counted from the epoch.
std::string_view CronJobOf(const ObjectRef& controller) {
  constexpr size_t kDigits = 8;
  const std::string_view name = controller.name;
  if (controller.kind != "Job" || name.size() <= kDigits + 1) return "";
  const std::string_view minute = name.substr(name.size() - kDigits - 1);
  if (minute[0] != '-' || !std::ranges::all_of(minute.substr(1), IsDigit)) return "";
  return name.substr(0, name.size() - minute.size());
}

}  // namespace

OwnedPod Owned(Value pod, const std::string& ns) {
  return {pod, ns, ReadOwner(pod, ns), RefTo(ControllerOf(pod))};
}

TopOwner TopOwnerOf(const OwnedPod& pod) {
  const Value metadata = pod.pod["metadata"];
  const ObjectRef& controller = pod.controller;
  if (controller.kind.empty()) return {"Pod", metadata["name"].str()};
  if (TopOwner top_owner = ByOperatorsLabel(metadata["labels"]); !top_owner.kind.empty())
    return top_owner;
  // A Deployment names each ReplicaSet after itself and this label.
  const std::string suffix = '-' + pod.label("pod-template-hash").str();
  if (controller.kind == "ReplicaSet" && suffix.size() > 1 && controller.name.ends_with(suffix)) {
    return {"Deployment", controller.name.substr(0, controller.name.size() - suffix.size())};
  }
  return {controller.kind, controller.name};
}

TopOwner SubjectOfObject(Value object) {
  const ObjectRef own = RefTo(object);
  if (own.kind == "Pod")
    return TopOwnerOf({.pod = object, .controller = RefTo(ControllerOf(object))});
  const Value pod = object["spec"]["template"];
  return TopOwnerOf({.pod = pod, .controller = own});
}

TopOwner GroupNameOf(Value pod, const GroupSource& source) {
  if (source.object.kind == "PodGroup") return {"PodGroup", source.object.name};
  const Value name = AnnotationsOf(pod)[annotation::kGroup];
  return name ? TopOwner{"Group", name.str()} : TopOwner();
}

// With the namespace, so that no tenant's runs bear on another's guesses.
RunTimeKey RunTimeKeyOf(const OwnedPod& pod) {
  const auto digest = [&](char family, std::string_view name) -> Digest {
    if (name.empty()) return 0;
    return static_cast<Digest>(StableHash(pod.ns + '/' + family + std::string(name)));
  };
  return {digest('o', pod.controller.uid), digest('c', CronJobOf(pod.controller)),
          digest('p', AnnotationsOf(pod.pod)[annotation::kProfile].text())};
}

Directive ReadDirective(Value object, Directive::Kind kind) {
  const Value spec = object["spec"];
  return {kind,
          ReadNamespace(object),
          ReadName(object),
          {SpellKind(spec.Require("kind").AsString()), spec.Require("name").AsString()},
          object["metadata"].Require("creationTimestamp").As(ParseTime)};
}

}  // namespace orslot
