// `orslot uninstall`, and `orslot ungate`, which is its last step alone.

#include <fmt/core.h>

#include <csignal>
#include <memory>

#include "cli/commands.h"
#include "extender/uninstall/shutdown.h"
#include "extender/uninstall/stranded_pods.h"

namespace orslot {
namespace {

struct UninstallOptions {
  ApiOptions api;
  Installation installation;
};

std::unique_ptr<KubeApi> Connect(const ApiOptions& options) {
  std::signal(SIGPIPE, SIG_IGN);
  return ConnectToKubeApi(options);
}

std::string Pods(int count) { return fmt::format("{} pod{}", count, count == 1 ? "" : "s"); }

int Ungate(KubeApi& api) {
  const Released released = ReleaseWaitingPods(api);
  fmt::print("Removed the gate from {}.\n", Pods(released.ungated));
  if (released.replaced > 0) fmt::print("Had {} made again.\n", Pods(released.replaced));
  for (const std::string& pod : released.stranded) {
    fmt::print("{} will not start: delete it and create it again.\n", pod);
  }
  for (const std::string& failure : released.failures) fmt::print(stderr, "orslot: {}\n", failure);
  return released.failures.empty() ? kExitOk : kExitNo;
}

int Uninstall(const UninstallOptions& options) {
  const std::unique_ptr<KubeApi> api = Connect(options.api);
  if (!ShutDown(*api, options.installation)) {
    fmt::print(stderr,
               "orslot: a replica has not ended, so the last seconds of use may be unsaved\n");
  }
  return Ungate(*api);
}

Flag KubeconfigFlag(ApiOptions& options) {
  return {"--kubeconfig", &options.kubeconfig, "FILE",
          "The cluster; by default, the one it runs in"};
}

}  // namespace

Command UninstallCommand() {
  const auto options = std::make_shared<UninstallOptions>();
  return {
      "uninstall",
      "Stop an installed orslot, and hand its waiting pods back, before its objects are deleted",
      "orslot uninstall --kubeconfig ~/.kube/config",
      {KubeconfigFlag(options->api),
       {"--namespace", &options->installation.ns, "NAME", "orslot's own; by default orslot-system"},
       {"--name", &options->installation.name, "NAME", "Of its Deployment; by default orslot"}},
      [options] { return Uninstall(*options); }};
}

Command UngateCommand() {
  const auto options = std::make_shared<ApiOptions>();
  return {"ungate",
          "Hand back the pods that wait for an orslot that has gone",
          "orslot ungate --kubeconfig ~/.kube/config",
          {KubeconfigFlag(*options)},
          [options] { return Ungate(*Connect(*options)); }};
}

}  // namespace orslot
