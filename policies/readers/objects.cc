#include "policies/readers/objects.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "model/error.h"
#include "model/request_fields.h"
#include "model/text.h"
#include "policies/readers/annotations.h"
#include "policies/readers/fields.h"

namespace orslot {
namespace {

constexpr int kMaxSharedGpus = 256;
constexpr size_t kMaxSockets = 64;
constexpr Amount kDefaultPods = 110 * kUnit;  // The kubelet's; files often leave it out.

std::string NameOf(Value object) { return object.Require("metadata").Require("name").AsString(); }

std::string NamespaceOf(Value object) {
  const Value ns = object["metadata"]["namespace"];
  return ns ? ns.str() : "default";
}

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

ContainerResources ReadQuotaList(Value list) {
  ContainerResources read;
  for (const Value entry : list) {
    std::string_view name = entry.key();
    const bool is_limit = name.starts_with("limits.");
    if (is_limit || name.starts_with("requests.")) name.remove_prefix(name.find('.') + 1);
    if (name == "count/pods") name = kPods;
    const Amount amount = entry.As([&](std::string_view text) { return ParseAmount(name, text); });
    Resources& resources = is_limit ? read.limits : read.requests;
    resources.Set(name, resources.Has(name) ? std::min(resources[name], amount) : amount);
  }
  return read;
}

Credits ReadCredits(Value value) {
  const Credits credits = value ? value.As(ParseCredits) : 0;
  if (credits < 0) value.Fail(Quote(value.text()) + " is negative");
  return credits;
}

TopUps ReadTopUps(Value list) {
  TopUps top_ups;
  for (const Value entry : list) {
    if (!top_ups.emplace(entry.Require("id").AsString(), ReadCredits(entry.Require("credits")))
             .second) {
      entry["id"].Fail("is given twice");
    }
  }
  return top_ups;
}

AllocationSpec ReadAllocationSpec(Value spec) {
  const Value when_empty = spec["whenEmpty"];
  if (when_empty && when_empty.text() != "Hold" && when_empty.text() != "Yield") {
    when_empty.Fail("expected Hold or Yield, not " + Quote(when_empty.text()));
  }
  AllocationSpec read{ReadCredits(spec["initial"]),
                      spec["rate"] ? spec["rate"].As(ParseRate) : 0,
                      spec["max"] ? std::optional(ReadCredits(spec["max"])) : std::nullopt,
                      ReadTime(spec["start"]),
                      ReadTime(spec["end"]).value_or(kNever),
                      when_empty.text() == "Yield",
                      ReadStrings(spec["keywords"]),
                      ReadTopUps(spec["topUps"])};
  if (read.max == 0) spec["max"].Fail("must be above 0");
  if (read.start >= read.end) spec["end"].Fail("must be after start");
  return read;
}

// Totals grow without bound, and must always be read again: past the limit, to a whole credit.
Credits ReadTotal(Value value) {
  constexpr double kLimit = 9e12;
  if (!value) return 0;
  const double credits = value.AsNumber(-1e22, 1e22);
  return std::abs(credits) < kLimit ? value.As(ParseCredits)
                                    : static_cast<Credits>(credits) * kCredit;
}

AllocationStatus ReadAllocationStatus(Value status) {
  const Value share = FindEntry(status["conditions"], "type", "WithinShare");
  return {ReadTotal(status["balance"]),
          ReadTotal(status["used"]),
          ReadTotal(status["accrued"]),
          ReadTotal(status["reserved"]),
          CreditsToDouble(ReadTotal(status["recentUse"])),
          ReadTopUps(status["appliedTopUps"]),
          ReadTime(status["asOf"]),
          share["status"].text() == "False" ? share["message"].str() : "",
          ReadTime(share["lastTransitionTime"]).value_or(Time())};
}

}  // namespace

NodeSpec ReadNode(Value object, const std::string& gpu_resource) {
  const Value spec = object["spec"];
  const Value status = object["status"];
  NodeSpec node{NameOf(object), ReadLabels(object["metadata"]["labels"])};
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
  if (!node.allocatable.Has(kPods)) node.allocatable.Set(kPods, kDefaultPods);
  ReadOwnSettings(object["metadata"], gpu_resource, node);
  return node;
}

std::vector<Resources> ReadTopology(Value topology) {
  const Value zones = topology["zones"];
  const bool has_sockets = FindEntry(zones, "type", "Socket")["resources"].size() > 0;
  std::vector<Resources> sockets;
  for (const Value zone : zones) {
    if (zone["type"].text() != (has_sockets ? "Socket" : "Node")) continue;
    if (sockets.size() == kMaxSockets) zones.Fail(fmt::format("the limit is {}", kMaxSockets));
    Resources& socket = sockets.emplace_back();
    for (const Value resource : zone["resources"]) {
      const std::string name = resource.Require("name").AsString();
      const Value amount =
          resource["allocatable"] ? resource["allocatable"] : resource.Require("capacity");
      socket.Set(name, amount.As([&](std::string_view text) { return ParseAmount(name, text); }));
    }
  }
  return sockets;
}

bool IsManaged(Value ns) { return ns["metadata"]["labels"][kManagedLabel].text() == "true"; }

Quota ReadQuota(Value object) {
  const Value spec = object["spec"];
  Quota quota{NamespaceOf(object), NameOf(object), ReadQuotaList(spec["hard"]),
              ReadQuotaList(object["status"]["used"])};
  for (std::string& scope : ReadStrings(spec["scopes"])) {
    quota.scopes.push_back({std::move(scope), "Exists"});
  }
  for (const Value scope : spec["scopeSelector"]["matchExpressions"]) {
    quota.scopes.push_back(
        {scope["scopeName"].str(), scope["operator"].str(), ReadStrings(scope["values"])});
  }
  return quota;
}

LimitRange ReadLimitRange(Value object) {
  LimitRange range{NamespaceOf(object), NameOf(object)};
  for (const Value limit : object["spec"]["limits"]) {
    if (limit["type"].text() == "Pod") {
      range.pod_min = ReadResources(limit["min"]);
      range.pod_max = ReadResources(limit["max"]);
    } else if (limit["type"].text() == "Container") {
      range.container_min = ReadResources(limit["min"]);
      range.container_max = ReadResources(limit["max"]);
      for (const Value ratio : limit["maxLimitRequestRatio"]) {
        range.container_ratio.Set(ratio.key(), ratio.As([](std::string_view text) {
          return ParseQuantity(text, 3, kMaxAmount);
        }));
      }
    }
  }
  return range;
}

Allocation ReadAllocation(Value object) {
  const Value metadata = object["metadata"];
  Allocation allocation{NameOf(object), metadata["uid"].str(),
                        ReadTime(metadata["creationTimestamp"]),
                        ReadAllocationSpec(object["spec"])};
  if (object["status"]["balance"]) allocation.status = ReadAllocationStatus(object["status"]);
  return allocation;
}

JsonObject ToJson(const AllocationStatus& status) {
  const auto number = [](Credits credits) { return Json::Raw(FormatCredits(credits)); };
  JsonArray applied;
  for (const auto& [id, credits] : status.applied) {
    applied.Add(JsonObject{{"id", id}, {"credits", number(credits)}});
  }
  const bool within = status.over_share.empty();
  const JsonObject share{
      {"type", "WithinShare"},
      {"status", within ? "True" : "False"},
      {"reason", within ? "WithinShare" : "OverShare"},
      {"message", status.over_share},
      {"lastTransitionTime",
       FormatTime(std::chrono::floor<std::chrono::seconds>(status.share_changed))}};
  return {{"balance", number(status.balance)},
          {"used", number(status.used)},
          {"reserved", number(status.reserved)},
          {"accrued", number(status.accrued)},
          {"recentUse", status.recent_use},
          {"appliedTopUps", applied},
          {"asOf", FormatTime(status.as_of.value_or(Time()))},
          {"conditions", JsonArray{share}}};
}

}  // namespace orslot
