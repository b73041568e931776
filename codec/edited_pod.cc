#include "codec/edited_pod.h"

#include <algorithm>

#include "codec/annotations.h"
#include "codec/fields.h"
#include "model/text/error.h"
#include "model/text/unskimmed.h"

namespace orslot {
namespace {

std::vector<AppliedShape> ShapesToTry(const Request& request, const AppliedShape& before) {
  std::vector<Mix> mixes = request.listed;
  if (mixes.empty()) {
    if (IsMixOf(request, before.counts)) mixes.push_back(MakeMix(request, before.counts));
    std::ranges::move(SmallestMixes(request), std::back_inserter(mixes));
  }
  std::vector<AppliedShape> forms;
  for (const Mix& mix : mixes) {
    AppliedShape applied{mix.counts, before.withheld};
    std::erase_if(applied.withheld, [&](const auto& name) { return mix.demand.total[name] == 0; });
    for (const std::string& name : applied.withheld) {
      if (const auto found = before.classes->find(name); found != before.classes->end()) {
        applied.classes.Edit().insert(*found);
      }
    }
    forms.push_back(std::move(applied));
  }
  return forms;
}

bool HasEnv(Value env, const Delivery& wanted) {
  const auto entry = [&](std::string_view name) { return FindEntry(env, "name", name); };
  const Value devices = entry(kDevicesVariable);
  const bool from_cards = bool(devices["valueFrom"]);
  if (from_cards != (wanted.devices == Delivery::Devices::kFromCards)) return false;
  if (wanted.devices == Delivery::Devices::kFromPlugin && devices["value"].text() == "void") {
    return false;
  }
  return std::ranges::all_of(wanted.env, [&](const auto& variable) {
    return entry(variable.first)["value"].text() == variable.second;
  });
}

}  // namespace

bool WasEdited(const State& state, const PodRequirements& requirements) {
  const AppliedShape& applied = state.record.applied;
  if (!IsMixOf(*requirements.request, applied.counts)) return true;
  if (!state.request.empty()) return state.request != DigestOf(requirements);
  // Without a digest, only a device that the container lacks gives an edit away.
  const Delivery delivery = Deliver(requirements, applied);
  return std::ranges::any_of(delivery.resources.requests, [&](const Resources::Entry& entry) {
    return IsExtended(entry.name) &&
           requirements.sizing.container.requests[entry.name] < entry.amount;
  });
}

void FollowEdit(Value container, bool gated, State& state, PodRequirements& requirements) {
  const ContainerResources has = requirements.sizing.container;
  auto& [requests, limits] = requirements.sizing.container;
  for (const std::string& name : state.original.added_resources) {
    requests.Erase(name);
    limits.Erase(name);
  }
  for (const auto& [name, amount] : state.original.container.requests) requests.Set(name, amount);
  for (const auto& [name, amount] : state.original.container.limits) limits.Set(name, amount);
  if (gated && !state.original.image.empty()) requirements.image = state.original.image;

  const Unskimmed env(container["env"]);
  // Once the gate has gone, its claim asks for the old shape's devices for good.
  const bool has_claimed = !gated && !state.record.applied.classes->empty();
  std::optional<AppliedShape> nearest;
  for (AppliedShape& applied : ShapesToTry(*requirements.request, state.record.applied)) {
    const Delivery wanted = Deliver(requirements, applied);
    if (has_claimed || !HasEnv(env.value(), wanted)) continue;
    const bool same_image = wanted.image.empty() || wanted.image == container["image"].text();
    if (wanted.resources == has && (gated || same_image)) {
      nearest = std::move(applied);
      break;
    }
    if (!nearest && gated &&
        CanChangeInPlace(requirements, {has, wanted.env, wanted.devices}, wanted)) {
      nearest = std::move(applied);
    }
  }
  if (!nearest) {
    throw InputError(
        "its request was edited, and each shape of it would take a new pod: undo the edit, or "
        "make the pod again");
  }
  state.record.applied = std::move(*nearest);
  state.record.lineage.tried = 0;
  state.record.edited = true;
}

}  // namespace orslot
