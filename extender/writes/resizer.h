// Sets how many pods a group's owner makes. Each try reads the owner first, so it may follow a try
// that broke off at any point.

#pragma once

#include <optional>
#include <string>

#include "extender/kube/api.h"
#include "model/text/document.h"
#include "policies/actions.h"

namespace orslot {

// What became of a change to a group.
struct GroupResult {
  std::optional<Outcome> outcome;  // Empty if it should be tried again.
  std::string why;                 // For kRefused.
};

// All are blocking and thread-safe. `attempt` counts from 0.
GroupResult TryResize(KubeApi& api, const CallOptions& options, const action::Resize& resize,
                      int attempt, bool dry_run = false);

// These give nothing if the API server cannot say now.

// The API's name for the owner's kind, such as "jobs". Empty if orslot cannot resize that kind.
std::optional<std::string> FindScalable(KubeApi& api, const CallOptions& options,
                                        const ObjectRef& owner);
// Whether the `user` of an AdmissionReview may write the owner, as its controller may.
std::optional<bool> MayWriteOwner(KubeApi& api, const CallOptions& options, Value user,
                                  const ObjectRef& owner, const std::string& ns,
                                  const std::string& resource);

}  // namespace orslot
