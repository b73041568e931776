#include "model/pod/pod_rules.h"

#include <algorithm>
#include <functional>

namespace orslot {
namespace {

Sketch SketchOfNamespace(const std::string& ns) { return SketchOf("/namespace", ns); }

}  // namespace

bool PodTerm::Reaches(const std::string& ns, const LabelDigests& namespace_labels) const {
  return std::ranges::binary_search(namespaces, ns) ||
         (namespace_selector && namespace_selector->Matches(namespace_labels));
}

Sketch PodTerm::sketch() const {
  const bool of_one = namespaces.size() == 1 && !namespace_selector;
  return selector.sketch() | (of_one ? SketchOfNamespace(namespaces[0]) : 0);
}

size_t PodTerm::hash() const {
  std::string names = topology_key;
  for (const std::string& ns : namespaces) names += ' ' + ns;
  return std::hash<std::string>()(names) + 3 * selector.hash() +
         (namespace_selector ? 5 * namespace_selector->hash() : 0);
}

std::vector<Sketch> PodRules::Sketches() const {
  std::vector<Sketch> sketches;
  for (const PodTerms* terms : {&affinity, &anti_affinity, &host_ports, &sole_volumes}) {
    for (const PodTerm& term : *terms) sketches.push_back(term.sketch());
  }
  for (const SpreadConstraint& each : spread) sketches.push_back(each.term.sketch());
  return sketches;
}

Sketch SketchOfPod(const std::string& ns, const LabelDigests& labels) {
  return labels.sketch() | SketchOfNamespace(ns);
}

PodTerm TermForLabel(const std::string& key, std::string_view topology_key, const std::string& ns) {
  PodTerm term{.selector = LabelSelector(Constraints{.selector = {{key, ""}}}),
               .topology_key = std::string(topology_key)};
  if (ns.empty()) {
    term.namespace_selector.emplace();
  } else {
    term.namespaces = {ns};
  }
  return term;
}

}  // namespace orslot
