#include "codec/volume_reader.h"

#include <algorithm>
#include <array>

#include "codec/fields.h"
#include "codec/owners.h"
#include "model/text/text.h"

namespace orslot {
namespace {

// Each with the label that has taken its place.
constexpr auto kZoneLabels = std::to_array<std::pair<const char*, const char*>>({
    {"failure-domain.beta.kubernetes.io/zone", "topology.kubernetes.io/zone"},
    {"failure-domain.beta.kubernetes.io/region", "topology.kubernetes.io/region"},
    {"topology.kubernetes.io/zone", "topology.kubernetes.io/zone"},
    {"topology.kubernetes.io/region", "topology.kubernetes.io/region"},
});

// An older volume names its zones in a label, as "a__b". A node with no such label at all passes.
Constraints InZones(const char* key, const char* successor, std::string_view zones) {
  std::set<std::string> values;
  for (size_t end = 0; end != std::string_view::npos;
       zones.remove_prefix(std::min(end + 2, zones.size()))) {
    end = zones.find("__");
    values.emplace(zones.substr(0, end));
  }
  std::vector<NodeRequirement> unlabelled;
  for (const auto& [label, later] : kZoneLabels) unlabelled.push_back({label, "DoesNotExist"});
  return {.affinity = {{{key, "In", values}},
                       {{key, "DoesNotExist"}, {successor, "In", values}},
                       unlabelled}};
}

}  // namespace

PersistentVolumeClaim ReadVolumeClaim(Value claim) {
  const Value spec = claim["spec"];
  const Value annotations = AnnotationsOf(claim);
  const Value older_class = annotations["volume.beta.kubernetes.io/storage-class"];
  return {
      .ns = ReadNamespace(claim),
      .name = ReadName(claim),
      .volume = spec["volumeName"].str(),
      .bound = !spec["volumeName"].text().empty() && annotations["pv.kubernetes.io/bind-completed"],
      .lost = claim["status"]["phase"].text() == "Lost",
      .deleting = bool(claim["metadata"]["deletionTimestamp"]),
      .one_pod = ReadStringSet(spec["accessModes"]).contains("ReadWriteOncePod"),
      .storage_class = (older_class ? older_class : spec["storageClassName"]).str(),
      .selected_node = annotations["volume.kubernetes.io/selected-node"].str(),
      .owner = ControllerOf(claim)["uid"].str()};
}

PersistentVolume ReadVolume(Value volume) {
  PersistentVolume read{
      ReadName(volume),
      {{.affinity = ReadNodeSelector(volume["spec"]["nodeAffinity"]["required"])}}};
  for (const auto& [key, successor] : kZoneLabels) {
    const std::string_view zones = volume["metadata"]["labels"][key].text();
    if (!zones.empty()) read.nodes.push_back(InZones(key, successor, zones));
  }
  return read;
}

StorageClass ReadStorageClass(Value storage_class) {
  StorageClass read{ReadName(storage_class),
                    storage_class["volumeBindingMode"].text() == "WaitForFirstConsumer"};
  for (const Value topology : storage_class["allowedTopologies"]) {
    std::vector<NodeRequirement>& term = read.nodes.affinity.emplace_back();
    for (const Value entry : topology["matchLabelExpressions"]) {
      term.push_back({entry["key"].str(), "In", ReadStringSet(entry["values"])});
    }
  }
  return read;
}

}  // namespace orslot
