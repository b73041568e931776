// Pods that have been through the webhook, in a FakeApiServer.

#pragma once

#include <gmock/gmock.h>
#include <spdlog/spdlog.h>

#include "codec/pod_patches.h"
#include "tests/unit/support/fake_api_server.h"
#include "tests/unit/support/pods.h"

namespace orslot {

class StoredPodTest : public testing::Test {
 protected:
  static inline const AppliedShape kLarge{{1, 0}};
  static inline const AppliedShape kSmall{{0, 1}};

  StoredPodTest() { spdlog::set_level(spdlog::level::off); }

  static PodTemplate Template(const std::string& name) {
    return {name, "[{label: large, resources: {cpu: 4}}, {label: small, resources: {cpu: 2}}]",
            PodTemplate::Owner::kStatefulSet};
  }

  // In the large shape.
  PodRef Store(const PodTemplate& pod, bool gated) {
    const std::string submitted = pod.ToJson();
    const JsonPatch patch =
        AdmissionPatch(Document::ParseJson(submitted).root(), ReadNewPod(submitted),
                       {pod.name, kLarge}, "orslot", gated, !gated);
    api_.Put(pod.OwnerPath(), pod.OwnerJson());
    return api_.Create(ApplyJsonPatch(submitted, patch.text()).value()).value();
  }
  PodRef Store(const char* name, bool gated) { return Store(Template(name), gated); }
  Pod Read(const PodRef& pod) const { return ReadPod(api_.Get(pod)); }

  // From now on, in place of any earlier fault.
  void Answer(const std::string& method, const std::string& path_end, FakeApiServer::Fault fault) {
    api_.intercept = [=](const HttpRequest& request) {
      const bool hit = request.method == method && request.path.ends_with(path_end);
      return hit ? std::optional(fault) : std::nullopt;
    };
  }

  FakeApiServer api_;
};

}  // namespace orslot
