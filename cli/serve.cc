#include <csignal>
#include <cstdlib>
#include <memory>

#include "cli/commands.h"
#include "cli/files.h"
#include "extender/server/journal.h"
#include "extender/server/service.h"
#include "model/text/error.h"

namespace orslot {
namespace {

struct ServeOptions {
  ServiceOptions service{.listen = "127.0.0.1:8888", .metrics_listen = ":9090"};
  std::string cluster;
  std::string config;
};

void CheckOptions(const ServeOptions& arguments) {
  const ServiceOptions& options = arguments.service;
  if (!arguments.cluster.empty() && (!options.kubeconfig.empty() || options.leader_elect)) {
    throw InputError(
        "--cluster stands in for a cluster, so it excludes --kubeconfig and --leader-elect");
  }
  if (options.tls_certificate.empty() || options.tls_key.empty()) {
    if (!options.webhook_listen.empty())
      throw InputError("--webhook-listen needs --tls-cert and --tls-key");
    if (!options.client_ca.empty()) throw InputError("--client-ca needs --tls-cert and --tls-key");
  }
}

int Serve(const ServeOptions& arguments) {
  CheckOptions(arguments);
  ServiceOptions options = arguments.service;
  options.config = LoadConfig(arguments.config);
  if (!arguments.cluster.empty()) options.cluster = LoadCluster(arguments.cluster, options.config);
  if (options.advertise.empty()) options.advertise = Environment("POD_IP", "");
  if (options.config.election.ns.empty()) {
    options.config.election.ns = Environment("POD_NAMESPACE", "default");
  }
  options.config.scheduler.own_namespace = Environment("POD_NAMESPACE", "");
  StartLogging(options.config.log_level);

  // Blocked before any thread starts, so that only sigwait sees them.
  sigset_t stop_signals;
  sigemptyset(&stop_signals);
  sigaddset(&stop_signals, SIGINT);
  sigaddset(&stop_signals, SIGTERM);
  pthread_sigmask(SIG_BLOCK, &stop_signals, nullptr);
  std::signal(SIGPIPE, SIG_IGN);

  const Service service(std::move(options));
  int signal = 0;
  sigwait(&stop_signals, &signal);
  return kExitOk;
}

}  // namespace

Command ServeCommand() {
  const auto arguments = std::make_shared<ServeOptions>();
  ServiceOptions& service = arguments->service;
  return {
      "serve",
      "Run the scheduler extender and its webhooks",
      "orslot serve --kubeconfig ~/.kube/config --webhook-listen :9443 --tls-cert tls.crt "
      "--tls-key tls.key",
      {{"--kubeconfig", &service.kubeconfig, "FILE", "The cluster; by default, the one it runs in"},
       {"--cluster", &arguments->cluster, "FILE",
        "Nodes, pods and allocations from kubectl get, in place of a cluster; - for standard "
        "input"},
       {"--config", &arguments->config, "FILE", "The configuration"},
       {"--listen", &service.listen, "ADDRESS", "The verbs and the status page (127.0.0.1:8888)"},
       {"--metrics-listen", &service.metrics_listen, "ADDRESS",
        "/metrics, /healthz, /readyz (:9090)"},
       {"--webhook-listen", &service.webhook_listen, "ADDRESS",
        "/mutate and /validate; without it pods are not changed"},
       {"--tls-cert", &service.tls_certificate, "FILE", "The serving certificate"},
       {"--tls-key", &service.tls_key, "FILE", "Its key"},
       {"--client-ca", &service.client_ca, "FILE",
        "Serve --listen over TLS, to clients with a certificate from this CA"},
       {"--leader-elect", &service.leader_elect, "", "Run as one of several replicas"},
       {"--advertise", &service.advertise, "ADDRESS",
        "Where the other replicas reach this one's webhook ($POD_IP)"}},
      [arguments] { return Serve(*arguments); }};
}

}  // namespace orslot
