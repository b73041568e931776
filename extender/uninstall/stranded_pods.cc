#include "extender/uninstall/stranded_pods.h"

#include <fmt/core.h>

#include <thread>

#include "codec/annotations.h"
#include "codec/fields.h"
#include "codec/pod_reader.h"
#include "extender/kube/page.h"
#include "extender/writes/bodies.h"
#include "extender/writes/pod_changer.h"
#include "model/text/json.h"

namespace orslot {
namespace {

constexpr const char* kUnboundPods =
    "/api/v1/pods?fieldSelector=spec.nodeName%3D,status.phase%3DPending&limit=500";
constexpr int kPodAttempts = 10;
constexpr Duration kBetweenAttempts = std::chrono::milliseconds(200);

// Names the gate, not its index, so that others may change the list meanwhile.
HttpRequest GateRemoval(const PodRef& pod) {
  const JsonObject gate{{"name", kGate}, {"$patch", "delete"}};
  return {"PATCH", PathOf(pod), kStrategicPatchType,
          JsonObject{{"spec", JsonObject{{"schedulingGates", JsonArray{gate}}}}}.text()};
}

// No scheduler is left to take `SchedulingGated` out of its status.
HttpRequest Farewell(const PodRef& pod) {
  JsonArray conditions;
  for (const std::string_view type : {std::string_view("PodScheduled"), kAdmittedCondition}) {
    conditions.Add(JsonObject{
        {"type", type},
        {"status", "False"},
        {"reason", "SchedulerUninstalled"},
        {"message", "orslot has been uninstalled. Delete this pod and create it again"}});
  }
  return StatusPatch(pod, {{"conditions", conditions}});
}

class Releaser {
 public:
  explicit Releaser(KubeApi& api) : api_(api), changer_(api, {}, {}) {}

  Released Run() {
    std::string token;
    do {
      HttpResponse response =
          api_.Call({.path = fmt::format("{}&continue={}", kUnboundPods, UrlEscape(token))});
      if (!response.ok()) {
        released_.failures.push_back("cannot list the pods: " + DescribeFailure(response));
        break;
      }
      const Document page = ParseApiJson(std::move(response.body));
      for (const Value pod : page.root().Require("items")) Release(pod);
      token = page.root()["metadata"]["continue"].str();
    } while (!token.empty());
    return std::move(released_);
  }

 private:
  void Release(Value object) {
    const Pod pod = reader_.Read(object);
    if (!pod.pending || pod.deleting) return;
    // Where orslot was attached to the cluster's own scheduler, that goes on without it.
    const bool stranded = AnnotationsOf(object)[annotation::kState] &&
                          object["spec"]["schedulerName"].text() != "default-scheduler";
    if (stranded && (pod.pending->replaceable || pod.pending->replacing) && Replace(pod)) return;
    if (pod.pending->gated && Write(pod.ref, GateRemoval(pod.ref))) ++released_.ungated;
    if (stranded && Write(pod.ref, Farewell(pod.ref))) {
      released_.stranded.push_back(pod.ref.ToString());
    }
  }

  // Returns false if its controller would not make it again.
  bool Replace(const Pod& pod) {
    for (int attempt = 0; attempt < kPodAttempts; ++attempt) {
      const PodChanger::Result outcome =
          changer_.Try(action::Replace{0, pod.ref, {pod.created}}, attempt);
      if (outcome == Outcome::kRefused) return false;
      if (outcome == Outcome::kDone) {
        ++released_.replaced;
        return true;
      }
      std::this_thread::sleep_for(kBetweenAttempts);
    }
    released_.failures.push_back("cannot replace " + pod.ref.ToString());
    return true;
  }

  bool Write(const PodRef& pod, const HttpRequest& request) {
    const HttpResponse response = api_.Call(request);
    if (!response.ok() && response.status != 404) {
      released_.failures.push_back(
          fmt::format("cannot ungate {}: {}", pod.ToString(), DescribeFailure(response)));
    }
    return response.ok();
  }

  KubeApi& api_;
  const PodChanger changer_;
  PodReader reader_{PodOptions()};
  Released released_;
};

}  // namespace

Released ReleaseWaitingPods(KubeApi& api) { return Releaser(api).Run(); }

}  // namespace orslot
