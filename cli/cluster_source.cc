#include "cli/cluster_source.h"

#include <array>
#include "cli/files.h"
#include "codec/device_reader.h"
#include "model/text/error.h"

namespace orslot {
namespace {

struct Collection {
  std::string_view kind;
  std::string_view path;
  bool vital = false;  // Without it the answer would be wrong, and not only rougher.
};

constexpr std::array kCollections = {
    Collection{"Node", "/api/v1/nodes", true},
    Collection{"Allocation", "/apis/orslot.io/v1alpha1/allocations"},
    // The rest are for Needs::kEverything.
    Collection{"Pod", "/api/v1/pods?fieldSelector=spec.nodeName%21%3D", true},
    Collection{"Namespace", "/api/v1/namespaces"},
    Collection{"ResourceQuota", "/api/v1/resourcequotas"},
    Collection{"LimitRange", "/api/v1/limitranges"},
    Collection{"PersistentVolumeClaim", "/api/v1/persistentvolumeclaims"},
    Collection{"PersistentVolume", "/api/v1/persistentvolumes"},
    Collection{"StorageClass", "/apis/storage.k8s.io/v1/storageclasses"},
    Collection{"PodDisruptionBudget", "/apis/policy/v1/poddisruptionbudgets"},
    Collection{"ShapeProfile", "/apis/orslot.io/v1alpha1/shapeprofiles"},
    Collection{"NodeResourceTopology",
               "/apis/topology.node.k8s.io/v1alpha2/noderesourcetopologies"},
    Collection{"DeviceClass", "/apis/resource.k8s.io/v1/deviceclasses"},
    Collection{"ResourceSlice", "/apis/resource.k8s.io/v1/resourceslices"},
    Collection{"ResourceClaim", "/apis/resource.k8s.io/v1/resourceclaims"},
};

void List(LiveCluster& cluster, const Collection& collection, const ObjectSink& add) {
  const std::string path(collection.path);
  const std::string deed = "list each " + std::string(collection.kind);
  const auto visit = [&](Value object) { add(object, collection.kind); };
  if (collection.vital) {
    cluster.List(path, deed, visit);
  } else if (!cluster.ListIfAllowed(path, visit)) {
    Warn("you may not " + deed + ", so they are left out");
  }
}

// Few may list them, and few clusters have any, so that earns no warning.
void ListTaintRules(LiveCluster& cluster, const ObjectSink& add) {
  bool found = false;
  for (const std::string_view path : kDeviceTaintRulePaths) {
    const auto visit = [&](Value object) {
      found = true;
      add(object, "DeviceTaintRule");
    };
    if (!cluster.ListIfAllowed(std::string(path), visit) || found) return;
  }
}

}  // namespace

Cluster ClusterSource::Load(const Config& config, Needs needs) const {
  if (!file.empty()) {
    if (live.kubeconfig.empty() && live.context.empty()) return LoadCluster(file, config);
    throw InputError(
        "--cluster stands in for a cluster, so it excludes --kubeconfig and --context");
  }
  LiveCluster cluster =
      WithContext("without --cluster, the live cluster is read", [&] { return LiveCluster(live); });
  const auto wanted =
      std::span(kCollections).first(needs == Needs::kEverything ? kCollections.size() : 2);
  Cluster read = GatherCluster(
      [&](const ObjectSink& add) {
        for (const Collection& collection : wanted) List(cluster, collection, add);
        if (needs == Needs::kEverything) ListTaintRules(cluster, add);
      },
      config.scheduler.gpu_resource);
  if (read.nodes.empty()) throw InputError("the cluster has no node");
  WarnOfIgnoredSettings(read);
  return read;
}

}  // namespace orslot
