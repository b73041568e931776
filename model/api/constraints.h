// Which nodes a pod may use, by Kubernetes' rules for selectors, node affinity and taints.

#pragma once

#include <compare>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

namespace orslot {

using Labels = std::map<std::string, std::string, std::less<>>;

struct Taint {
  std::string key;
  std::string value;
  std::string effect;
  auto operator<=>(const Taint&) const = default;

  // Whether whoever puts it on a node also takes it off again, or the node away.
  bool IsPassing() const;
  // As kubectl writes it: "key=value:NoSchedule".
  std::string ToString() const;
};

struct Toleration {
  std::string key;
  std::string op;  // "Exists", "Equal", "Gt", "Lt", or empty for Equal.
  std::string value;
  std::string effect;
  std::optional<int64_t> seconds;
  auto operator<=>(const Toleration&) const = default;

  // What the admission plugin ExtendedResourceToleration gives a pod that requests `resource`.
  static Toleration OfResource(const std::string& resource) {
    return {resource, "Exists", "", "NoSchedule"};
  }

  bool Tolerates(const Taint& taint) const;
};

// One entry of matchExpressions or matchFields.
struct NodeRequirement {
  std::string key;
  std::string op;
  std::set<std::string> values;
  bool on_name = false;  // From matchFields, whose only key is the node's name.
  auto operator<=>(const NodeRequirement&) const = default;

  static NodeRequirement IsNamed(const std::string& node) {
    return {"metadata.name", "In", {node}, true};
  }
};

struct Constraints {
  Labels selector;
  std::vector<std::vector<NodeRequirement>> affinity;  // Any one term, in all of its parts.
  std::vector<Toleration> tolerations;
  bool restarts_all_containers = false;  // By a rule, which a node must have declared.
  auto operator<=>(const Constraints&) const = default;

  bool Selects(const std::string& node_name, const Labels& labels) const;
  bool Tolerates(const Taint& taint) const;
  // About how much memory it takes.
  size_t Bytes() const;
};

// Only as Kubernetes writes one in a taint or a toleration: with no plus and no leading zero.
std::optional<int64_t> ToDecimal(const std::string& text);

bool HasAll(const Labels& labels, const Labels& selector);

}  // namespace orslot
