// Who we are to which API server: the pod's service account, or one context of a kubeconfig.
// Readers throw InputError.

#pragma once

#include <optional>
#include <string>

#include <vector>
#include "extender/http/client.h"
#include "extender/kube/exec_plugin.h"

namespace orslot {

// A snapshot, with the content of every file that it names.
struct KubeAccount {
  std::string context;
  HttpClient::Endpoint endpoint;
  std::string token;
  std::string ns;                    // The context's; may be empty.
  std::optional<ExecPlugin> plugin;  // Supplies the token or the client certificate.
};

KubeAccount ReadInClusterAccount(const std::string& directory);

// An empty `context` means the file's current one. Of several files, the first that has
// an entry gives it.
KubeAccount ReadKubeconfig(const std::string& path, const std::string& context,
                           const std::vector<std::string>& later_paths = {});

}  // namespace orslot
