#include "cli/live_cluster.h"

#include <fmt/format.h>
#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <thread>
#include "cli/files.h"
#include "codec/fields.h"
#include "codec/report_object.h"
#include "extender/kube/account.h"
#include "extender/kube/page.h"
#include "extender/server/journal.h"
#include "extender/writes/bodies.h"
#include "model/api/names.h"
#include "model/text/error.h"
#include "model/text/text.h"

namespace orslot {
namespace {

using namespace std::chrono_literals;

const CallOptions kPatience{.timeout = 30s};
constexpr Duration kSilence = 4 * kBetweenHeartbeats;  // Our clock may differ from its.

std::vector<std::string> Kubeconfigs(const std::string& given) {
  if (!given.empty()) return {given};
  const std::string listed = Environment("KUBECONFIG");
  const std::string usual = Environment("HOME") + "/.kube/config";
  std::vector<std::string> paths;
  for (const std::string_view path :
       listed.empty() ? std::vector<std::string_view>{usual} : Split(listed, ':')) {
    if (std::error_code unreadable; std::filesystem::exists(path, unreadable))
      paths.emplace_back(path);
  }
  if (paths.empty() && Environment("KUBERNETES_SERVICE_HOST").empty()) {
    throw InputError(fmt::format("{} does not exist; give --kubeconfig, or set KUBECONFIG",
                                 listed.empty() ? usual : listed));
  }
  return paths;
}

}  // namespace

std::vector<Flag> ClusterFlags::With(Scope scope, std::vector<Flag> own) {
  if (scope != Scope::kCluster)
    own.push_back({"-n,--namespace", &ns, "NAME", "By default, the context's"});
  if (scope == Scope::kNamespaceOrAll)
    own.push_back({"-A,--all-namespaces", &all_namespaces, "", "Show every namespace"});
  own.push_back({"--kubeconfig", &kubeconfig, "FILE", "By default $KUBECONFIG, or ~/.kube/config"});
  own.push_back({"--context", &context, "NAME", "By default, the current one"});
  return own;
}

LiveCluster::LiveCluster(const ClusterFlags& flags) : ns_(flags.ns) {
  if (!ns_.empty() && !IsNamespaceName(ns_))
    throw InputError("--namespace: " + Quote(ns_) + " is not a namespace's name");
  std::signal(SIGPIPE, SIG_IGN);
  StartLogging("warn");
  WithContext("no cluster", [&] {
    ApiOptions options{.context = flags.context,
                       .later_kubeconfigs = Kubeconfigs(flags.kubeconfig)};
    if (std::vector<std::string>& paths = options.later_kubeconfigs; !paths.empty()) {
      options.kubeconfig = paths.front();
      paths.erase(paths.begin());
    }
    api_ = ConnectToKubeApi(options);
  });
  if (ns_.empty()) ns_ = api_->home().ns;
  if (ns_.empty()) ns_ = "default";
  if (flags.all_namespaces) ns_.clear();
}

std::string LiveCluster::Where() const {
  return ns_.empty() ? " in all namespaces" : " in namespace " + ns_;
}

std::optional<Document> LiveCluster::Call(const HttpRequest& request, std::string_view deed) {
  HttpResponse response = api_->Call(request, kPatience);
  if (!Check(request.path, response, deed)) return std::nullopt;
  return ParseApiJson(std::move(response.body));
}

bool LiveCluster::List(const std::string& path, std::string_view deed, const Visit& visit,
                       int page_size) {
  return Check(path, ListAll(*api_, path, kPatience, visit, page_size), deed);
}

void LiveCluster::ListReports(std::string_view kind, std::string_view deed, const Visit& visit) {
  List(fmt::format("{}?labelSelector={}%3D{}", PathOfOurs("reports", ns_), UrlEscape(kReportLabel),
                   kind),
       deed, visit);
}

bool LiveCluster::ListIfAllowed(const std::string& path, const Visit& visit) {
  const HttpResponse response = ListAll(*api_, path, kPatience, visit);
  if (response.status != 403 && response.status != 404) Check(path, response, "");
  return response.status != 403;
}

std::string LiveCluster::WhyOrslotSeemsDown() {
  const HttpRequest request{.path = PathOfOurs("reports", std::string(kHeartbeatNamespace),
                                               std::string(kHeartbeatReport))};
  // It may have begun this moment.
  for (int tries = 5;; std::this_thread::sleep_for(200ms)) {
    HttpResponse response = api_->Call(request, kPatience);
    if (!response.ok() && response.status != 404) return "";
    const std::optional<Time> last =
        response.ok() ? ReadTime(ParseApiJson(std::move(response.body)).root()["asOf"])
                      : std::nullopt;
    if (last >= WallClock() - kSilence) return "";
    if (--tries > 0) continue;
    return "orslot is not running" +
           (last ? ": it was last heard of at " +
                       FormatTime(std::chrono::floor<std::chrono::seconds>(*last))
                 : " in this cluster");
  }
}

bool LiveCluster::Check(const std::string& path, const HttpResponse& response,
                        std::string_view deed) {
  if (response.ok()) return true;
  if (response.status == 0)
    throw InputError(fmt::format("no cluster: cannot reach {}: {}", api_->home().server,
                                 DescribeFailure(response)));
  if (response.status == 401)
    throw InputError("no permission: the cluster does not accept your credentials");
  if (response.status == 403 || response.status == 404) RequireOrslot(path);
  if (response.status == 403)
    throw InputError(
        fmt::format("no permission: you may not {} ({})", deed, DescribeFailure(response)));
  if (response.status == 404) return false;
  throw InputError("the API server answered " + DescribeFailure(response));
}

// Permission is checked first, so a kind that does not exist can be forbidden too. Discovery is
// open to all.
void LiveCluster::RequireOrslot(const std::string& path) {
  const std::string ours = "/apis/orslot.io/v1alpha1";
  if (!path.starts_with(ours)) return;
  HttpResponse response = api_->Call({.path = ours}, kPatience);
  if (response.status == 404) throw InputError("no orslot: it is not installed in this cluster");
  if (!response.ok()) return;
  const Document kinds = ParseApiJson(std::move(response.body));
  for (const char* resource : {"reports", "usagerecords", "holds", "bumps", "histories"}) {
    if (FindEntry(kinds.root()["resources"], "name", resource) ||
        path.find(std::string("/") + resource) == std::string::npos)
      continue;
    throw InputError(fmt::format(
        "no orslot that has this command: the CRD {}.orslot.io is not installed", resource));
  }
}

void Warn(std::string_view message) {
  fmt::print(stderr, "orslot: warning: {}\n", Printable(message));
}

}  // namespace orslot
