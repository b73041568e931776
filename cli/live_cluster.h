// The cluster that a command talks to, found as kubectl finds it. Whatever goes wrong is an
// InputError of one line, which says whether there is no cluster, no permission or no orslot.

#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>
#include "cli/commands.h"
#include "extender/kube/api.h"
#include "model/text/document.h"

namespace orslot {

struct ClusterFlags {
  std::string kubeconfig;
  std::string context;
  std::string ns;
  bool all_namespaces = false;

  enum class Scope { kCluster, kNamespace, kNamespaceOrAll };
  // `own`, and the flags of these that such a command takes.
  std::vector<Flag> With(Scope scope, std::vector<Flag> own);
};

class LiveCluster {
 public:
  using Visit = std::function<void(Value)>;

  // Sends nothing yet.
  explicit LiveCluster(const ClusterFlags& flags);

  // Empty for all namespaces.
  const std::string& ns() const { return ns_; }
  // " in namespace x", or " in all namespaces".
  std::string Where() const;
  KubeApi& api() { return *api_; }

  // `deed` follows "you may not". Each of these tells of a 404 by its result, unless that is
  // because orslot is not installed.
  std::optional<Document> Call(const HttpRequest& request, std::string_view deed);
  bool List(const std::string& path, std::string_view deed, const Visit& visit,
            int page_size = 500);
  // The pages of the Reports of this kind.
  void ListReports(std::string_view kind, std::string_view deed, const Visit& visit);
  // As List, for what a command can do without. Returns false if it is not allowed.
  bool ListIfAllowed(const std::string& path, const Visit& visit);

  // Empty if orslot is at work, or only an administrator could tell.
  std::string WhyOrslotSeemsDown();

 private:
  bool Check(const std::string& path, const HttpResponse& response, std::string_view deed);
  void RequireOrslot(const std::string& path);

  std::unique_ptr<KubeApi> api_;
  std::string ns_;
};

void Warn(std::string_view message);

}  // namespace orslot
