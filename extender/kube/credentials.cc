#include "extender/kube/credentials.h"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <filesystem>
#include <utility>

#include "model/text/error.h"

namespace orslot {
namespace {

constexpr Duration kRereadPeriod = std::chrono::seconds(2);
constexpr Duration kExpiryMargin = std::chrono::seconds(10);
// A server that refuses every credential must not have us start a plugin for every request.
constexpr Duration kPluginPause = std::chrono::seconds(1);

std::string AuthorizationFor(const std::string& token) {
  if (std::ranges::any_of(token, [](unsigned char c) { return c < ' '; })) {
    throw InputError("the token has a line break or another control character in it");
  }
  return token.empty() ? "" : "Bearer " + token;
}

}  // namespace

Credentials::Credentials(ApiOptions options)
    : options_(std::move(options)), context_(options_.context) {
  Load();
}

std::shared_ptr<const Credentials::Access> Credentials::Current() {
  // While one caller reloads, the others go on with what there is.
  const std::unique_lock loading(loading_, std::try_to_lock);
  if (loading && Clock::now() > loaded_at_ + kRereadPeriod) Reload();
  return access();
}

void Credentials::Renew(const std::shared_ptr<const Access>& refused) {
  const std::lock_guard loading(loading_);
  const auto current = access();
  if (current->client != refused->client || current->authorization != refused->authorization)
    return;
  if (from_plugin_) from_plugin_->expiry = Time();
  Reload();
}

std::shared_ptr<const Credentials::Access> Credentials::access() {
  const std::lock_guard lock(mutex_);
  return access_;
}

void Credentials::Reload() {
  // A pipe, as in --kubeconfig <(...), can be read only once.
  std::error_code ignored;
  if (std::filesystem::is_other(options_.kubeconfig, ignored)) return;
  try {
    Load();
  } catch (const InputError& error) {
    spdlog::warn("keeping the previous credentials: {}", error.what());
    loaded_at_ = Clock::now();
  }
}

void Credentials::Load() {
  // The context is the one that we started with: `kubectl config use-context` must not move a
  // running scheduler to another cluster.
  KubeAccount account =
      options_.kubeconfig.empty()
          ? ReadInClusterAccount(options_.account_directory)
          : ReadKubeconfig(options_.kubeconfig, context_, options_.later_kubeconfigs);
  const auto old = access();
  if (old && old->client->endpoint().url != account.endpoint.url) {
    throw InputError("the kubeconfig now names another server; restart orslot to use it");
  }
  if (account.plugin) AddPluginCredential(account);

  const bool same_endpoint = old && old->client->endpoint() == account.endpoint;
  auto fresh = std::make_shared<const Access>(
      Access{.client = same_endpoint ? old->client : std::make_shared<HttpClient>(account.endpoint),
             .authorization = AuthorizationFor(account.token),
             .ns = account.ns});
  context_ = account.context;
  loaded_at_ = Clock::now();
  const std::lock_guard lock(mutex_);
  access_ = std::move(fresh);
}

void Credentials::AddPluginCredential(KubeAccount& account) {
  const auto soon = std::chrono::floor<Duration>(std::chrono::system_clock::now()) + kExpiryMargin;
  if (!from_plugin_ || (from_plugin_->expiry < soon && Clock::now() >= plugin_rests_until_)) {
    if (from_plugin_) plugin_rests_until_ = Clock::now() + kPluginPause;
    from_plugin_ = RunExecPlugin(*account.plugin);
  }
  account.token = from_plugin_->token;
  account.endpoint.tls.certificate = from_plugin_->certificate;
  account.endpoint.tls.key = from_plugin_->key;
}

}  // namespace orslot
