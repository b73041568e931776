#include "codec/shape_profile.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <span>
#include <vector>

#include "codec/annotations.h"
#include "codec/fields.h"
#include "codec/pod_reader.h"
#include "codec/pod_spec.h"
#include "codec/target_container.h"
#include "model/text/error.h"
#include "model/text/unskimmed.h"
#include "policies/names.h"

namespace orslot {
namespace {

// Unlike a budget's, one that is absent selects all.
Constraints ReadSelector(Value selector) {
  return selector ? ReadLabelSelector(selector) : Constraints();
}

ShapeProfile::Match ReadMatch(Value match) {
  match.ExpectFields({"namespaceSelector", "podSelector", "requests"});
  return {ReadSelector(match["namespaceSelector"]), ReadSelector(match["podSelector"]),
          ReadResources(match["requests"])};
}

bool Matches(const ShapeProfile& profile, Value pod) {
  if (!profile.match || HasShapes(pod) ||
      !profile.match->pods.Selects("", ReadLabels(pod["metadata"]["labels"]))) {
    return false;
  }
  const Sizing sizing = ReadSizing(pod["spec"], {}, FindTargetContainer(pod).index);
  return std::ranges::all_of(profile.match->requests, [&](const Resources::Entry& wanted) {
    return sizing.container.requests[wanted.name] == wanted.amount;
  });
}

// A watch skims over any `env`, which a shape may have too.
Json InFull(Value skimmed) {
  const Unskimmed unskimmed(skimmed);
  const Value value = unskimmed.value();
  if (value.is_list()) {
    JsonArray items;
    for (const Value item : value) items.Add(InFull(item));
    return items;
  }
  if (!value.is_map()) return value;
  JsonObject members;
  for (const Value member : value) members.Add(member.key(), InFull(member));
  return members;
}

Json Replacing(Value mapping, std::string_view key, const Json& value) {
  JsonObject changed{{key, value}};
  for (const Value member : mapping) {
    if (member.key() != key) changed.Add(member.key(), member);
  }
  return changed;
}

// Makes the mappings on the way that are missing.
Json WithValueAt(Value root, std::span<const std::string_view> path, Json value) {
  for (; !path.empty(); path = path.first(path.size() - 1)) {
    Value parent = root;
    for (size_t i = 0; i + 1 < path.size(); ++i) parent = parent[path[i]];
    value = Replacing(parent, path.back(), value);
  }
  return value;
}

}  // namespace

std::string RequestOfProfile(Value object) {
  const Value request = object["spec"]["request"];
  return request.is_list() || request.is_map() ? InFull(request).text() : request.str();
}

ShapeProfile ReadShapeProfile(Value object, const std::string& gpu_resource) {
  ShapeProfile profile{ReadName(object), RequestOfProfile(object)};
  try {
    const Request request =
        WithContext("spec.request", [&] { return ParseRequest(profile.request, {gpu_resource}); });
    WithContext("spec.request: select", [&] { CheckSelectionName(request.select); });
    if (const Value match = object["spec"]["match"]) {
      if (request.chooses_size || request.nodes > 1) {
        match.Fail("a request for several workers is only for pods that name its profile");
      }
      profile.match = ReadMatch(match);
    }
  } catch (const InputError& error) {
    profile.problem = error.what();
  }
  return profile;
}

void ShapeProfiles::Set(ShapeProfile profile) {
  ShapeProfile& kept = by_name_[profile.name];
  kept = std::move(profile);
}

bool ShapeProfiles::Concern(Value pod) const {
  return AnnotationsOf(pod)[annotation::kProfile] ||
         std::ranges::any_of(by_name_, [&](const auto& it) { return Matches(it.second, pod); });
}

const ShapeProfile* ShapeProfiles::For(Value pod,
                                       const std::function<Labels()>& namespace_labels) const {
  if (const Value name = AnnotationsOf(pod)[annotation::kProfile]) {
    if (!HasShapes(pod)) return &Named(name.str());
    if (AnnotationsOf(pod)[annotation::kState]) return nullptr;  // A copy keeps what it got.
    throw InputError("it has both orslot.io/profile and orslot.io/or_slot: keep one");
  }
  std::optional<Labels> labels;
  for (const auto& [name, profile] : by_name_) {
    if (!profile.match || !Matches(profile, pod)) continue;
    if (!labels) labels = namespace_labels();
    if (!HasAll(*labels, {{std::string(kManagedLabel), "true"}})) break;
    if (profile.match->namespaces.Selects("", *labels)) return &profile;
  }
  return nullptr;
}

const ShapeProfile& ShapeProfiles::Named(const std::string& name) const {
  const auto found = by_name_.find(name);
  if (found == by_name_.end()) {
    std::vector<std::string_view> known;
    for (const auto& entry : by_name_) known.push_back(entry.first);
    throw InputError("orslot.io/profile: unknown ShapeProfile " + Quote(name) +
                     (known.empty() ? "; the cluster has none" : Suggest(name, known)));
  }
  if (const std::string& problem = found->second.problem; !problem.empty()) {
    throw InputError(fmt::format("the ShapeProfile {} cannot be used: {}", Quote(name), problem));
  }
  return found->second;
}

Document WithProfile(Value object, const ShapeProfile& profile) {
  JsonObject annotations{{annotation::kOrSlot, profile.request},
                         {annotation::kProfile, profile.name}};
  for (const Value entry : AnnotationsOf(TemplateOf(object))) {
    if (entry.key() != annotation::kProfile) annotations.Add(entry.key(), entry);
  }
  constexpr auto kInCronJob = std::to_array<std::string_view>(
      {"spec", "jobTemplate", "spec", "template", "metadata", "annotations"});
  const Value spec = object["spec"];
  const auto path = std::span(kInCronJob)
                        .subspan(spec["jobTemplate"] ? 0
                                 : spec["template"]  ? 2
                                                     : 4);
  return Document::ParseJson(WithValueAt(object, path, annotations).text());
}

}  // namespace orslot
