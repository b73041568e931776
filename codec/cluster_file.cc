#include "codec/cluster_file.h"

#include <set>

#include "codec/allocation_object.h"
#include "codec/annotations.h"
#include "codec/device_reader.h"
#include "codec/disruption_reader.h"
#include "codec/fields.h"
#include "codec/namespace_reader.h"
#include "codec/node_reader.h"
#include "codec/pod_reader.h"
#include "codec/volume_reader.h"
#include "model/text/error.h"
#include "policies/scheduler.h"

namespace orslot {
namespace {

// Other kinds are passed over, but nodes, pods and Allocations must not be lost that way.
void RefuseMisspelling(Value object, std::string_view kind) {
  const std::string_view meant =
      object["status"]["allocatable"]                      ? "Node"
      : object["spec"]["pool"] && object["spec"]["driver"] ? "ResourceSlice"
      : object["spec"]["request"] && object["apiVersion"].text().starts_with(kDomain)
          ? "ShapeProfile"
      : object["items"]                                  ? "List"
      : object["spec"]["containers"]                     ? "Pod"
      : object["apiVersion"].text().starts_with(kDomain) ? "Allocation"
                                                         : "";
  if (!meant.empty() && object["kind"]) {
    object["kind"].Fail("unknown kind " + Quote(kind) + "; did you mean " + Quote(meant) + "?");
  }
}

class ClusterReader {
 public:
  explicit ClusterReader(const std::string& gpu_resource)
      : gpu_resource_(gpu_resource), pods_({gpu_resource}) {}

  // The items of a NodeList, as the API server gives it, do not repeat their kind.
  void Read(Value object, std::string_view implied_kind) {
    if (object.is_list()) {
      for (const Value item : object) Read(item, implied_kind);
      return;
    }
    if (!object.is_map()) object.Fail("expected a Kubernetes object");
    const std::string_view kind = object["kind"] ? object["kind"].text() : implied_kind;
    if (kind.ends_with("List") || (kind.empty() && object["items"])) {
      if (object["items"]) Read(object["items"].ExpectList(), kind.substr(0, kind.rfind("List")));
    } else if (kind.empty()) {
      object.Fail("\"kind\" is missing");
    } else {
      ReadObject(object.ExpectMap(), kind);
    }
  }

  Cluster ReadAll(std::string_view text) && {
    for (const Document& document : Document::ParseAll(text)) Read(document.root(), "");
    return std::move(cluster_);
  }

 private:
  void ReadObject(Value object, std::string_view kind) {
    const Value name = object["metadata"]["name"];
    if (kind == "Node") {
      if (name.text().empty()) object.Fail("a Node needs a metadata.name");
      cluster_.nodes.push_back(ReadNode(object, gpu_resource_));
    } else if (kind == "Pod") {
      if (Pod pod = pods_.Read(object); !pod.node.empty()) cluster_.pods.push_back(std::move(pod));
    } else if (kind == "Allocation") {
      cluster_.allocations.push_back(ReadFlawlessAllocation(object));
    } else if (kind == "NodeResourceTopology") {
      cluster_.topologies[name.str()] = ReadTopology(object);
    } else if (kind == "Namespace") {
      cluster_.namespaces[name.str()] = IsManaged(object);
      cluster_.namespace_labels[name.str()] = ReadLabels(object["metadata"]["labels"]);
    } else if (kind == "ShapeProfile") {
      cluster_.profiles.Set(ReadShapeProfile(object, gpu_resource_));
    } else if (kind == "ResourceQuota") {
      cluster_.quotas.push_back(ReadQuota(object));
    } else if (kind == "PodDisruptionBudget") {
      cluster_.budgets.push_back(ReadDisruptionBudget(object));
    } else if (kind == "DeviceClass") {
      cluster_.device_classes.push_back(ReadDeviceClass(object));
    } else if (kind == "ResourceSlice") {
      cluster_.slices.push_back(ReadResourceSlice(object));
    } else if (kind == "DeviceTaintRule") {
      cluster_.taint_rules.push_back(ReadDeviceTaintRule(object));
    } else if (kind == "ResourceClaim") {
      cluster_.claims.push_back(ReadResourceClaim(object));
    } else if (kind == "PersistentVolumeClaim") {
      cluster_.volume_claims.push_back(ReadVolumeClaim(object));
    } else if (kind == "PersistentVolume") {
      cluster_.volumes.push_back(ReadVolume(object));
    } else if (kind == "StorageClass") {
      cluster_.storage_classes.push_back(ReadStorageClass(object));
    } else if (kind == "LimitRange") {
      cluster_.limit_ranges.push_back(ReadLimitRange(object));
    } else {
      RefuseMisspelling(object, kind);
      return;
    }
    if (!seen_.insert({std::string(kind), object["metadata"]["namespace"].str(), name.str()})
             .second) {
      object.Fail(std::string(kind) + " " + Quote(name.text()) + " is given twice");
    }
  }

  const std::string& gpu_resource_;
  PodReader pods_;
  Cluster cluster_;
  std::set<std::vector<std::string>> seen_;
};

}  // namespace

Cluster ParseCluster(std::string_view text, const std::string& gpu_resource) {
  Cluster cluster = ClusterReader(gpu_resource).ReadAll(text);
  if (cluster.nodes.empty()) throw InputError("it has no Node");
  return cluster;
}

Cluster GatherCluster(const std::function<void(const ObjectSink&)>& list,
                      const std::string& gpu_resource) {
  ClusterReader reader(gpu_resource);
  list([&](Value object, std::string_view kind) { reader.Read(object, kind); });
  return std::move(reader).ReadAll("");
}

void AddProfiles(std::string_view text, const std::string& gpu_resource, Cluster& cluster) {
  const Cluster more = ClusterReader(gpu_resource).ReadAll(text);
  if (more.profiles.by_name().empty()) throw InputError("it has no ShapeProfile");
  for (const auto& [name, profile] : more.profiles.by_name()) {
    if (!profile.problem.empty()) throw InputError(Quote(name) + ": " + profile.problem);
    cluster.profiles.Set(profile);
  }
}

void AddAllocations(std::string_view text, const std::string& gpu_resource, Cluster& cluster) {
  Cluster more = ClusterReader(gpu_resource).ReadAll(text);
  if (more.allocations.empty()) throw InputError("it has no Allocation");
  std::set<std::string> given;
  for (const Allocation& allocation : more.allocations) given.insert(allocation.name);
  std::erase_if(cluster.allocations, [&](const Allocation& it) { return given.contains(it.name); });
  std::ranges::move(more.allocations, std::back_inserter(cluster.allocations));
}

void Load(const Cluster& cluster, Scheduler& scheduler) {
  for (const auto& [node, sockets] : cluster.topologies) scheduler.SetTopology(node, sockets);
  for (const NodeSpec& node : cluster.nodes) scheduler.SetNode(node);
  for (const DeviceClass& each : cluster.device_classes) scheduler.SetDeviceClass(each);
  for (const ResourceSlice& slice : cluster.slices) scheduler.SetSlice(slice);
  for (const DeviceTaintRule& rule : cluster.taint_rules) scheduler.SetTaintRule(rule);
  for (const ResourceClaim& claim : cluster.claims) scheduler.SetClaim(claim);
  const auto set_namespace = [&](const std::string& name, bool managed) {
    const auto labels = cluster.namespace_labels.find(name);
    scheduler.SetNamespace(name, managed,
                           labels != cluster.namespace_labels.end() ? labels->second : Labels());
  };
  for (const auto& [name, managed] : cluster.namespaces) set_namespace(name, managed);
  for (const PersistentVolumeClaim& claim : cluster.volume_claims) scheduler.SetVolumeClaim(claim);
  for (const PersistentVolume& volume : cluster.volumes) scheduler.SetVolume(volume);
  for (const StorageClass& each : cluster.storage_classes) scheduler.SetStorageClass(each);
  if (cluster.volume_claims.empty() || (cluster.volumes.empty() && cluster.storage_classes.empty()))
    scheduler.IgnoreVolumes();
  for (const Quota& quota : cluster.quotas) scheduler.SetQuota(quota);
  for (const LimitRange& range : cluster.limit_ranges) scheduler.SetLimitRange(range);
  for (const DisruptionBudget& budget : cluster.budgets) scheduler.SetPdb(budget);
  for (const Allocation& allocation : cluster.allocations) {
    scheduler.SetAllocation(allocation);
    for (const std::string& ns : allocation.namespaces()) set_namespace(ns, true);
  }
  for (const Pod& pod : cluster.pods) scheduler.SetPod(pod);
  scheduler.Start();
}

}  // namespace orslot
