#include "codec/owners.h"

#include <algorithm>
#include <array>

#include "codec/annotations.h"
#include "codec/fields.h"

namespace orslot {
namespace {

constexpr std::string_view kJobIndex = "batch.kubernetes.io/job-completion-index";

// These tell the pods of one controller apart, as far as a successor is its forerunner's like.
std::string ByNothing(Value /*pod*/) { return ""; }
std::string ByName(Value pod) { return pod["metadata"]["name"].str(); }
std::string ByJobIndex(Value pod) { return AnnotationsOf(pod)[kJobIndex].str(); }
std::string ByRayGroup(Value pod) { return pod["metadata"]["labels"]["ray.io/group"].str(); }

// A controller that makes a deleted, unstarted pod again and counts no failure, as its source
// shows.
struct Controller {
  std::string_view api_version;
  std::string_view kind;
  Owner::Kind behaviour = Owner::Kind::kOther;
  std::string_view resource;  // Empty unless orslot's role may read it.
  std::string (*place)(Value pod) = ByJobIndex;
};

constexpr std::array kControllers = {
    Controller{"batch/v1", "Job", Owner::Kind::kJob, "jobs"},
    Controller{"batch/v1", "CronJob", Owner::Kind::kJob},
    Controller{"apps/v1", "ReplicaSet", Owner::Kind::kReplicated, "replicasets", ByNothing},
    Controller{"apps/v1", "StatefulSet", Owner::Kind::kReplicated, "statefulsets", ByName},
    Controller{"apps/v1", "Deployment", Owner::Kind::kReplicated, "deployments", ByNothing},
    Controller{"kubeflow.org/v2beta1", "MPIJob", Owner::Kind::kOther, "mpijobs", ByName},
    Controller{"kubeflow.org/v1", "PyTorchJob", Owner::Kind::kOther, "pytorchjobs", ByName},
    Controller{"ray.io/v1", "RayCluster", Owner::Kind::kOther, "rayclusters", ByRayGroup},
};

// Its `kind` is empty if orslot does not know it.
Controller Identify(std::string_view api_version, std::string_view kind) {
  const auto* const known = std::ranges::find_if(kControllers, [&](const Controller& controller) {
    return controller.kind == kind && controller.api_version == api_version;
  });
  return known != kControllers.end() ? *known : Controller();
}

Controller Identify(Value object) {
  return Identify(object["apiVersion"].text(), object["kind"].text());
}

}  // namespace

Value ControllerOf(Value pod) {
  const Value references = pod["metadata"]["ownerReferences"];
  const Value controller = FindEntry(references, "controller", "true");
  // A victim's mark may have taken it from its Job: see MarkPatch.
  return controller || !references || !AnnotationsOf(pod)[annotation::kEvicting]
             ? controller
             : FindEntry(references, "kind", "Job");
}

ObjectRef RefTo(Value object) {
  const Value named = object["metadata"] ? object["metadata"] : object;
  return {object["apiVersion"].str(), object["kind"].str(), named["name"].str(),
          named["uid"].str()};
}

Owner::Kind KindOfOwner(Value object) { return Identify(object).behaviour; }

std::string_view ResourceOfOwner(const ObjectRef& owner) {
  return Identify(owner.api_version, owner.kind).resource;
}

Owner ReadOwner(Value pod, const std::string& ns) {
  const Value reference = ControllerOf(pod);
  if (!reference) return {};
  const Controller controller = Identify(reference);
  // With the namespace, so that a false owner gives no hold on another tenant's pods.
  const std::string uid = ns + "/" + reference["uid"].str();
  // A name outlasts the owner: a LeaderWorkerSet makes its workers' StatefulSet anew with a leader.
  // A JobSet does the same with its Jobs.
  std::string scope = controller.place == ByName ? ns : uid;
  if (const Value set = pod["metadata"]["labels"]["jobset.sigs.k8s.io/jobset-uid"])
    scope = ns + "/" + set.str() + "/" + reference["name"].str();
  const int64_t index = ToDecimal(ByJobIndex(pod)).value_or(0);
  return {controller.behaviour, uid, "place/" + scope + "/" + controller.place(pod),
          static_cast<int>(std::clamp<int64_t>(index, 0, kMaxWorkers)),
          reference["kind"].text() == "Pod"};
}

bool IsReplaceable(Value pod, const Owner& owner) {
  const Value annotations = AnnotationsOf(pod);
  // A Job's successor would start its index's count of failures again.
  const std::string_view failures =
      annotations["batch.kubernetes.io/job-index-failure-count"].text();
  const bool by_kind =
      owner.kind != Owner::Kind::kOther || !Identify(ControllerOf(pod)).kind.empty();
  const Value marked = annotations[annotation::kReplace];
  const bool wanted = marked ? marked.AsBool() : by_kind;
  return wanted && owner.kind != Owner::Kind::kNone && (failures.empty() || failures == "0");
}

bool ComesBack(Value pod, const ObjectRef& controller, std::span<const std::string> more_kinds) {
  if (controller.kind.empty()) return false;
  // A RayJob in SidecarMode gets no second head.
  if (controller.kind == "RayCluster" &&
      FindEntry(pod["spec"]["containers"], "name", "ray-job-submitter"))
    return false;
  if (!Identify(controller.api_version, controller.kind).kind.empty()) return true;
  if (controller.kind == "Pod" && pod["metadata"]["labels"]["spark-role"].text() == "executor")
    return true;
  if (const Value said = AnnotationsOf(pod)[annotation::kReplace]; said && said.AsBool())
    return true;
  const std::string group = controller.api_version.substr(0, controller.api_version.find('/') + 1);
  return std::ranges::count(more_kinds, group + controller.kind) > 0;
}

bool IsManagedElsewhere(Value job) {
  const std::string_view manager = job["spec"]["managedBy"].text();
  return !manager.empty() && manager != "kubernetes.io/job-controller";
}

bool RollsOut(Value workload) {
  return workload["kind"].text() == "Deployment" &&
         workload["spec"]["strategy"]["type"].text() != "Recreate";
}

bool RestartsItsGroup(Value pod) {
  const Value size = AnnotationsOf(pod)["leaderworkerset.sigs.k8s.io/size"];
  return (size && size.text() != "1") || pod["metadata"]["labels"]["ray.io/replica-host-index"];
}

}  // namespace orslot
