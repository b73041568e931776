#include "extender/uninstall/shutdown.h"

#include <fmt/format.h>

#include <stdexcept>
#include <thread>

#include "extender/kube/page.h"
#include "model/text/error.h"

namespace orslot {
namespace {

// Beyond the replicas' grace period. One on a lost node never ends.
constexpr Duration kPatience = std::chrono::seconds(60);
constexpr Duration kBetweenPolls = std::chrono::milliseconds(250);

// Empty if there is no such object.
Document Call(KubeApi& api, const HttpRequest& request) {
  HttpResponse response = api.Call(request);
  if (response.status == 404) return {};
  if (response.ok()) return ParseApiJson(std::move(response.body));
  throw std::runtime_error(
      fmt::format("{} {}: {}", request.method, request.path, DescribeFailure(response)));
}

bool StopReplicas(KubeApi& api, const std::string& ns, const std::string& name) {
  const Document scale =
      Call(api, {"PATCH", fmt::format("/apis/apps/v1/namespaces/{}/deployments/{}/scale", ns, name),
                 kMergePatchType, R"({"spec": {"replicas": 0}})"});
  const std::string_view selector = scale.root()["status"]["selector"].text();
  if (selector.empty()) return true;

  const std::string replicas =
      fmt::format("/api/v1/namespaces/{}/pods?labelSelector={}&fieldSelector={}", ns,
                  UrlEscape(selector), UrlEscape("status.phase!=Failed,status.phase!=Succeeded"));
  const auto deadline = std::chrono::steady_clock::now() + kPatience;
  while (Call(api, {.path = replicas}).root()["items"].size() > 0) {
    if (std::chrono::steady_clock::now() > deadline) return false;
    std::this_thread::sleep_for(kBetweenPolls);
  }
  return true;
}

}  // namespace

bool ShutDown(KubeApi& api, const Installation& installation) {
  const std::string ns = UrlEscape(installation.ns);
  const std::string name = UrlEscape(installation.name);
  // A mistyped name must not pass for an orslot that has stopped.
  if (!Call(api, {.path = fmt::format("/api/v1/namespaces/{}/serviceaccounts/{}", ns, name)})
           .root()) {
    throw InputError(fmt::format(
        "no orslot named {} is installed in the namespace {}. If it has gone, run `orslot ungate`",
        Quote(installation.name), Quote(installation.ns)));
  }
  // First, since a webhook that nobody serves refuses pods.
  const std::string admission = "/apis/admissionregistration.k8s.io/v1/";
  Call(api, {"DELETE", admission + "mutatingwebhookconfigurations/zz-" + name});
  Call(api, {"DELETE", admission + "validatingwebhookconfigurations/" + name});

  const bool stopped = StopReplicas(api, ns, name);
  for (const char* suffix : {"", "-kube-scheduler"}) {
    Call(api, {"DELETE", fmt::format("/apis/coordination.k8s.io/v1/namespaces/{}/leases/{}{}", ns,
                                     name, suffix)});
  }
  return stopped;
}

}  // namespace orslot
