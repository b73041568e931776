#include "codec/target_container.h"

#include <algorithm>
#include <array>
#include <optional>

#include "codec/annotations.h"
#include "codec/fields.h"
#include "codec/stored.h"
#include "model/text/error.h"

namespace orslot {
namespace {

constexpr std::string_view kDefaultContainer = "kubectl.kubernetes.io/default-container";
constexpr auto kProxies = std::to_array<std::string_view>(
    {"istio-proxy", "linkerd-proxy", "consul-dataplane", "kuma-sidecar", "envoy"});

// The one that has the shape already, whatever has been added or edited since. A state that names
// none stands for the first.
std::optional<std::string> Shaped(Value annotations) {
  if (!annotations[annotation::kState]) return std::nullopt;
  try {
    return DecodeState(annotations[annotation::kState].text()).container;
  } catch (const InputError&) {
    return std::nullopt;
  }
}

}  // namespace

TargetContainer FindTargetContainer(Value pod) {
  const Value containers = pod["spec"]["containers"];
  if (!containers.is_list() || containers.size() == 0) pod.Fail("the pod has no containers");
  std::vector<std::string_view> names;
  for (const Value container : containers) names.push_back(container["name"].text());
  const auto index_of = [&](std::string_view name) -> size_t {
    return std::ranges::find(names, name) - names.begin();
  };

  const Value annotations = AnnotationsOf(pod);
  if (const Value wanted = annotations[annotation::kContainer]) {
    if (index_of(wanted.text()) < names.size()) return {index_of(wanted.text())};
    wanted.Fail("no container is named " + Quote(wanted.text()) + Suggest(wanted.text(), names));
  }
  if (names.size() == 1) return {};
  if (const std::optional<std::string> shaped = Shaped(annotations)) {
    if (shaped->empty()) return {};
    if (index_of(*shaped) < names.size()) return {index_of(*shaped)};
  }
  const size_t usual = index_of(annotations[kDefaultContainer].text());
  if (usual < names.size()) return {usual};

  const auto is_users = [](std::string_view name) {
    return std::ranges::count(kProxies, name) == 0;
  };
  const auto first = std::ranges::find_if(names, is_users);
  return {first != names.end() ? index_of(*first) : 0, std::ranges::count_if(names, is_users) != 1};
}

}  // namespace orslot
