#include "extender/server/mirror.h"

#include <spdlog/spdlog.h>

#include <set>

#include "codec/allocation_object.h"
#include "codec/device_reader.h"
#include "codec/disruption_reader.h"
#include "codec/fields.h"
#include "codec/namespace_reader.h"
#include "codec/node_reader.h"
#include "codec/pod_reader.h"
#include "codec/top_owner.h"
#include "codec/usage_object.h"
#include "codec/volume_reader.h"

namespace orslot {
namespace {

// Pods are waiting for the CRD.
constexpr Duration kLongestAbsencePause = std::chrono::seconds(4);
// For another kind's list. One that cannot be had must not stop everybody.
constexpr Duration kListPatience = std::chrono::seconds(5);

// A task that hands `object` to one of the Scheduler's setters.
template <typename Method, typename Object>
Engine::Task Calling(Method method, Object object) {
  return [method, object = std::move(object)](Scheduler& scheduler) mutable {
    (scheduler.*method)(std::move(object));
  };
}

// As GroupSource::collection.
std::string_view DeclarationsFor(const Pod& pod) {
  const Pending* const pending = pod.pending.get();
  if (pending == nullptr) return pod.member ? pod.member->collection : "";
  return pending->annotated || pending->record ? pending->source->collection : "";
}

// Ready once the callbacks have heard the end of a list.
std::future<void> FirstListOf(Reflector::Callbacks& callbacks) {
  auto listed = std::make_shared<std::promise<void>>();
  callbacks.list_ends = [ends = std::move(callbacks.list_ends), listed]() mutable {
    ends();
    if (listed) std::exchange(listed, nullptr)->set_value();
  };
  return listed->get_future();
}

void Loaded(std::atomic<int>& unloaded, Engine& engine) {
  if (--unloaded > 0) return;
  engine.PostEvent([](Scheduler& scheduler) {
    scheduler.Start();
    spdlog::info("loaded {} nodes; {}", scheduler.Summary().nodes,
                 scheduler.granting() ? "granting" : "following");
  });
}

}  // namespace

Mirror::Mirror(KubeApi& api, Engine& engine, const Config& config)
    : api_(api), engine_(engine), config_(config) {
  FollowNodes();
  Follow(
      "noderesourcetopologies", "/apis/topology.node.k8s.io/v1alpha2/noderesourcetopologies",
      [](Value topology) -> Engine::Task {
        return [node = topology["metadata"]["name"].str(), sockets = ReadTopology(topology)](
                   Scheduler& scheduler) { scheduler.SetTopology(node, sockets); };
      },
      [](Scheduler& scheduler, const Name& node) { scheduler.SetTopology(node.name, {}); });
  Follow(
      "namespaces", "/api/v1/namespaces",
      [](Value ns) -> Engine::Task {
        return [name = ns["metadata"]["name"].str(), managed = IsManaged(ns),
                labels = ReadLabels(ns["metadata"]["labels"])](Scheduler& scheduler) {
          scheduler.SetNamespace(name, managed, labels);
        };
      },
      [](Scheduler& scheduler, const Name& ns) { scheduler.RemoveNamespace(ns.name); });
  Follow(
      "resourcequotas", "/api/v1/resourcequotas",
      [](Value quota) { return Calling(&Scheduler::SetQuota, ReadQuota(quota)); },
      [](Scheduler& scheduler, const Name& quota) { scheduler.RemoveQuota(quota.ns, quota.name); });
  Follow(
      "limitranges", "/api/v1/limitranges",
      [](Value range) { return Calling(&Scheduler::SetLimitRange, ReadLimitRange(range)); },
      [](Scheduler& scheduler, const Name& range) {
        scheduler.RemoveLimitRange(range.ns, range.name);
      });
  Follow(
      "poddisruptionbudgets", "/apis/policy/v1/poddisruptionbudgets",
      [](Value budget) { return Calling(&Scheduler::SetPdb, ReadDisruptionBudget(budget)); },
      [](Scheduler& scheduler, const Name& budget) {
        scheduler.RemovePdb(budget.ns, budget.name);
      });
  Follow(
      "allocations", "/apis/orslot.io/v1alpha1/allocations",
      [](Value object) { return Calling(&Scheduler::SetAllocation, ReadAllocation(object)); },
      [](Scheduler& scheduler, const Name& object) { scheduler.RemoveAllocation(object.name); });
  Follow(
      "usagerecords", "/apis/orslot.io/v1alpha1/usagerecords",
      [](Value object) { return Calling(&Scheduler::SetUsage, ReadUsageRecord(object)); },
      [](Scheduler& /*scheduler*/, const Name& /*record*/) {});
  FollowDirectives("holds", Directive::Kind::kHold);
  FollowDirectives("bumps", Directive::Kind::kBump);
  FollowDevices();
  FollowVolumes();
  FollowPods();
  Loaded(unloaded_, engine_);
}

Mirror::~Mirror() {
  std::unique_ptr<Reflector> pods;  // It ends first, and without the lock, which it may want.
  const std::lock_guard lock(mutex_);
  pods = std::move(reflectors_.extract("pods").mapped());
}

std::map<std::string, Duration> Mirror::Ages() const {
  const std::lock_guard lock(mutex_);
  std::map<std::string, Duration> ages;
  for (const auto& [kind, reflector] : reflectors_) ages[kind] = reflector->age();
  return ages;
}

std::optional<Mirror::Lag> Mirror::FindLag() const {
  const std::lock_guard lock(mutex_);
  for (const char* kind : {"pods", "nodes"}) {
    const Reflector& reflector = *reflectors_.at(kind);
    if (std::string cause = reflector.trouble(); !cause.empty())
      return Lag{reflector.age(), std::move(cause)};
  }
  return std::nullopt;
}

void Mirror::Follow(const std::string& kind, const std::string& path, Setter set, Remover remove) {
  Start(kind, path, Forwarding(std::move(set), std::move(remove)));
}

Reflector::Callbacks Mirror::Forwarding(Setter set, Remover remove) {
  struct Names {
    std::set<Name> known;
    std::set<Name> unlisted;
  };
  const auto names = std::make_shared<Names>();
  const auto forget = [this, names, remove = std::move(remove)](const Name& name) {
    names->known.erase(name);
    engine_.PostEvent([remove, name](Scheduler& scheduler) { remove(scheduler, name); });
  };
  return {
      [names] { names->unlisted = names->known; },
      [this, names, forget, set = std::move(set)](Change change, Value object) {
        const Name name{object["metadata"]["namespace"].str(), object["metadata"]["name"].str()};
        names->unlisted.erase(name);
        if (change == Change::kDeleted) return forget(name);
        names->known.insert(name);
        engine_.PostEvent(set(object));
      },
      [names, forget] {
        for (const Name& name : std::exchange(names->unlisted, {})) forget(name);
      }};
}

// Ties between nodes go to the one that the Scheduler heard of first, so no pod may name one before
// the list does.
void Mirror::FollowNodes() {
  const std::string& gpu = config_.scheduler.gpu_resource;
  Reflector::Callbacks callbacks =
      Forwarding([&gpu](Value node) { return Calling(&Scheduler::SetNode, ReadNode(node, gpu)); },
                 [](Scheduler& scheduler, const Name& node) { scheduler.RemoveNode(node.name); });
  nodes_listed_ = FirstListOf(callbacks);
  Start("nodes", "/api/v1/nodes", std::move(callbacks));
}

void Mirror::FollowDirectives(const std::string& kind, Directive::Kind which) {
  Follow(
      kind, "/apis/orslot.io/v1alpha1/" + kind,
      [which](Value object) {
        return Calling(&Scheduler::SetDirective, ReadDirective(object, which));
      },
      [which](Scheduler& scheduler, const Name& object) {
        scheduler.RemoveDirective(which, object.ns, object.name);
      });
}

void Mirror::FollowDevices() {
  Follow(
      "deviceclasses", "/apis/resource.k8s.io/v1/deviceclasses",
      [](Value object) { return Calling(&Scheduler::SetDeviceClass, ReadDeviceClass(object)); },
      [](Scheduler& scheduler, const Name& object) { scheduler.RemoveDeviceClass(object.name); });
  Follow(
      "resourceslices", "/apis/resource.k8s.io/v1/resourceslices",
      [](Value slice) { return Calling(&Scheduler::SetSlice, ReadResourceSlice(slice)); },
      [](Scheduler& scheduler, const Name& slice) { scheduler.RemoveSlice(slice.name); });
  Start("devicetaintrules", std::string(kDeviceTaintRulePaths[0]),
        Forwarding(
            [](Value rule) { return Calling(&Scheduler::SetTaintRule, ReadDeviceTaintRule(rule)); },
            [](Scheduler& scheduler, const Name& rule) { scheduler.RemoveTaintRule(rule.name); }),
        {kDeviceTaintRulePaths.begin() + 1, kDeviceTaintRulePaths.end()});
  Follow(
      "resourceclaims", "/apis/resource.k8s.io/v1/resourceclaims",
      [](Value claim) { return Calling(&Scheduler::SetClaim, ReadResourceClaim(claim)); },
      [](Scheduler& scheduler, const Name& claim) { scheduler.RemoveClaim(claim.ns, claim.name); });
}

void Mirror::FollowVolumes() {
  Follow(
      "persistentvolumeclaims", "/api/v1/persistentvolumeclaims",
      [](Value claim) { return Calling(&Scheduler::SetVolumeClaim, ReadVolumeClaim(claim)); },
      [](Scheduler& scheduler, const Name& claim) {
        scheduler.RemoveVolumeClaim(claim.ns, claim.name);
      });
  Follow(
      "persistentvolumes", "/api/v1/persistentvolumes",
      [](Value volume) { return Calling(&Scheduler::SetVolume, ReadVolume(volume)); },
      [](Scheduler& scheduler, const Name& volume) { scheduler.RemoveVolume(volume.name); });
  Follow(
      "storageclasses", "/apis/storage.k8s.io/v1/storageclasses",
      [](Value object) { return Calling(&Scheduler::SetStorageClass, ReadStorageClass(object)); },
      [](Scheduler& scheduler, const Name& object) { scheduler.RemoveStorageClass(object.name); });
}

// Pods are too many to name twice, so the Scheduler finds those that a list has left out.
void Mirror::FollowPods() {
  const auto reader = std::make_shared<PodReader>(PodOptionsOf(config_));
  Start("pods", "/api/v1/pods",
        {[this] {
           // A pod that we bind from now on may be missing from the list, and must outlive it.
           auto begun = std::make_shared<std::promise<void>>();
           const std::future<void> has_begun = begun->get_future();
           engine_.PostEvent([begun = std::move(begun)](Scheduler& scheduler) {
             scheduler.BeginPodList();
             begun->set_value();
           });
           has_begun.wait();
         },
         [this, reader, followed = std::set<std::string_view>{""}](Change change,
                                                                   Value object) mutable {
           if (nodes_listed_.valid()) std::exchange(nodes_listed_, {}).wait_for(kListPatience);
           Pod read = reader->Read(object);
           const std::string_view collection = DeclarationsFor(read);
           if (followed.insert(collection).second) FollowDeclarations(*AdapterFor(collection));
           Engine::Task task = [change, pod = std::move(read)](Scheduler& scheduler) {
             // The last state may be the only news that the pod ran.
             if (change != Change::kDeleted || !pod.node.empty()) scheduler.SetPod(pod);
             if (change == Change::kDeleted) scheduler.RemovePod(pod.ref.uid);
           };
           if (change == Change::kListed) return engine_.PostListed(std::move(task));
           engine_.PostEvent(std::move(task));
         },
         [this] {
           engine_.PostEvent(&Scheduler::EndPodList);
           AwaitDeclarations();
         }});
}

// Only once a pod depends on one, so a cluster without groups pays nothing.
void Mirror::FollowDeclarations(const Adapter& adapter) {
  for (const std::string_view path : adapter.paths) {
    const auto keys = std::make_shared<std::map<Name, std::string>>();  // The engine's thread's.
    const Remover remove = [keys](Scheduler& scheduler, const Name& name) {
      if (const auto key = keys->extract(name)) scheduler.Declare(key.mapped(), std::nullopt);
    };
    const Setter set = [keys, remove, read = adapter.read](Value object) -> Engine::Task {
      return [keys, remove, name = Name{ReadNamespace(object), ReadName(object)},
              declared = read(object)](Scheduler& scheduler) {
        const auto known = keys->find(name);
        if (known != keys->end() && (!declared || declared->key != known->second))
          remove(scheduler, name);
        if (declared) scheduler.Declare((*keys)[name] = declared->key, declared->declaration);
      };
    };
    Reflector::Callbacks callbacks = Forwarding(set, remove);
    declarations_listed_.push_back(FirstListOf(callbacks));
    std::string kind(adapter.collection);
    const std::lock_guard lock(mutex_);
    if (reflectors_.contains(kind)) kind = path;
    reflectors_[kind] =
        std::make_unique<Reflector>(api_,
                                    Reflector::Options{.path = std::string(path),
                                                       .watch_timeout = config_.api.watch_timeout,
                                                       .max_absence_pause = kLongestAbsencePause},
                                    std::move(callbacks));
  }
}

// After a restart, a group whose size is not known yet would lose its room to others.
void Mirror::AwaitDeclarations() {
  const auto deadline = std::chrono::steady_clock::now() + kListPatience;
  for (const std::future<void>& listed : std::exchange(declarations_listed_, {}))
    listed.wait_until(deadline);
}

void Mirror::Start(const std::string& kind, const std::string& path, Reflector::Callbacks callbacks,
                   std::vector<std::string> other_versions) {
  ++unloaded_;
  callbacks.list_ends = [this, ends = std::move(callbacks.list_ends), first = true]() mutable {
    ends();
    if (std::exchange(first, false)) Loaded(unloaded_, engine_);
  };
  const std::lock_guard lock(mutex_);
  reflectors_[kind] =
      std::make_unique<Reflector>(api_,
                                  Reflector::Options{.path = path,
                                                     .watch_timeout = config_.api.watch_timeout,
                                                     .other_versions = std::move(other_versions)},
                                  std::move(callbacks));
}

}  // namespace orslot
