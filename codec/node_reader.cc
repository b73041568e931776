#include "codec/node_reader.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "codec/annotations.h"
#include "codec/fields.h"
#include "model/request/request_fields.h"
#include "model/text/error.h"
#include "model/text/text.h"
#include "model/text/unskimmed.h"

namespace orslot {
namespace {

constexpr int kMaxSharedGpus = 256;
constexpr size_t kMaxSockets = 64;

// By which clouds and operators say that a node has GPUs, before its device plugin does.
constexpr auto kGpuCountLabels =
    std::to_array<std::string_view>({"nvidia.com/gpu.count", "karpenter.k8s.aws/instance-gpu-count",
                                     "karpenter.azure.com/sku-gpu-count"});
constexpr auto kGpuLabels = std::to_array<std::string_view>(
    {"nvidia.com/gpu.present", "nvidia.com/gpu.product", "cloud.google.com/gke-accelerator",
     "k8s.amazonaws.com/accelerator", "kubernetes.azure.com/accelerator",
     "cluster-api/accelerator"});
constexpr int64_t kMostGpus = 64;  // Taken for a node that does not say how many.

// As ReadResources, with the aliases that requests may use.
Resources ReadDeclared(Value list, const std::string& gpu_resource) {
  Resources resources;
  for (const Value entry : list.ExpectMap()) {
    const std::string name = ReadResourceName(entry.key(), entry, {gpu_resource});
    resources.Set(name, entry.As([&](std::string_view text) { return ParseAmount(name, text); }));
  }
  return resources;
}

std::vector<Resources> ParseSockets(std::string_view text, const std::string& gpu_resource) {
  const Document document = Document::Parse(text);
  const Value listed = document.root().ExpectFields({"sockets"}).Require("sockets").ExpectList();
  if (listed.size() > kMaxSockets) listed.Fail(fmt::format("the limit is {}", kMaxSockets));
  std::vector<Resources> sockets;
  for (const Value socket : listed) sockets.push_back(ReadDeclared(socket, gpu_resource));
  return sockets;
}

Resources ParseCustom(std::string_view text, const NodeSpec& node,
                      const std::string& gpu_resource) {
  Resources custom = ReadDeclared(Document::Parse(text).root(), gpu_resource);
  for (const auto& [name, amount] : custom) {
    if (name == gpu_resource)
      throw InputError("GPUs are shared by the label orslot.io/shared-gpus");
    if (node.allocatable[name] > 0 || name == kCpu || IsCountedInBytes(name)) {
      throw InputError(Quote(name) + " is already counted by Kubernetes");
    }
  }
  return custom;
}

Keywords ParseKeywords(std::string_view text) {
  Keywords keywords;
  for (const std::string_view entry : Split(text, ',')) {
    const std::vector<std::string_view> sides = Split(entry, '=');
    if (sides.size() != 2 || (sides[1] != "yes" && sides[1] != "no")) {
      throw InputError("expected keyword=yes or keyword=no, not " + Quote(entry));
    }
    keywords[std::string(sides[0])] = sides[1] == "yes";
  }
  return keywords;
}

void ReadOwnSettings(Value metadata, const std::string& gpu_resource, NodeSpec& node) {
  const auto attempt = [&](Value setting, const auto& read) {
    if (!setting) return;
    try {
      if (setting.is_map() || setting.is_list()) {
        read(Json(setting).text());  // A file may have it as YAML, unquoted.
      } else {
        read(setting.str());
      }
    } catch (const InputError& error) {
      node.problems.push_back(fmt::format("{} is ignored: {}", setting.key(), error.what()));
    }
  };
  const Value annotations = metadata["annotations"];
  attempt(annotations[annotation::kTopology],
          [&](const std::string& text) { node.sockets = ParseSockets(text, gpu_resource); });
  attempt(annotations[annotation::kResources],
          [&](const std::string& text) { node.custom = ParseCustom(text, node, gpu_resource); });
  attempt(annotations[annotation::kKeywords],
          [&](const std::string& text) { node.keywords = ParseKeywords(text); });
  attempt(annotations[annotation::kUnavailable],
          [&](const std::string& text) { node.maintenance = ParsePeriods(text); });
  const Value shared = metadata["labels"][kSharedGpusLabel];
  attempt(shared, [&](const std::string& /*text*/) {
    const auto cards = static_cast<int>(shared.AsInteger(0, kMaxSharedGpus));
    if (cards > 0 && node.allocatable[gpu_resource] > 0) {
      throw InputError("the node also advertises " + gpu_resource +
                       ", so a card could be given twice: turn its device plugin off");
    }
    node.shared_gpus = cards;
  });
}

int64_t AnnouncedGpus(const NodeSpec& node, const std::string& gpu_resource) {
  for (const std::string_view key : kGpuCountLabels) {
    const auto label = node.labels.find(key);
    const auto count = label != node.labels.end() ? ToDecimal(label->second) : std::nullopt;
    if (count) return std::clamp<int64_t>(*count, 0, kMostGpus);
  }
  const auto is_set = [&](std::string_view key) {
    const auto label = node.labels.find(key);
    return label != node.labels.end() && label->second != "false";
  };
  const bool tainted = std::ranges::count(node.taints, gpu_resource, &Taint::key) > 0;
  return tainted || std::ranges::any_of(kGpuLabels, is_set) ? kMostGpus : 0;
}

// Whether the node offers any device of the maker of `resource`.
bool HasRegistered(const Resources& capacity, std::string_view resource) {
  const std::string_view maker = resource.substr(0, resource.find('/') + 1);
  return std::ranges::any_of(capacity, [&](const Resources::Entry& entry) {
    return entry.amount > 0 && entry.name.starts_with(maker);
  });
}

// While a device plugin restarts, the kubelet keeps its capacity and allocates none of it. After a
// restart of its own it may keep only the name. Before the plugin's first start, only labels and
// taints tell.
Resources UnreadyDevices(const NodeSpec& node, const Resources& capacity,
                         const std::string& gpu_resource) {
  Resources unready;
  for (const auto& [name, amount] : capacity) {
    if (!IsExtended(name)) continue;
    if (amount > node.allocatable[name] || !HasRegistered(capacity, name)) {
      unready.Set(name, amount - node.allocatable[name]);
    }
  }
  const int64_t announced =
      HasRegistered(capacity, gpu_resource) ? 0 : AnnouncedGpus(node, gpu_resource);
  if (announced > 0) unready.Set(gpu_resource, announced * kUnit);
  for (const auto& [name, amount] : node.custom) unready.Erase(name);
  if (node.shared_gpus > 0) unready.Erase(gpu_resource);
  return unready;
}

Amount ReadZoneAmount(const std::string& name, Value amount) {
  return amount.As([&](std::string_view text) { return ParseAmount(name, text); });
}

}  // namespace

NodeSpec ReadNode(Value object, const std::string& gpu_resource) {
  const Value spec = object["spec"];
  const Value status = object["status"];
  NodeSpec node{ReadName(object), ReadLabels(object["metadata"]["labels"])};
  for (const Value taint : spec["taints"]) {
    node.taints.push_back({taint["key"].str(), taint["value"].str(), taint["effect"].str()});
  }
  if (spec["unschedulable"] && spec["unschedulable"].AsBool()) {
    node.taints.push_back({"node.kubernetes.io/unschedulable", "", "NoSchedule"});
  }
  const Value ready = FindEntry(status["conditions"], "type", "Ready")["status"];
  if (ready && ready.text() != "True" && ready.text() != "true") {
    node.taints.push_back({"node.kubernetes.io/not-ready", "", "NoSchedule"});
  }

  const Value allocatable = status["allocatable"] ? status["allocatable"] : status["capacity"];
  for (const auto& [name, amount] : ReadResources(allocatable)) {
    if (amount > 0 || name == kPods) node.allocatable.Set(name, amount);
  }
  if (!node.allocatable.Has(kPods)) node.allocatable.Set(kPods, kKubeletPods);
  ReadOwnSettings(object["metadata"], gpu_resource, node);
  Resources capacity = ReadResources(status["capacity"]);
  capacity.RaiseTo(node.allocatable);
  node.unready = UnreadyDevices(node, capacity, gpu_resource);
  node.created = ReadTime(object["metadata"]["creationTimestamp"]).value_or(Time());
  const Unskimmed info(status["nodeInfo"]);
  node.restarts_all_containers = info.value()["kubeletVersion"].text().empty();
  for (const Value feature : status["declaredFeatures"])
    node.restarts_all_containers |= feature.text() == "RestartAllContainersOnContainerExits";
  return node;
}

std::vector<Resources> ReadTopology(Value topology) {
  const Value zones = topology["zones"];
  const bool has_sockets = FindEntry(zones, "type", "Socket")["resources"].size() > 0;
  std::vector<Resources> sockets;
  std::vector<Resources> capacities;
  Resources allocatable;
  for (const Value zone : zones) {
    if (zone["type"].text() != (has_sockets ? "Socket" : "Node")) continue;
    if (sockets.size() == kMaxSockets) zones.Fail(fmt::format("the limit is {}", kMaxSockets));
    Resources& socket = sockets.emplace_back();
    Resources& capacity = capacities.emplace_back();
    for (const Value resource : zone["resources"]) {
      const std::string name = resource.Require("name").AsString();
      const Value amount =
          resource["allocatable"] ? resource["allocatable"] : resource.Require("capacity");
      socket.Set(name, ReadZoneAmount(name, amount));
      if (resource["capacity"]) capacity.Set(name, ReadZoneAmount(name, resource["capacity"]));
    }
    allocatable += socket;
  }
  // A zone's allocatable is what the kubelet can pin. Under its default policies that is nothing.
  for (size_t i = 0; i < sockets.size(); ++i) {
    for (const auto& [name, amount] : capacities[i]) {
      if (allocatable[name] == 0) sockets[i].Set(name, amount);
    }
  }
  return sockets;
}

}  // namespace orslot
