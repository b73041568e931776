// Who we are to which API server: the pod's service account, or one context of a kubeconfig.
// Readers throw InputError.

#pragma once

#include <optional>
#include <string>

#include "extender/http/client.h"
#include "extender/kube/exec_plugin.h"

namespace orslot {

// A snapshot, with the content of every file that it names.
struct KubeAccount {
  std::string context;
  HttpClient::Endpoint endpoint;
  std::string token;
  std::optional<ExecPlugin> plugin;  // Supplies the token or the client certificate.
};

KubeAccount ReadInClusterAccount(const std::string& directory);

// An empty `context` means the file's current one.
KubeAccount ReadKubeconfig(const std::string& path, const std::string& context);

}  // namespace orslot
