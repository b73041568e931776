// Lists and watches the cluster into the engine's Scheduler, and starts that once every list has
// loaded. One Mirror serves one Scheduler: a new term takes a new one of each.

#pragma once

#include <atomic>
#include <functional>
#include <future>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "codec/adapters/adapter.h"
#include "codec/config_file.h"
#include "extender/kube/reflector.h"
#include "extender/server/engine.h"

namespace orslot {

class Mirror {
 public:
  struct Lag {
    Duration age;
    std::string cause;
  };

  // Starts at once. The arguments must outlive it.
  Mirror(KubeApi& api, Engine& engine, const Config& config);

  ~Mirror();

  // How long ago each kind's watch last showed that it is current. Thread-safe.
  std::map<std::string, Duration> Ages() const;
  // Empty unless the pods or the nodes are known to be out of date. Thread-safe.
  std::optional<Lag> FindLag() const;

 private:
  struct Name {
    std::string ns;
    std::string name;
    auto operator<=>(const Name&) const = default;
  };
  // Both run on the watch's thread, and give what is to be done on the engine's.
  using Setter = std::function<Engine::Task(Value object)>;
  using Remover = std::function<void(Scheduler&, const Name&)>;

  Reflector::Callbacks Forwarding(Setter set, Remover remove);
  void Follow(const std::string& kind, const std::string& path, Setter set, Remover remove);
  void FollowNodes();
  void FollowDirectives(const std::string& kind, Directive::Kind which);
  void FollowDevices();
  void FollowVolumes();
  void FollowPods();
  void FollowDeclarations(const Adapter& adapter);
  void AwaitDeclarations();
  void Start(const std::string& kind, const std::string& path, Reflector::Callbacks callbacks,
             std::vector<std::string> other_versions = {});

  KubeApi& api_;
  Engine& engine_;
  const Config& config_;
  std::future<void> nodes_listed_;  // The pods' thread's, as is the next.
  std::vector<std::future<void>> declarations_listed_;
  std::atomic<int> unloaded_ = 1;  // The one stands for the constructor.
  mutable std::mutex mutex_;       // The pods' thread adds reflectors.
  std::map<std::string, std::unique_ptr<Reflector>> reflectors_;
};

}  // namespace orslot
