#include "model/api/constraints.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <string_view>

namespace orslot {
namespace {

// How the keys begin of the taints that mark a node as starting, unwell or about to go.
constexpr auto kPassingTaints = std::to_array<std::string_view>({
    "node.kubernetes.io/",
    "node.cloudprovider.kubernetes.io/",
    "node.cluster.x-k8s.io/",
    "readiness.k8s.io/",
    "ToBeDeletedByClusterAutoscaler",
    "DeletionCandidateOfClusterAutoscaler",
    "startup-taint.cluster-autoscaler.kubernetes.io/",
    "status-taint.cluster-autoscaler.kubernetes.io/",
    "ignore-taint.cluster-autoscaler.kubernetes.io/",
    "karpenter.sh/disrupt",
    "karpenter.sh/unregistered",
    "cloud.google.com/impending-node-termination",
    "aws-node-termination-handler/",
});

std::optional<int64_t> ToInteger(const std::string& text) {
  int64_t number = 0;
  const char* const end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data(), end, number);
  return error == std::errc() && stop == end ? std::optional(number) : std::nullopt;
}

// `value` is null where the node lacks the label.
bool Meets(const NodeRequirement& requirement, const std::string* value) {
  const std::set<std::string>& values = requirement.values;
  const bool listed = value != nullptr && values.contains(*value);
  if (requirement.op == "In") return listed;
  if (requirement.op == "NotIn") return !listed;
  if (requirement.op == "Exists") return value != nullptr;
  if (requirement.op == "DoesNotExist") return value == nullptr;
  if (value == nullptr || values.size() != 1) return false;
  const std::optional<int64_t> have = ToInteger(*value);
  const std::optional<int64_t> bound = ToInteger(*values.begin());
  if (!have || !bound) return false;
  return (requirement.op == "Gt" && *have > *bound) || (requirement.op == "Lt" && *have < *bound);
}

}  // namespace

bool Taint::IsPassing() const {
  // Network and storage plugins name theirs alike: node.cilium.io/agent-not-ready.
  return key.ends_with("not-ready") ||
         std::ranges::any_of(kPassingTaints, [&](auto start) { return key.starts_with(start); });
}

std::string Taint::ToString() const {
  return key + (value.empty() ? "" : "=" + value) + ":" + effect;
}

bool Toleration::Tolerates(const Taint& taint) const {
  if (!effect.empty() && effect != taint.effect) return false;
  if (!key.empty() && key != taint.key) return false;
  if (op != "Gt" && op != "Lt") return op == "Exists" || value == taint.value;
  const std::optional<int64_t> bound = ToDecimal(value);
  const std::optional<int64_t> tainted = ToDecimal(taint.value);
  return bound && tainted && (op == "Gt" ? *tainted > *bound : *tainted < *bound);
}

std::optional<int64_t> ToDecimal(const std::string& text) {
  const std::optional<int64_t> number = ToInteger(text);
  return number && std::to_string(*number) == text ? number : std::nullopt;
}

bool HasAll(const Labels& labels, const Labels& selector) {
  return std::ranges::all_of(selector, [&](const auto& wanted) {
    const auto label = labels.find(wanted.first);
    return label != labels.end() && label->second == wanted.second;
  });
}

bool Constraints::Selects(const std::string& node_name, const Labels& labels) const {
  const auto is_met = [&](const NodeRequirement& requirement) {
    if (requirement.on_name) return Meets(requirement, &node_name);
    const auto label = labels.find(requirement.key);
    return Meets(requirement, label == labels.end() ? nullptr : &label->second);
  };
  const auto matches = [&](const std::vector<NodeRequirement>& term) {
    return !term.empty() && std::ranges::all_of(term, is_met);
  };
  return HasAll(labels, selector) && (affinity.empty() || std::ranges::any_of(affinity, matches));
}

bool Constraints::Tolerates(const Taint& taint) const {
  return taint.effect == "PreferNoSchedule" ||
         std::ranges::any_of(tolerations, [&](const Toleration& t) { return t.Tolerates(taint); });
}

size_t Constraints::Bytes() const {
  constexpr size_t kPerEntry = 128;
  size_t bytes = 0;
  for (const auto& [key, value] : selector) bytes += kPerEntry + key.size() + value.size();
  for (const Toleration& each : tolerations)
    bytes += kPerEntry + each.key.size() + each.value.size();
  for (const std::vector<NodeRequirement>& term : affinity) {
    for (const NodeRequirement& requirement : term) {
      bytes += kPerEntry + requirement.key.size();
      for (const std::string& value : requirement.values) bytes += kPerEntry + value.size();
    }
  }
  return bytes;
}

}  // namespace orslot
