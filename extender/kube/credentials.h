#pragma once

#include <chrono>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "extender/http/client.h"
#include "extender/kube/account.h"
#include "extender/kube/api.h"

namespace orslot {

// Keeps an account current while its token, certificate and CA rotate. If they cannot be read, the
// last good ones stay in use. Thread-safe.
class Credentials {
 public:
  struct Access {
    std::shared_ptr<HttpClient> client;
    std::string authorization;
    std::string ns;
  };

  // Throws InputError.
  explicit Credentials(ApiOptions options);

  std::shared_ptr<const Access> Current();

  // Reads everything again after a 401 to `refused`, unless another caller already has.
  void Renew(const std::shared_ptr<const Access>& refused);

 private:
  using Clock = std::chrono::steady_clock;

  void Load();
  void Reload();
  void AddPluginCredential(KubeAccount& account);
  std::shared_ptr<const Access> access();

  const ApiOptions options_;

  std::mutex loading_;  // Guards the next four, and is held while a plugin runs.
  std::string context_;
  std::optional<ExecCredential> from_plugin_;
  Clock::time_point plugin_rests_until_;
  Clock::time_point loaded_at_;

  std::mutex mutex_;
  std::shared_ptr<const Access> access_;
};

}  // namespace orslot
