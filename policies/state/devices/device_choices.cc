#include "policies/state/devices/device_choices.h"

#include <algorithm>
#include <tuple>

#include "model/match/arrange.h"

namespace orslot {
namespace {

constexpr std::string_view kNoSuchType = "#none";

// Rounded up, so that shares never add up to more than the card.
Amount PartFor(Amount memory, const DeviceTraits& card) {
  return static_cast<Amount>((__int128{memory} * kUnit + card.memory() - 1) / card.memory());
}

// As far as the type tells, which is not for rules that select nodes.
Rate PriceOf(const DeviceType& type, Amount amount, const Prices& prices) {
  return prices.RateOf({{type.resource, amount}}, AttributeLabels(type.traits));
}

// What tells the type from the others on a node, and what else the shape has asked for.
DeviceTraits SelectorFor(const DeviceTraits& type, const Labels& asked) {
  DeviceTraits like{type.driver};
  for (const auto& [name, attribute] : type.attributes) {
    if (attribute.value && IsDescriptive(name)) like.attributes[name] = attribute;
  }
  for (const auto& [name, value] : asked) {
    const auto found = type.attributes.find(Unqualified(name, type.driver));
    if (found != type.attributes.end()) like.attributes[found->first] = {value, found->second.kind};
  }
  if (type.memory() > 0) like.capacity.Set(kMemory, type.memory());
  return like;
}

// A capacity that a request leaves out could be consumed whole. A part is rounded down to what the
// device's policy allows, so that two halves fit, and the `memory` that is asked for is rounded up.
Resources ShareOf(const DeviceTraits& type, Amount part, Amount memory) {
  Resources share;
  for (const auto& [name, whole] : type.capacity) {
    const auto known = type.policies.find(name);
    const RequestPolicy policy = known != type.policies.end() ? known->second : RequestPolicy();
    const Amount least =
        policy.AtLeast(name == kMemory && part < kUnit ? std::max<Amount>(memory, 1) : 1);
    const bool is_asked = name == kMemory && memory > 0 && part < kUnit;
    const auto of_part = static_cast<Amount>(__int128{whole} * part / kUnit);
    share.Set(name, is_asked ? least : std::max(policy.AtMost(of_part), least));
  }
  return share;
}

// What such a share takes of the card, which its policy can make more than was asked for.
Amount PartTaken(const DeviceTraits& card, Amount part, Amount memory) {
  return std::max(part, card.PartOf(ShareOf(card, part, memory)));
}

}  // namespace

std::vector<DeviceChoice> ChoicesFor(const Request& request, const Mix& mix, const Graph& graph,
                                     const Prices& prices) {
  const Settings& settings = *request.shapes[mix.first_shape].settings;
  const Amount memory = settings.gpu_memory;
  const bool minds = memory > 0 || !settings.device.empty();
  const std::string resource = DeviceOf(mix.demand);
  // Less than a unit only for one fraction of one card.
  const auto fractions = AllCardShares(mix.demand);
  const Amount asked =
      fractions.size() == 1 && fractions[0].count == 1 ? mix.demand.total[resource] : kUnit;
  std::multimap<std::tuple<Amount, Rate>, DeviceChoice> ranked;
  for (const auto& [counter, known] : graph.device_types()) {
    const DeviceType& type = *known.type;
    const DeviceTraits& traits = type.traits;
    const bool stands_in = memory > 0 && IsMigSlice(type.resource);
    if ((type.resource != resource && !stands_in) || (!minds && !known.must_be_named) ||
        traits.memory() < memory || !traits.MayMatch(settings.device)) {
      continue;
    }
    const auto add = [&](Amount size, Amount each) {
      const bool is_raised = asked < kUnit && each > asked && each < kUnit;
      ranked.emplace(std::tuple(size, PriceOf(type, each, prices)),
                     DeviceChoice{type.counter, type.resource, memory > 0 || is_raised ? each : 0});
    };
    const bool shares = memory > 0 && traits.shareable && !stands_in;
    const Amount part = shares ? PartTaken(traits, PartFor(memory, traits), memory) : kUnit;
    if (part < kUnit) add(memory - 1, part);
    // Beside devices of another type, a shareable one is given only whole.
    const bool is_fraction = asked < kUnit && traits.shareable && !traits.policies.empty();
    if (part == kUnit || known.beside_others)
      add(traits.memory(), is_fraction ? PartTaken(traits, asked, 0) : kUnit);
  }
  std::vector<DeviceChoice> choices(minds ? 0 : 1);
  for (auto& [rank, choice] : ranked) choices.push_back(std::move(choice));
  if (choices.empty()) choices.push_back({std::string(kNoSuchType), resource});
  return choices;
}

bool SelectsUnseen(const PodRequirements& requirements, const Graph& graph) {
  return requirements.claims_select ||
         std::ranges::any_of(graph.device_types(), [&](const auto& known) {
           const DeviceTraits& traits = known.second.type->traits;
           return std::ranges::any_of(requirements.request->shapes, [&](const Shape& shape) {
             return traits.MayMatch(shape.settings->device) &&
                    !traits.Matches(shape.settings->device);
           });
         });
}

std::vector<DeviceRequest> ClaimFor(const Request& request, const AppliedShape& applied,
                                    const Graph& graph) {
  std::vector<DeviceRequest> requests;
  if (applied.classes->empty()) return requests;
  const Mix mix = applied.MixIn(request);
  const Settings& settings = *request.shapes[mix.first_shape].settings;
  const auto known = graph.device_types().find(applied.device->type);
  for (const auto& [resource, device_class] : *applied.classes) {
    const auto whole = static_cast<int>(mix.demand.total[resource] / kUnit);
    if (resource != applied.device->resource || known == graph.device_types().end()) {
      requests.push_back({device_class, std::max(whole, 1)});
      continue;
    }
    const DeviceTraits& traits = known->second.type->traits;
    const DeviceTraits like = SelectorFor(traits, settings.device);
    if (!traits.shareable || resource != mix.demand.gpu_resource) {
      requests.push_back(
          {device_class, whole, like, traits.shareable ? traits.capacity : Resources()});
      continue;
    }
    // One request takes different devices, and shares may lie on the same.
    for (const auto& [part, count] : AllCardShares(mix.demand)) {
      const DeviceRequest each{device_class, part == kUnit ? count : 1, like,
                               ShareOf(traits, part, settings.gpu_memory)};
      requests.insert(requests.end(), count / std::max(each.count, 1), each);
    }
  }
  return requests;
}

}  // namespace orslot
