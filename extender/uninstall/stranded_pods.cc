#include "extender/uninstall/stranded_pods.h"

#include <fmt/core.h>

#include <thread>

#include "codec/annotations.h"
#include "codec/device_reader.h"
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
constexpr const char* kClaims = "/apis/resource.k8s.io/v1/resourceclaims?limit=500";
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
    ForEach("pods", kUnboundPods, &Releaser::Release);
    ForEach("claims", kClaims, &Releaser::ReleaseGuard);
    return std::move(released_);
  }

 private:
  void ForEach(const char* kind, const char* path, void (Releaser::*visit)(Value)) {
    std::string token;
    do {
      HttpResponse response =
          api_.Call({.path = fmt::format("{}&continue={}", path, UrlEscape(token))});
      if (!response.ok()) {
        if (response.status == 404) return;  // Before 1.34 there are no claims.
        released_.failures.push_back(
            fmt::format("cannot list the {}: {}", kind, DescribeFailure(response)));
        return;
      }
      const Document page = ParseApiJson(std::move(response.body));
      for (const Value item : page.root().Require("items")) (this->*visit)(item);
      token = page.root()["metadata"]["continue"].str();
    } while (!token.empty());
  }

  // Nobody else would ever free its devices, or remove its finalizer.
  void ReleaseGuard(Value object) {
    using How = action::ChangeClaim::How;
    const ResourceClaim claim = ReadResourceClaim(object);
    const PodRef ref{claim.ns, claim.name, claim.uid};
    const auto change = [&](How how) {
      Write("release the ResourceClaim", ref, RequestFor(action::ChangeClaim{how, ref}, Time()));
    };
    if (claim.is_guard()) change(How::kDeallocate);
    if (claim.kept || claim.is_guard()) change(claim.kept ? How::kLetGo : How::kDelete);
  }

  void Release(Value object) {
    const Pod pod = reader_.Read(object);
    if (!pod.pending || pod.deleting) return;
    // Where orslot was attached to the cluster's own scheduler, that goes on without it.
    const bool stranded = AnnotationsOf(object)[annotation::kState] &&
                          object["spec"]["schedulerName"].text() != "default-scheduler";
    if (stranded && (pod.pending->replaceable || pod.pending->replacing) && Replace(pod)) return;
    if (pod.pending->gated && Write("ungate", pod.ref, GateRemoval(pod.ref))) ++released_.ungated;
    if (stranded && Write("ungate", pod.ref, Farewell(pod.ref))) {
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

  bool Write(const char* what, const PodRef& object, const HttpRequest& request) {
    const HttpResponse response = api_.Call(request);
    if (!response.ok() && response.status != 404) {
      released_.failures.push_back(
          fmt::format("cannot {} {}: {}", what, object.ToString(), DescribeFailure(response)));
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
