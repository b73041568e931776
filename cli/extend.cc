// `orslot extend`. It writes on the running pods, so the API server says who may.

#include <fmt/format.h>

#include <memory>
#include <set>

#include "cli/files.h"
#include "cli/queue/target.h"
#include "codec/annotations.h"
#include "codec/groups.h"
#include "codec/pod_reader.h"
#include "codec/top_owner.h"
#include "codec/workload_kinds.h"
#include "extender/writes/bodies.h"
#include "model/text/error.h"
#include "policies/actions.h"

namespace orslot {
namespace {

struct ExtendOptions {
  ClusterFlags cluster;
  std::string target;
  std::string by;
};

// Whether the pod goes by that name: its own, its controller's, its top owner's or its group's.
bool IsNamed(Value object, const Pod& pod, const TopOwner& typed) {
  const OwnedPod owned = Owned(object, pod.ref.ns);
  for (const TopOwner& name :
       {TopOwner{"Pod", pod.ref.name}, TopOwner{owned.controller.kind, owned.controller.name},
        TopOwnerOf(owned), GroupNameOf(object, ReadPodGroup(owned))}) {
    if (ToString(name) == ToString(typed)) return true;
  }
  return false;
}

int Extend(const ExtendOptions& options) {
  const Duration by = WithContext("--by", [&] { return ParseDuration(options.by); });
  if (by == Duration(0)) throw InputError("--by must be above 0");
  const TopOwner typed = ParseTarget(options.target);
  LiveCluster cluster(options.cluster);

  std::vector<Pod> running;
  std::set<std::string> named;   // UIDs.
  std::set<std::string> groups;  // A group has one end, so all its members are extended.
  PodReader reader({});
  cluster.List("/api/v1/namespaces/" + UrlEscape(cluster.ns()) + "/pods",
               "list pods" + cluster.Where(), [&](Value object) {
                 Pod pod = reader.Read(object);
                 if (!pod.grant || pod.phase != Pod::Phase::kLive || pod.deleting) return;
                 if (IsNamed(object, pod, typed)) {
                   named.insert(pod.ref.uid);
                   if (pod.member) groups.insert(pod.member->spec.key);
                 }
                 if (pod.grant->limit) running.push_back(std::move(pod));
               });
  std::erase_if(running, [&](const Pod& pod) {
    return !named.contains(pod.ref.uid) && !(pod.member && groups.contains(pod.member->spec.key));
  });
  const std::string label = Quote(ToString(typed));
  if (named.empty()) throw InputError(fmt::format("no pod of {} runs{}", label, cluster.Where()));
  if (running.empty()) throw InputError(fmt::format("{} has no time limit of orslot's", label));
  std::erase_if(running, [](const Pod& pod) { return pod.deadline == action::EndRun::kDeadline; });
  if (running.empty())
    throw InputError(fmt::format("{} has reached its time limit already", label));

  for (const Pod& pod : running) {
    const JsonObject annotations{
        {annotation::kExtended, FormatDuration(std::min(pod.extension + by, kMaxDuration))}};
    const JsonObject patch{
        {"metadata", JsonObject{{"uid", pod.ref.uid}, {"annotations", annotations}}}};
    cluster.Call({"PATCH", PathOf(pod.ref), kMergePatchType, patch.text()},
                 "extend time limits" + cluster.Where());
  }
  Print(fmt::format("{} extended by {}\n", Printable(ToString(typed)), FormatDuration(by)));
  return kExitOk;
}

}  // namespace

Command ExtendCommand() {
  const auto options = std::make_shared<ExtendOptions>();
  return {"extend", "Give a running workload more time before its limit (for administrators)",
          "orslot extend job/train --by 2h -n vision",
          options->cluster.With(ClusterFlags::Scope::kNamespace,
                                {TargetFlag(options->target),
                                 {"--by", &options->by, "TIME", "Such as 30m or 2h", true}}),
          [options] { return Extend(*options); }};
}

}  // namespace orslot
