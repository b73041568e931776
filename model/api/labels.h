// Labels and label selectors in the small form that every bound pod has room for.

#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "model/api/constraints.h"

namespace orslot {

// Stands for a text that is only ever compared. Two may collide, so the API server and
// kube-scheduler have the last word.
using Digest = uint32_t;
Digest DigestOfText(std::string_view text);

// A few bits for each label. A selector can match only labels whose sketch has all the bits of its
// own, so one pass over an array of sketches rules out nearly every pod.
using Sketch = unsigned __int128;
inline constexpr Sketch kEverySketch = ~Sketch{0};
constexpr bool MayMatch(Sketch selector, Sketch labels) { return (selector & ~labels) == 0; }
Sketch SketchOf(std::string_view key, std::string_view value);

class LabelDigests {
 public:
  LabelDigests() = default;
  explicit LabelDigests(const Labels& labels);

  void Reserve(size_t labels) { labels_.reserve(labels); }
  void Add(std::string_view key, std::string_view value);
  std::optional<Digest> ValueOf(Digest key) const;
  // Each label's key and value.
  const std::vector<std::pair<Digest, Digest>>& all() const { return labels_; }
  Sketch sketch() const;
  bool operator==(const LabelDigests&) const = default;

 private:
  std::vector<std::pair<Digest, Digest>> labels_;
};

// A label, or with no value, its key alone.
using Anchor = std::pair<Digest, std::optional<Digest>>;

class LabelSelector {
 public:
  // Of all labels.
  LabelSelector() = default;
  // `selector` is as ReadLabelSelector gives it.
  explicit LabelSelector(const Constraints& selector);

  bool Matches(const LabelDigests& labels) const;
  bool empty() const { return requirements_.empty(); }
  Sketch sketch() const;
  size_t hash() const;
  // For each requirement that some label must meet, the Anchors of which labels need one.
  std::vector<std::vector<Anchor>> Anchors() const;
  auto operator<=>(const LabelSelector&) const = default;

 private:
  struct Requirement {
    Digest key = 0;
    bool any_value = false;
    bool negated = false;
    std::vector<Digest> values;  // Sorted.
    auto operator<=>(const Requirement&) const = default;
  };

  void Add(const NodeRequirement& requirement);

  std::vector<Requirement> requirements_;  // Sorted, so that equal selectors compare equal.
};

}  // namespace orslot
