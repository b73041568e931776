#include "extender/kube/page.h"

#include <array>

namespace orslot {
namespace {

constexpr size_t kMaxPreambleBytes = 8192;

// Most of a pod's or a node's text. Only lists and mappings are left out, so never a label. A
// reader that needs one of these must go through Unskimmed.
constexpr auto kUnread = std::to_array<std::string_view>(
    {"managedFields", "args", "command", "env", "envFrom", "ports", "volumes", "volumeMounts",
     "securityContext", "livenessProbe", "readinessProbe", "startupProbe", "images", "nodeInfo"});
constexpr auto kItems = std::to_array<std::string_view>({"items"});

}  // namespace

Document ParseApiJson(std::string text, const std::function<void(Value)>& visit) {
  return Document::SkimJson(std::move(text), kUnread, visit);
}

std::string ContinueToken(const std::string& page) {
  // Built-in kinds have their metadata first, which saves a pass over the items.
  const std::string preamble = page.substr(0, kMaxPreambleBytes);
  const size_t items = preamble.find(R"(,"items":[)");
  const bool metadata_first = items != std::string::npos && preamble.find(R"("metadata":)") < items;
  const Document head =
      Document::SkimJson(metadata_first ? preamble.substr(0, items) + '}' : page, kItems);
  return head.root()["metadata"]["continue"].str();
}

HttpResponse ListAll(KubeApi& api, const std::string& path, const CallOptions& options,
                     const std::function<void(Value)>& visit, int page_size) {
  const std::string first = path + (path.find('?') == std::string::npos ? '?' : '&') +
                            "limit=" + std::to_string(page_size);
  for (std::string token;;) {
    HttpResponse page = api.Call(
        {.path = token.empty() ? first : first + "&continue=" + UrlEscape(token)}, options);
    if (!page.ok()) return page;
    token = ContinueToken(page.body);
    ParseApiJson(std::move(page.body), visit);
    if (token.empty()) return {};
  }
}

}  // namespace orslot
