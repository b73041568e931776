#include "codec/pod_patches.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "codec/annotations.h"
#include "codec/fields.h"
#include "codec/pod_spec.h"
#include "codec/stored.h"
#include "codec/target_container.h"
#include "model/api/names.h"
#include "model/text/text.h"

namespace orslot {
namespace {

constexpr std::string_view kDeletionCost = "controller.kubernetes.io/pod-deletion-cost";
using Place = JsonPatch::Place;

constexpr std::string_view kShapeVariable = "ORSLOT_SHAPE";
constexpr std::string_view kWorkersVariable = "ORSLOT_WORKERS";

Json ToJson(const Toleration& toleration) {
  JsonObject object;
  if (!toleration.key.empty()) object.Add("key", toleration.key);
  if (!toleration.op.empty()) object.Add("operator", toleration.op);
  if (!toleration.value.empty()) object.Add("value", toleration.value);
  if (!toleration.effect.empty()) object.Add("effect", toleration.effect);
  if (toleration.seconds) object.Add("tolerationSeconds", *toleration.seconds);
  return object;
}

Json ToJson(const std::vector<NodeRequirement>& term) {
  JsonObject object;
  for (const bool on_name : {false, true}) {
    JsonArray entries;
    for (const NodeRequirement& requirement : term) {
      if (requirement.on_name != on_name) continue;
      JsonObject entry{{"key", requirement.key}, {"operator", requirement.op}};
      if (!requirement.values.empty()) entry.Add("values", JsonArray::Of(requirement.values));
      entries.Add(entry);
    }
    if (!entries.empty()) object.Add(on_name ? "matchFields" : "matchExpressions", entries);
  }
  return object;
}

std::string FieldPath(std::string_view key) {
  return "metadata.annotations['" + std::string(key) + "']";
}

// Env is fixed at creation, so what is only known at bind comes through the downward API.
Json FromAnnotation(std::string_view name, std::string_view key) {
  return JsonObject{
      {"name", name},
      {"valueFrom", JsonObject{{"fieldRef", JsonObject{{"fieldPath", FieldPath(key)}}}}}};
}

template <typename Predicate>
void RemoveItems(JsonPatch& patch, const Place& list, Predicate unwanted) {
  for (const Place& item : list.ItemsBackwards()) {
    if (unwanted(item.value)) patch.Remove(item);
  }
}

// Writes one form into one pod.
class Shaper {
 public:
  Shaper(Value pod, const Pod& read, const AppliedShape& applied)
      : patch_(pod),
        read_(read),
        requirements_(*read.requirements),
        mix_(applied.MixIn(*requirements_.request)),
        delivery_(Deliver(requirements_, mix_, applied)),
        spec_(patch_.root()["spec"]),
        annotations_(patch_.root()["metadata"]["annotations"]),
        container_(spec_["containers"].at(FindTargetContainer(pod).index)) {}

  JsonPatch& patch() { return patch_; }
  const Place& spec() const { return spec_; }
  const Place& annotations() const { return annotations_; }

  void WriteResources() {
    WriteAmounts("requests", delivery_.resources.requests);
    WriteAmounts("limits", delivery_.resources.limits);
  }

  // After WriteResources, for a new pod. The API server fills in the rest once more.
  void UndoDefaults(std::vector<std::string> defaulted) {
    for (const Value entry : container_.value["resources"]["requests"]) {
      const std::string_view name = entry.key();
      if (IsExtended(name) && !Names(*requirements_.request, name)) defaulted.emplace_back(name);
    }
    for (const std::string& name : defaulted) {
      if (delivery_.resources.requests.Has(name)) continue;
      patch_.Ensure(container_["resources"]);
      for (const char* field : {"requests", "limits"}) {
        patch_.Ensure(container_["resources"][field]);
        patch_.Put(container_["resources"][field][name], "0");
      }
    }
    const Place pod_level = spec_["resources"]["requests"];
    for (const Value entry : pod_level.value) {
      if (Names(*requirements_.request, entry.key())) patch_.Remove(pod_level[entry.key()]);
    }
    const Place limits = spec_["resources"]["limits"];  // A copy has its forerunner's defaults.
    for (const Value entry : limits.value) {
      if (!requirements_.sizing.pod_level.limits.Has(entry.key()))
        patch_.Remove(limits[entry.key()]);
    }
  }

  void WriteImage() {
    if (!delivery_.image.empty()) patch_.Set(container_, "image", delivery_.image);
  }

  // An autoscaler would take one member from its group, or a node whose shared cards it cannot see.
  void WriteNotToBeMoved(const AppliedShape& applied) {
    const GroupSpec& group = read_.pending->group;
    const bool has_peers =
        !group.key.empty() && (group.sizing != GroupSpec::Sizing::kGiven || group.workers > 1);
    if (!has_peers && applied.withheld.size() == applied.classes->size()) return;
    for (const auto& [key, value] : {std::pair("karpenter.sh/do-not-disrupt", "true"),
                                     {"cluster-autoscaler.kubernetes.io/safe-to-evict", "false"}}) {
      if (!annotations_.value[key]) patch_.Set(annotations_, key, value);
    }
  }

  // For a new pod. Neither list can change later.
  void WriteClaim(const AdmissionRecord& record) {
    const auto is_ours = [](Value entry) { return entry["name"].text() == kClaimSlot; };
    RemoveItems(patch_, spec_["resourceClaims"], is_ours);
    RemoveItems(patch_, container_["resources"]["claims"], is_ours);
    if (!record.adds_claim) return;
    patch_.Append(spec_["resourceClaims"],
                  JsonObject{{"name", kClaimSlot},
                             {"resourceClaimName", "orslot-" + StableDigest(record.id)}});
    patch_.Ensure(container_["resources"]);
    patch_.Append(container_["resources"]["claims"], JsonObject{{"name", kClaimSlot}});
  }

  void WriteRuntimeClass(const std::string& name) {
    if (delivery_.devices != Delivery::Devices::kFromCards || name.empty()) return;
    if (!spec_.value["runtimeClassName"]) patch_.Set(spec_, "runtimeClassName", name);
  }

  // With `hide_cards`, no container sees a shared card that it was not given, as most GPU images
  // would.
  void WriteEnv(bool hide_cards) {
    std::map<std::string_view, Json> wanted;
    for (const auto& [name, value] : delivery_.env) {
      wanted[name] = JsonObject{{"name", name}, {"value", value}};
    }
    if (read_.pending->annotated) {
      wanted[kShapeVariable] = FromAnnotation(kShapeVariable, annotation::kShape);
    }
    const JsonObject no_cards{{"name", kDevicesVariable}, {"value", "void"}};
    if (delivery_.devices == Delivery::Devices::kNone) {
      wanted[kDevicesVariable] = no_cards;
    } else if (delivery_.devices == Delivery::Devices::kFromCards) {
      wanted[kDevicesVariable] = FromAnnotation(kDevicesVariable, annotation::kGpus);
    }

    std::map<std::string_view, Json> for_all;
    if (requirements_.request->chooses_size) {
      for_all[kWorkersVariable] = FromAnnotation(kWorkersVariable, annotation::kWorkerCount);
    }
    if ((hide_cards || delivery_.devices == Delivery::Devices::kFromCards) && !RequestsGpus()) {
      for_all[kDevicesVariable] = no_cards;
      if (delivery_.devices == Delivery::Devices::kUntouched) wanted[kDevicesVariable] = no_cards;
    }
    wanted.insert(for_all.begin(), for_all.end());
    WriteVariables(container_, wanted);
    if (for_all.empty()) return;
    for (const Place& list : {spec_["initContainers"], spec_["containers"]}) {
      for (const Place& other : list.ItemsBackwards()) {
        if (other.path != container_.path) WriteVariables(other, for_all);
      }
    }
  }

  // With `pin`, adds the shape's selector and tolerations, which cannot be taken back later. Those
  // that a new pod has from another shape, or for resources that it loses, go either way.
  void WriteConstraints(bool pin) {
    const Settings& shape = *requirements_.request->shapes[mix_.first_shape].settings;
    Labels selector = requirements_.constraints.selector;
    std::vector<Toleration> tolerations = requirements_.constraints.tolerations;
    for (const auto& [key, value] : pin ? shape.node_selector : Labels()) {
      if (selector.emplace(key, value).second) original_.added_selectors.push_back(key);
    }
    for (size_t i = 0; pin && i < shape.tolerations.size(); ++i) {
      if (std::ranges::count(tolerations, shape.tolerations[i]) > 0) continue;
      tolerations.push_back(shape.tolerations[i]);
      original_.added_tolerations.push_back(i);
    }
    Resources held = requirements_.sizing.OfContainers(delivery_.resources.requests);
    held.RaiseTo(mix_.demand.total);
    for (const std::string& name : ToleratedWith(requirements_, held)) {
      if (std::ranges::count(tolerations, Toleration::OfResource(name)) > 0) continue;
      tolerations.push_back(Toleration::OfResource(name));
      original_.tolerated_resources.push_back(name);
    }

    for (const Value entry : spec_.value["nodeSelector"]) {
      if (!selector.contains(entry.key())) patch_.Remove(spec_["nodeSelector"][entry.key()]);
    }
    for (const auto& [key, value] : selector) patch_.Set(spec_["nodeSelector"], key, value);
    const std::vector<Toleration> present = ReadConstraints(spec_.value).tolerations;
    const bool exists = !read_.ref.uid.empty();  // Then it may lose none.
    for (size_t i = present.size(); !exists && i-- > 0;) {
      if (std::ranges::count(tolerations, present[i]) > 0) continue;
      patch_.Remove(spec_["tolerations"].at(i));
    }
    for (const Toleration& toleration : tolerations) {
      if (std::ranges::count(present, toleration) > 0) continue;
      patch_.Append(spec_["tolerations"], ToJson(toleration));
    }
  }

  // For a new pod: narrows its own affinity to `node`, if there is one. A copy loses its
  // forerunner's.
  void WritePin(const std::string& node) {
    const bool was_pinned =
        annotations_.value[annotation::kState] &&
        ReadConstraints(spec_.value).affinity != requirements_.constraints.affinity;
    if (node.empty() && !was_pinned) return;
    std::vector<std::vector<NodeRequirement>> terms = requirements_.constraints.affinity;
    for (std::vector<NodeRequirement>& term : terms) {
      if (!node.empty() && !term.empty()) term.push_back(NodeRequirement::IsNamed(node));
    }
    if (!node.empty() && terms.empty()) terms.push_back({NodeRequirement::IsNamed(node)});

    const Place affinity = spec_["affinity"];
    const Place required =
        affinity["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"];
    if (terms.empty()) return patch_.Remove(required);
    JsonArray written;
    for (const std::vector<NodeRequirement>& term : terms) written.Add(ToJson(term));
    patch_.Ensure(affinity);
    patch_.Ensure(affinity["nodeAffinity"]);
    patch_.Put(required, JsonObject{{"nodeSelectorTerms", written}});
  }

  // For a pod whose shape is final. A ReplicaSet that shrinks deletes those in later shapes first.
  void WriteRank() {
    if (!read_.pending->annotated) return;
    const Place labels = patch_.root()["metadata"]["labels"];
    if (IsLabelValue(mix_.label)) patch_.Set(labels, kShapeLabel, mix_.label);
    if (mix_.first_shape > 0 && !annotations_.value[kDeletionCost]) {
      patch_.Set(annotations_, kDeletionCost, fmt::format("-{}", mix_.first_shape));
    }
  }

  // After WriteConstraints.
  void WriteState(const AdmissionRecord& record, bool ticket) {
    const auto keep_named = [&](const Resources& own, Resources& kept) {
      for (const auto& [name, amount] : own) {
        if (Names(*requirements_.request, name)) kept.Set(name, amount);
      }
    };
    keep_named(requirements_.sizing.container.requests, original_.container.requests);
    keep_named(requirements_.sizing.container.limits, original_.container.limits);
    for (const auto& [name, amount] : delivery_.resources.requests) {
      if (IsExtended(name) && Names(*requirements_.request, name))
        original_.added_resources.push_back(name);
    }
    for (const std::string_view name : {kCpu, kMemory}) {
      if (spec_.value["resources"].size() > 0 && Names(*requirements_.request, name) &&
          !requirements_.sizing.pod_level.limits.Has(name))
        original_.unlimited.emplace_back(name);
    }
    original_.image = requirements_.image;
    patch_.Set(
        annotations_, annotation::kState,
        EncodeState(
            {record, original_, DigestOf(requirements_), container_.value["name"].str(),
             requirements_.request->chooses_size ? StableDigest(read_.pending->owner.uid) : ""}));
    if (ticket) patch_.Set(annotations_, annotation::kTicket, record.id);
  }

 private:
  // Then it cannot run on a node that shares its cards.
  bool RequestsGpus() const {
    return std::ranges::any_of(requirements_.sizing.OfContainers(delivery_.resources.requests),
                               [&](const Resources::Entry& entry) {
                                 return entry.amount > 0 &&
                                        IsGpu(entry.name, requirements_.gpu_resource);
                               });
  }

  // An entry keeps its position, since later ones may refer to it.
  void WriteVariables(const Place& container, const std::map<std::string_view, Json>& wanted) {
    const Place env = container["env"];
    const bool has_shape = container.path == container_.path;
    std::set<std::string_view> present;
    for (const Place& item : env.ItemsBackwards()) {
      const Value entry = item.value;
      const auto replacement = wanted.find(entry["name"].text());
      if (replacement == wanted.end() && !(has_shape && IsLeftOver(entry))) continue;
      patch_.Remove(item);
      if (replacement == wanted.end()) continue;
      patch_.Put(item, replacement->second);
      present.insert(replacement->first);
    }
    for (const auto& [name, entry] : wanted) {
      if (!present.contains(name)) patch_.Append(env, entry);
    }
  }

  void WriteAmounts(std::string_view field, const Resources& wanted) {
    const Place list = container_["resources"][field];
    const Resources present = ReadResources(list.value);
    for (const auto& [name, amount] : present) {
      const bool says_none = amount == 0 && IsExtended(name);
      if (!wanted.Has(name) && !says_none && Names(*requirements_.request, name)) {
        patch_.Remove(list[name]);
      }
    }
    for (const auto& [name, amount] : wanted) {
      if (present.Has(name) && present[name] == amount) continue;
      patch_.Ensure(container_["resources"]);
      patch_.Set(list, name, FormatAmount(name, amount));
    }
  }

  // Whether a copied pod brought this variable from its earlier shape.
  bool IsLeftOver(Value entry) const {
    const std::string_view name = entry["name"].text();
    if (name == kDevicesVariable && delivery_.devices == Delivery::Devices::kFromPlugin) {
      return entry["value"].text() == "void" ||
             entry["valueFrom"]["fieldRef"]["fieldPath"].text() == FieldPath(annotation::kGpus);
    }
    if (!read_.pending->record) return false;
    const Mix earlier = MakeMix(*requirements_.request, read_.pending->record->applied.counts);
    return HasAll(requirements_.request->shapes[earlier.first_shape].settings->env,
                  {{std::string(name), entry["value"].str()}});
  }

  JsonPatch patch_;
  const Pod& read_;
  const PodRequirements& requirements_;
  const Mix mix_;
  const Delivery delivery_;
  const Place spec_;
  const Place annotations_;
  const Place container_;
  Original original_;
};

bool IsOurGate(Value gate) { return gate["name"].text() == kGate; }

}  // namespace

JsonPatch AdmissionPatch(Value pod, const Pod& read, const AdmissionRecord& record,
                         std::string_view scheduler_name, bool gated, bool ticket) {
  Shaper shaper(pod, read, record.applied);
  JsonPatch& patch = shaper.patch();
  for (const std::string_view key : annotation::kOwn) {
    const bool rewritten = key == annotation::kState || (ticket && key == annotation::kTicket);
    if (!rewritten) patch.Remove(shaper.annotations()[key]);
  }
  patch.Set(shaper.spec(), "schedulerName", scheduler_name);
  shaper.WriteResources();
  shaper.UndoDefaults(record.defaulted);
  shaper.WriteImage();
  shaper.WriteClaim(record);
  shaper.WriteRuntimeClass(record.runtime_class);
  shaper.WriteEnv(record.hides_cards);
  shaper.WriteConstraints(!gated);
  shaper.WritePin(record.pinned);
  if (!gated) shaper.WriteRank();
  shaper.WriteState(record, ticket);
  shaper.WriteNotToBeMoved(record.applied);
  const Place gates = shaper.spec()["schedulingGates"];
  if (!gated) RemoveItems(patch, gates, IsOurGate);
  if (gated && !read.pending->gated) patch.Append(gates, JsonObject{{"name", kGate}});
  return patch;
}

JsonPatch StripPatch(Value pod) {
  JsonPatch patch(pod);
  for (const std::string_view key : annotation::kOwn) {
    patch.Remove(patch.root()["metadata"]["annotations"][key]);
  }
  RemoveItems(patch, patch.root()["spec"]["schedulingGates"], IsOurGate);
  return patch;
}

JsonPatch ResizePatch(Value pod, const Pod& read, const AppliedShape& applied) {
  Shaper shaper(pod, read, applied);
  shaper.patch().Require(shaper.patch().root()["metadata"]["uid"]);
  shaper.WriteResources();
  return shaper.patch();
}

JsonPatch UngatePatch(Value pod, const Pod& read, const AppliedShape& applied, bool ticket) {
  Shaper shaper(pod, read, applied);
  JsonPatch& patch = shaper.patch();
  const Place gates = shaper.spec()["schedulingGates"];
  patch.Require(patch.root()["metadata"]["uid"]);
  patch.Require(gates);
  shaper.WriteImage();
  shaper.WriteConstraints(true);
  shaper.WriteRank();
  AdmissionRecord record = read.pending->record.value_or(AdmissionRecord());
  record.applied = applied;
  shaper.WriteState(record, ticket);
  shaper.WriteNotToBeMoved(record.applied);
  RemoveItems(patch, gates, IsOurGate);
  return patch;
}

}  // namespace orslot
