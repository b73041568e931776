// The whole server: its parts, its ports, and the order in which they start and stop.

#pragma once

#include <memory>
#include <optional>
#include <string>

#include "codec/cluster_file.h"
#include "codec/config_file.h"

namespace orslot {

struct ServiceOptions {
  Config config;
  std::optional<Cluster> cluster;  // In place of an API server.
  std::string kubeconfig;          // Empty for the in-cluster account.
  std::string listen;
  std::string metrics_listen;
  std::string webhook_listen;  // Empty for advisory mode.
  std::string tls_certificate;
  std::string tls_key;
  std::string client_ca;
  bool leader_elect = false;
  std::string advertise;  // A host, with a port if that is not the webhook's.
};

class Service {
 public:
  // Starts serving. Throws InputError if an option is unusable.
  explicit Service(ServiceOptions options);
  // Drains the requests in hand, saves the balances and hands over the lease.
  ~Service();

 private:
  class Parts;

  std::unique_ptr<Parts> parts_;
};

}  // namespace orslot
