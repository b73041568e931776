#include "codec/fields.h"

#include "model/graph/device_type.h"
#include "model/request/request_fields.h"

namespace orslot {

std::string ReadName(Value object) { return object.Require("metadata").Require("name").AsString(); }

std::string ReadNamespace(Value object) {
  const Value ns = object["metadata"]["namespace"];
  return ns.text().empty() ? "default" : ns.str();
}

Resources ReadResources(Value list) {
  Resources resources;
  if (list && !list.is_map()) list.Fail("expected a mapping");
  for (const Value entry : list) {
    resources.Set(entry.key(),
                  entry.As([&](std::string_view text) { return ParseAmount(entry.key(), text); }));
  }
  return resources;
}

Labels ReadLabels(Value labels) {
  Labels read;
  if (labels && !labels.is_map()) labels.Fail("expected a mapping");
  for (const Value label : labels) read.emplace(label.key(), label.text());
  return read;
}

std::set<std::string> ReadStringSet(Value list) {
  const std::vector<std::string> strings = ReadStrings(list);
  return {strings.begin(), strings.end()};
}

Constraints ReadLabelSelector(Value selector) {
  Constraints constraints{ReadLabels(selector["matchLabels"])};
  if (!selector || selector["matchExpressions"].size() > 0) constraints.affinity.resize(1);
  for (const Value entry : selector["matchExpressions"]) {
    constraints.affinity[0].push_back(
        {entry["key"].str(), entry["operator"].str(), ReadStringSet(entry["values"])});
  }
  return constraints;
}

std::vector<std::vector<NodeRequirement>> ReadNodeSelector(Value selector) {
  std::vector<std::vector<NodeRequirement>> terms;
  for (const Value term : selector["nodeSelectorTerms"]) {
    std::vector<NodeRequirement>& requirements = terms.emplace_back();
    for (const bool on_name : {false, true}) {
      for (const Value entry : term[on_name ? "matchFields" : "matchExpressions"]) {
        requirements.push_back(
            {entry["key"].str(), entry["operator"].str(), ReadStringSet(entry["values"]), on_name});
      }
    }
  }
  return terms;
}

Labels ReadRuleSelector(Value rule) {
  Labels selector = ReadLabels(rule["nodeSelector"]);
  for (auto& [name, value] : ReadDeviceAttributes(rule["device"])) {
    selector[std::string(kAttributeLabel) + name] = std::move(value);
  }
  return selector;
}

std::vector<std::string> ReadStrings(Value list) {
  std::vector<std::string> strings;
  if (!list) return strings;
  for (const Value item : list.ExpectList()) strings.push_back(item.AsString());
  return strings;
}

std::optional<Time> ReadTime(Value time) {
  return time ? std::optional(time.As(ParseTime)) : std::nullopt;
}

std::optional<Duration> ReadDuration(Value duration) {
  return duration ? std::optional(duration.As(ParseDuration)) : std::nullopt;
}

JsonObject ToJson(const Resources& resources) {
  JsonObject object;
  for (const auto& [name, amount] : resources) object.Add(name, FormatAmount(name, amount));
  return object;
}

Value FindEntry(Value list, std::string_view field, std::string_view wanted) {
  for (const Value entry : list) {
    if (entry[field].text() == wanted) return entry;
  }
  return {};
}

}  // namespace orslot
