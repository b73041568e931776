// The API server's rules for pods and claims, in memory, for tests that need faults at an exact
// request or thousands of runs. The end-to-end tests hold the same code to the real one.

#pragma once

#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "extender/kube/api.h"
#include "model/pod/pod.h"

namespace orslot {

// Empty if an operation does not apply.
std::optional<std::string> ApplyJsonPatch(const std::string& document, const std::string& patch);
std::string ApplyMergePatch(const std::string& document, const std::string& patch);

// Thread-safe, once its hooks are set.
class FakeApiServer : public KubeApi {
 public:
  struct Fault {
    int status = 0;
    bool takes_effect = false;  // Only the reply is lost.
  };

  // Sees each request before it is served, and may itself change pods.
  std::function<std::optional<Fault>(const HttpRequest&)> intercept;
  // `after` is empty for a deletion, and `before` for a creation.
  std::function<void(const std::string& before, const std::string& after)> on_change;
  // As that, for a ResourceClaim.
  std::function<void(const std::string& before, const std::string& after)> on_claim_change;
  // For a pod that is evicted now. It then stays until it is deleted. Budgets are for `intercept`.
  Time grace_ends;
  int64_t grace_seconds = 0;

  bool has_restarted = false;

  bool recovering() override { return has_restarted; }
  using KubeApi::Call;
  HttpResponse Call(const HttpRequest& request, const CallOptions& options) override;
  HttpResponse Watch(const std::string& path, const CallOptions& options,
                     const EventSink& sink) override;

  // What others do. None is intercepted.

  // Empty if a pod has its name.
  std::optional<PodRef> Create(const std::string& pod);
  void Merge(const PodRef& pod, const std::string& patch);
  void Delete(const PodRef& pod);
  // Whether the change that is being told of comes from Delete, and is no eviction.
  bool deleting() const { return deleting_; }
  // An empty `patch` deletes it.
  void ChangeClaim(const std::string& ns, const std::string& name, const std::string& patch);
  // Any other object that can be read; empty to remove it.
  void Put(const std::string& path, std::string object);

  // Empty if it has gone.
  std::string Get(const PodRef& pod) const;
  // "PATCH /api/v1/...", of each Call.
  std::vector<std::string> requests() const;

 private:
  HttpResponse Serve(const HttpRequest& request);
  HttpResponse CreateClaim(const HttpRequest& request);
  HttpResponse Write(const std::string& path, std::string_view subresource,
                     const HttpRequest& request);
  void Store(const std::string& path, std::string object);

  mutable std::recursive_mutex mutex_;
  std::map<std::string, std::string> objects_;  // By path.
  std::vector<std::string> requests_;
  int version_ = 0;
  bool deleting_ = false;
};

}  // namespace orslot
