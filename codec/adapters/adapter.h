// Adapters: how to find a pod's group, and its size, where a controller or a PodGroup declares
// them. To add one, copy a file here, list it in registry.h and registry.cc, and let the chart's
// role list and watch what it reads.

#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "model/pod/pod.h"
#include "model/text/document.h"

namespace orslot {

// A pod, or a workload's template, with what is known of its controller.
struct OwnedPod {
  Value pod;
  std::string ns;
  Owner owner;
  ObjectRef controller;

  Value label(std::string_view key) const { return pod["metadata"]["labels"][key]; }
};

struct FoundGroup {
  GroupSpec spec;
  GroupSource source;
  // Where the pod's owner goes at each restart: a key for that owner's pods alone, which lasts.
  std::string key_of_owner;
  // The names that its operator gives to PodGroups. Their counts can be wrong or out of date.
  std::vector<std::string> pod_groups;

  static FoundGroup Declared(std::string key, GroupSource source) {
    return {{.key = std::move(key), .sizing = GroupSpec::Sizing::kDeclared}, std::move(source)};
  }
};

struct Declared {
  std::string key;
  Declaration declaration;
};

struct Adapter {
  // As GroupSource::collection, with each path at which it may be served.
  std::string_view collection;
  std::vector<std::string_view> paths;
  // Empty if the pod is not of this kind. Throws InputError.
  std::optional<FoundGroup> (*find)(const OwnedPod& member) = nullptr;
  // Of one object of the collection. Empty if no pod of ours can depend on it.
  std::optional<Declared> (*read)(Value object) = nullptr;
};

// Those that a mark on the pod names.
std::span<const Adapter> PodGroupAdapters();
// Those for `orslot.io/workers: auto`. The first that finds a group decides.
std::span<const Adapter> ControllerAdapters();

// Null if there is none.
const Adapter* AdapterFor(std::string_view collection);

// The key of a group that is the pods of one owner.
inline std::string KeyOfOwner(const std::string& owner_uid) { return "owner/" + owner_uid; }

}  // namespace orslot
