#include "model/api/labels.h"

#include <algorithm>
#include <functional>

namespace orslot {
namespace {

uint64_t Scramble(uint64_t bits) { return (bits ^ bits >> 31) * 0x9E3779B97F4A7C15; }

Sketch SketchOfDigests(Digest key, Digest value) {
  const uint64_t bits = Scramble(uint64_t{key} << 32 | value);
  return Sketch{1} << (bits >> 57) | Sketch{1} << (bits >> 50 & 127) |
         Sketch{1} << (bits >> 43 & 127);
}

}  // namespace

Digest DigestOfText(std::string_view text) {
  return static_cast<Digest>(std::hash<std::string_view>()(text));
}

Sketch SketchOf(std::string_view key, std::string_view value) {
  return SketchOfDigests(DigestOfText(key), DigestOfText(value));
}

LabelDigests::LabelDigests(const Labels& labels) {
  for (const auto& [key, value] : labels) Add(key, value);
}

void LabelDigests::Add(std::string_view key, std::string_view value) {
  labels_.emplace_back(DigestOfText(key), DigestOfText(value));
}

std::optional<Digest> LabelDigests::ValueOf(Digest key) const {
  const auto label = std::ranges::find(labels_, key, &std::pair<Digest, Digest>::first);
  return label != labels_.end() ? std::optional(label->second) : std::nullopt;
}

Sketch LabelDigests::sketch() const {
  Sketch sketch = 0;
  for (const auto& [key, value] : labels_) sketch |= SketchOfDigests(key, value);
  return sketch;
}

LabelSelector::LabelSelector(const Constraints& selector) {
  for (const auto& [key, value] : selector.selector) Add({key, "In", {value}});
  for (const std::vector<NodeRequirement>& term : selector.affinity) {
    if (term.empty()) Add({"", "In"});  // Nothing meets it.
    for (const NodeRequirement& requirement : term) Add(requirement);
  }
  std::ranges::sort(requirements_);
  requirements_.erase(std::unique(requirements_.begin(), requirements_.end()), requirements_.end());
}

bool LabelSelector::Matches(const LabelDigests& labels) const {
  return std::ranges::all_of(requirements_, [&](const Requirement& it) {
    const std::optional<Digest> value = labels.ValueOf(it.key);
    return (value && (it.any_value || std::ranges::binary_search(it.values, *value))) != it.negated;
  });
}

Sketch LabelSelector::sketch() const {
  Sketch sketch = 0;
  for (const Requirement& it : requirements_) {
    if (!it.negated && it.values.size() == 1) sketch |= SketchOfDigests(it.key, it.values[0]);
  }
  return sketch;
}

size_t LabelSelector::hash() const {
  uint64_t hash = 1;
  for (const Requirement& it : requirements_) {
    hash = Scramble(hash + (uint64_t{it.key} << 2) + (it.any_value ? 2 : 0) + (it.negated ? 1 : 0));
    for (const Digest value : it.values) hash = Scramble(hash + value);
  }
  return hash;
}

std::vector<std::vector<Anchor>> LabelSelector::Anchors() const {
  std::vector<std::vector<Anchor>> all;
  for (const Requirement& it : requirements_) {
    if (it.negated) continue;
    std::vector<Anchor>& anchors = all.emplace_back();
    if (it.any_value) anchors.emplace_back(it.key, std::nullopt);
    for (const Digest value : it.values) anchors.emplace_back(it.key, value);
  }
  return all;
}

void LabelSelector::Add(const NodeRequirement& requirement) {
  const std::string& op = requirement.op;
  Requirement& added = requirements_.emplace_back(
      Requirement{DigestOfText(requirement.key), op == "Exists" || op == "DoesNotExist",
                  op == "NotIn" || op == "DoesNotExist"});
  std::ranges::transform(requirement.values, std::back_inserter(added.values), DigestOfText);
  std::ranges::sort(added.values);
}

}  // namespace orslot
