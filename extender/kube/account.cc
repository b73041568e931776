#include "extender/kube/account.h"

#include <fmt/core.h>

#include <cstdlib>
#include <filesystem>
#include <vector>

#include <fmt/format.h>
#include "extender/http/address.h"
#include "extender/http/base64.h"
#include "extender/http/proxy.h"
#include "model/text/document.h"
#include "model/text/error.h"
#include "model/text/json.h"
#include "model/text/text.h"

namespace orslot {
namespace {

namespace fs = std::filesystem;

Address HostOf(std::string_view url) {
  std::string_view authority = url.substr(url.find("://") + 3);
  authority = authority.substr(0, authority.find('/'));
  const bool has_port = authority.find(':') != std::string_view::npos && !authority.ends_with(']');
  return Address::Parse(std::string(authority) + (has_port ? "" : ":443"));
}

// A part of a kubeconfig, and where its relative paths start.
struct Entry {
  Value value;
  fs::path directory;
};

// The body of the entry called `name`, where `kind` is "context", "cluster" or "user".
Entry Find(std::span<const Entry> configs, const std::string& kind, std::string_view name) {
  std::vector<std::string_view> names;
  for (const auto& [config, directory] : configs) {
    for (const Value entry : config[kind + "s"]) {
      if (entry["name"].text() == name) return {entry[kind], directory};
      names.push_back(entry["name"].text());
    }
  }
  throw InputError(
      fmt::format("there is no {} called {}{}", kind, Quote(name), Suggest(name, names)));
}

// To ignore these would be to act as someone else than the user meant.
void RefuseUnsupported(Value entry, std::initializer_list<std::string_view> fields) {
  for (const std::string_view field : fields) {
    const Value value = entry[field];
    if (!value.text().empty() || value.size() > 0) value.Fail("orslot does not support this");
  }
}

std::string ReadNamedFile(Value name, const fs::path& directory) {
  return name.As([&](const std::string& path) { return ReadCredentialFile(directory / path); });
}

// PEM text from `field`-data, or else from the file that `field` names.
std::string ReadPem(Value entry, const std::string& field, const fs::path& directory) {
  if (const Value data = entry[field + "-data"]; !data.text().empty()) return data.As(FromBase64);
  return entry[field].text().empty() ? "" : ReadNamedFile(entry[field], directory);
}

HttpClient::Endpoint ReadCluster(Value cluster, const fs::path& directory) {
  const Value server = cluster.Require("server");
  HttpClient::Endpoint endpoint{.url = std::string(Trim(server.AsString()))};
  if (endpoint.url.find("://") == std::string::npos) endpoint.url.insert(0, "https://");
  const Address host = server.As([&](const std::string&) { return HostOf(endpoint.url); });
  if (endpoint.url.starts_with("http://") && !host.IsLoopback()) {
    server.Fail("plain HTTP is only for loopback, as with kubectl proxy; use https");
  }
  if (endpoint.url.starts_with("https://")) {
    endpoint.proxy = cluster["proxy-url"].str();
    if (endpoint.proxy.empty()) endpoint.proxy = ProxyFromEnvironment(host);
  }
  endpoint.tls.authorities = ReadPem(cluster, "certificate-authority", directory);
  endpoint.tls.server_name = cluster["tls-server-name"].str();
  if (endpoint.tls.server_name.empty()) endpoint.tls.server_name = host.host;
  if (const Value skip = cluster["insecure-skip-tls-verify"]) endpoint.tls.insecure = skip.AsBool();
  return endpoint;
}

ExecPlugin ReadPlugin(Value exec, Value cluster, const HttpClient::Endpoint& endpoint,
                      const fs::path& directory) {
  if (exec["interactiveMode"].text() == "Always") {
    exec["interactiveMode"].Fail("a server has no terminal to give to a plugin");
  }
  ExecPlugin plugin{.install_hint = exec["installHint"].str()};
  const std::string command = exec.Require("command").AsString();
  const bool is_path = command.find('/') != std::string::npos;
  plugin.arguments.push_back(is_path ? (directory / command).string() : command);
  for (const Value argument : exec["args"]) plugin.arguments.push_back(argument.AsString());
  for (const Value variable : exec["env"]) {
    plugin.environment[variable.Require("name").AsString()] = variable["value"].str();
  }

  JsonObject spec{{"interactive", false}};
  if (exec["provideClusterInfo"] && exec["provideClusterInfo"].AsBool()) {
    JsonObject info{{"server", endpoint.url}, {"insecure-skip-tls-verify", endpoint.tls.insecure}};
    if (cluster["tls-server-name"]) info.Add("tls-server-name", endpoint.tls.server_name);
    if (!endpoint.tls.authorities.empty()) {
      info.Add("certificate-authority-data", ToBase64(endpoint.tls.authorities));
    }
    for (const Value extension : cluster["extensions"]) {
      if (extension["name"].text() != "client.authentication.k8s.io/exec") continue;
      info.Add("config", extension["extension"]);
    }
    spec.Add("cluster", info);
  }
  plugin.environment["KUBERNETES_EXEC_INFO"] = JsonObject{
      {"apiVersion", exec.Require("apiVersion").AsString()},
      {"kind", "ExecCredential"},
      {"spec", spec}}.text();
  return plugin;
}

KubeAccount ReadContext(std::span<const Entry> configs, std::string name) {
  for (const Entry& config : configs) {
    if (name.empty()) name = config.value["current-context"].str();
  }
  const Value contexts = configs[0].value["contexts"];
  if (name.empty() && contexts.size() == 1) name = contexts.at(0)["name"].str();
  if (name.empty()) throw InputError("current-context is not set");

  const Value context = Find(configs, "context", name).value;
  const auto [cluster, cluster_directory] = Find(configs, "cluster", context["cluster"].text());
  KubeAccount account{.context = name,
                      .endpoint = ReadCluster(cluster, cluster_directory),
                      .ns = context["namespace"].str()};
  if (context["user"].text().empty()) return account;

  const auto [user, directory] = Find(configs, "user", context["user"].text());
  RefuseUnsupported(user, {"auth-provider", "as", "as-uid", "as-groups", "as-user-extra"});
  account.endpoint.tls.certificate = ReadPem(user, "client-certificate", directory);
  account.endpoint.tls.key = ReadPem(user, "client-key", directory);
  const Value token_file = user["tokenFile"];
  account.token =
      Trim(token_file.text().empty() ? user["token"].str() : ReadNamedFile(token_file, directory));
  if (account.token.empty() && account.endpoint.tls.certificate.empty()) {
    RefuseUnsupported(user, {"username"});
    if (const Value exec = user["exec"]) {
      account.plugin = ReadPlugin(exec, cluster, account.endpoint, directory);
    }
  }
  return account;
}

}  // namespace

KubeAccount ReadInClusterAccount(const std::string& directory) {
  const char* host = std::getenv("KUBERNETES_SERVICE_HOST");
  const char* port = std::getenv("KUBERNETES_SERVICE_PORT");
  if (host == nullptr || port == nullptr) {
    throw InputError("not in a pod (KUBERNETES_SERVICE_HOST is not set); give --kubeconfig");
  }
  KubeAccount account;
  account.endpoint.url = "https://" + Address::Parse(fmt::format("[{}]:{}", host, port)).ToString();
  account.endpoint.tls.server_name = host;
  account.endpoint.tls.authorities = ReadCredentialFile(directory + "/ca.crt");
  if (account.endpoint.tls.authorities.empty()) throw InputError(directory + "/ca.crt is empty");
  account.token = Trim(ReadCredentialFile(directory + "/token"));
  if (account.token.empty()) throw InputError(directory + "/token is empty");
  return account;
}

KubeAccount ReadKubeconfig(const std::string& path, const std::string& context,
                           const std::vector<std::string>& later_paths) {
  std::vector<std::string> paths = {path};
  paths.insert(paths.end(), later_paths.begin(), later_paths.end());
  std::vector<Document> documents;
  std::vector<Entry> configs;
  for (const std::string& each : paths) {
    const std::string text = ReadCredentialFile(each);
    const Value root =
        documents.emplace_back(WithContext(each, [&] { return Document::Parse(text); })).root();
    if (!root.is_map() && (root || paths.size() == 1))
      throw InputError(each + ": this is not a kubeconfig");
    configs.push_back({root, fs::absolute(each).parent_path()});
  }
  return WithContext(fmt::to_string(fmt::join(paths, ":")),
                     [&] { return ReadContext(configs, context); });
}

}  // namespace orslot
