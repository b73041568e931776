// The one seam between orslot and the Kubernetes API server.

#pragma once

#include <functional>
#include <memory>
#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

#include "extender/http/message.h"
#include "model/api/time.h"

namespace orslot {

inline constexpr const char* kJsonPatchType = "application/json-patch+json";
inline constexpr const char* kMergePatchType = "application/merge-patch+json";
inline constexpr const char* kApplyPatchType = "application/apply-patch+yaml";
inline constexpr const char* kStrategicPatchType = "application/strategic-merge-patch+json";

struct CallOptions {
  Duration timeout = std::chrono::seconds(30);  // For the whole call, with its waits and retries.
  bool urgent = false;  // Skips our own rate limit. For the Lease, which must not starve.
  std::stop_token stop;
};

// Blocking and thread-safe. Failures are statuses, never exceptions. Status 0 leaves the outcome
// unknown, as does any 5xx: read the object back before concluding that a write was lost.
class KubeApi {
 public:
  // Takes one event of a watch, as JSON, and returns whether to go on.
  using EventSink = std::function<bool(std::string event)>;

  // As the account has them.
  struct Home {
    std::string server;
    std::string ns;  // May be empty.
  };

  virtual ~KubeApi() = default;

  virtual Home home() { return {}; }

  // Whether it has lately been unreachable, so that its other clients may not be watching again
  // yet.
  virtual bool recovering() { return false; }

  // Honours Retry-After, and repeats a call once with fresh credentials after a 401. A write that
  // may have taken effect is never repeated.
  virtual HttpResponse Call(const HttpRequest& request, const CallOptions& options) = 0;
  HttpResponse Call(const HttpRequest& request) { return Call(request, {}); }

  // Feeds `sink` on the calling thread. Gives 200 if the server or the sink ended the watch, and 0
  // if it broke, was stopped, or carried nothing for `options.timeout`.
  virtual HttpResponse Watch(const std::string& path, const CallOptions& options,
                             const EventSink& sink) = 0;
};

struct ApiOptions {
  std::string kubeconfig;  // A file; empty for the in-cluster account.
  double qps = 500;
  int burst = 1000;
  std::string account_directory = "/var/run/secrets/kubernetes.io/serviceaccount";
  std::string context;                         // Empty for the current one.
  std::vector<std::string> later_kubeconfigs;  // For what the first lacks, as in $KUBECONFIG.
};

// Reads the credentials, and throws InputError if they are unusable. Sends nothing yet.
std::unique_ptr<KubeApi> ConnectToKubeApi(const ApiOptions& options);

// A failure on one line, for a log or an event: `403: pods "a" is forbidden: ...`.
std::string DescribeFailure(const HttpResponse& response);

// Makes text safe as one segment of a path, or as the value of a query parameter.
std::string UrlEscape(std::string_view text);

}  // namespace orslot
