// The changes to a waiting pod that take several requests. Each try reads the pod first, so it acts
// on what is true then, and may follow a try that broke off at any point.

#pragma once

#include <optional>
#include <string>

#include "extender/kube/api.h"
#include "model/text/document.h"
#include "policies/actions.h"
#include "policies/config.h"

namespace orslot {

// Blocking and thread-safe.
class PodChanger {
 public:
  // Empty for a change that should be tried again.
  using Result = std::optional<Outcome>;

  PodChanger(KubeApi& api, CallOptions options, PodOptions pod_options)
      : api_(api), options_(std::move(options)), pod_options_(std::move(pod_options)) {}

  // `attempt` counts from 0.
  Result Try(const action::Ungate& ungate, int attempt) const;
  Result Try(const action::Replace& replace, int attempt) const;
  Result Try(const action::Fail& fail, int attempt) const;

 private:
  // Calls `change` with the pod's object, and what a PodReader makes of it.
  template <typename Change>
  Result WithPod(const PodRef& pod, Outcome if_gone, Change change) const;
  Result WriteClaim(const action::Ungate& ungate, const std::string& name, int attempt) const;
  // Empty if that cannot be told now.
  std::optional<bool> WouldBeMadeAgain(Value object, const Pod& pod) const;
  HttpResponse Call(const HttpRequest& request) const;

  KubeApi& api_;
  const CallOptions options_;
  const PodOptions pod_options_;
};

// Whether it is the object with this UID, and is not being deleted.
bool IsLive(Value object, std::string_view uid);

// How often a change is tried again after a failure that may pass.
inline constexpr int kAttempts = 6;

// Whether the same request may yet succeed.
bool MayPass(const HttpResponse& response);
// As KubeApi::Call, and logs a failure.
HttpResponse CallAndLog(KubeApi& api, const HttpRequest& request, const CallOptions& options);

}  // namespace orslot
