// What a pod demands of the pods around it: affinity, anti-affinity, spread and host ports.

#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "model/api/labels.h"

namespace orslot {

// Two topology keys that no label can have.
inline constexpr std::string_view kEachNode = "/node";
inline constexpr std::string_view kWholeCluster = "/cluster";

// Some pods, and what it means to be near them: to be on a node with the same value of a label.
struct PodTerm {
  LabelSelector selector;
  std::vector<std::string> namespaces;              // Sorted.
  std::optional<LabelSelector> namespace_selector;  // For more of them.
  std::string topology_key;
  auto operator<=>(const PodTerm&) const = default;

  bool Reaches(const std::string& ns, const LabelDigests& namespace_labels) const;
  // To be compared with SketchOfPod.
  Sketch sketch() const;
  size_t hash() const;
};
using PodTerms = std::vector<PodTerm>;

// One with `DoNotSchedule`.
struct SpreadConstraint {
  PodTerm term;
  int max_skew = 1;
  int min_domains = 1;
  bool honors_affinity = true;
  bool honors_taints = false;
  auto operator<=>(const SpreadConstraint&) const = default;
};

// A host port, and a volume that only one pod may use, are anti-affinities too. The pod that has
// one gets a label for it, under a key that no real label can have.
struct PodRules {
  PodTerms affinity;
  PodTerms anti_affinity;
  std::vector<SpreadConstraint> spread;
  PodTerms host_ports;
  PodTerms sole_volumes;
  // For each affinity and spread, whether it selects the pod itself. It only keeps pods that differ
  // in that out of one class.
  std::vector<bool> selects_itself;
  auto operator<=>(const PodRules&) const = default;

  // Those of all its terms.
  std::vector<Sketch> Sketches() const;
};

Sketch SketchOfPod(const std::string& ns, const LabelDigests& labels);

// The key of the label, with an empty value, that a pod has for a PersistentVolumeClaim.
inline std::string LabelOfVolumeClaim(std::string_view name) {
  return "/claim/" + std::string(name);
}
// For the pods that have such a label. `ns` is empty for all namespaces.
PodTerm TermForLabel(const std::string& key, std::string_view topology_key,
                     const std::string& ns = "");

}  // namespace orslot
