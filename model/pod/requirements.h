// What a pod asks for, and what its container gets in each shape.

#pragma once

#include <memory>
#include <string>
#include <tuple>
#include <vector>

#include "model/api/constraints.h"
#include "model/pod/group.h"
#include "model/pod/pod_rules.h"
#include "model/request/request.h"

namespace orslot {

// The parts of a pod's effective requests, kept apart so that one container's can be swapped.
struct Sizing {
  ContainerResources container;  // The one that takes the shape, as the user wrote it.
  ContainerResources others;     // The other containers and the sidecars, summed.
  Resources init_peak;           // The most that one init container and its sidecars need.
  ContainerResources pod_level;  // The pod's own spec.resources.
  Resources overhead;
  Resources floor;  // Real requests that no shape will replace: the pod takes at least these.
  auto operator<=>(const Sizing&) const = default;

  // Kubernetes' formulas, with `requests` in the container's place.
  Resources OfContainers(const Resources& requests) const;
  // Includes one `pods`.
  Resources Effective(const Resources& requests) const;
};

// All that decides where a pod can run. Pods with equal asks share their searches.
struct PodRequirements {
  std::shared_ptr<const Request> request;
  std::string source;  // Stands for `request` in comparisons: the text that it was read from.
  std::string gpu_resource;
  std::string ns;
  Sizing sizing;
  Constraints constraints;  // The pod's own, without what a shape added.
  // Extended resources whose taint it tolerates in the shapes that have them. Sorted.
  std::vector<std::string> tolerated_resources;
  std::string image;  // The container's own; empty unless a shape sets one.
  int32_t priority = 0;
  std::string priority_class;
  bool may_preempt = true;
  bool preemptible = true;  // Otherwise it may not borrow room that is guaranteed to others.
  bool service = false;     // Its team gives it no time limit.
  bool checkpoints = false;
  std::optional<Duration> time_limit;
  std::optional<Duration> deadline;  // activeDeadlineSeconds.
  bool resizable = true;
  bool advisory = false;             // The pod is never changed; its shape is only booked.
  bool has_claim = false;            // Of orslot's, through which a shape's devices can come.
  Resources claimed;                 // The devices that its own claims are sure to be allocated.
  Sparse<Resources> may_claim;       // What they could get beyond those.
  std::vector<std::string> aliases;  // Of its requests, those that are counted as such claims.
  bool claims_select = false;        // By selectors of their own.
  Sparse<PodRules> rules;
  std::vector<Constraints> volumes;  // Where its volumes can be had. A node must meet each.

  RoleId role() const { return RoleOf(source); }
  static RoleId RoleOf(std::string_view source) { return std::hash<std::string_view>()(source); }

  auto Key() const {
    return std::tie(ns, priority, source, sizing, constraints, tolerated_resources, image,
                    priority_class, may_preempt, preemptible, service, checkpoints, time_limit,
                    deadline, resizable, advisory, has_claim, claimed, may_claim, aliases,
                    claims_select, rules, volumes);
  }
  bool operator<(const PodRequirements& other) const { return Key() < other.Key(); }
};

// A mix as it stands in a pod.
struct AppliedShape {
  Counts counts;
  // Resources of the mix that are not requested: shared GPUs, custom resources, and devices that
  // come by a claim. Sorted. It ties the pod to nodes that withhold the same.
  std::vector<std::string> withheld;
  Sparse<Labels> classes;  // The DeviceClass of each that comes by a claim.
  Sparse<DeviceChoice> device;
  auto operator<=>(const AppliedShape&) const = default;

  bool Has(const Mix& mix) const { return counts == mix.counts && device == mix.device; }
  Mix MixIn(const Request& request) const { return MakeMix(request, counts, *device); }
};

// The container in one form.
struct Delivery {
  enum class Devices { kUntouched, kFromPlugin, kNone, kFromCards };  // NVIDIA_VISIBLE_DEVICES

  ContainerResources resources;
  Labels env;
  Devices devices = Devices::kUntouched;
  std::string image;  // Empty to leave it.
  bool by_claim = false;
};

// Whether some shape of `request` names `resource`, or may take it for its `gpuMemory`.
bool Names(const Request& request, std::string_view resource);

// Whether a container could request this amount at all.
bool IsRequestable(std::string_view resource, Amount amount);

// Those of PodRequirements::tolerated_resources that are among `held`.
std::vector<std::string> ToleratedWith(const PodRequirements& requirements, const Resources& held);

// Whether a device plugin sets NVIDIA_VISIBLE_DEVICES for it.
bool IsGpu(std::string_view resource, std::string_view gpu_resource);

// `applied` says what of the mix is not requested.
Delivery Deliver(const PodRequirements& requirements, const Mix& mix, const AppliedShape& applied);
inline Delivery Deliver(const PodRequirements& requirements, const AppliedShape& applied) {
  return Deliver(requirements, applied.MixIn(*requirements.request), applied);
}

// Whether the API server would let a gated pod go from one to the other.
bool CanChangeInPlace(const PodRequirements& requirements, const Delivery& from,
                      const Delivery& to);

}  // namespace orslot
