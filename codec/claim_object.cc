#include "codec/claim_object.h"

#include <fmt/format.h>

#include <algorithm>

#include "codec/annotations.h"
#include "model/text/text.h"

namespace orslot {
namespace {

// A JSON string is a CEL string too, so users' text stays text.
std::string Literal(std::string_view text) { return Json(text).text(); }

// CEL fails a whole allocation on a key that some device lacks.
std::string Test(std::string_view map, const std::string& driver, std::string_view name,
                 std::string_view pattern, std::string_view value) {
  const size_t slash = name.find('/');
  const bool qualified = slash != std::string_view::npos;
  const std::string domain =
      fmt::format("device.{}[{}]", map, Literal(qualified ? name.substr(0, slash) : driver));
  const std::string key = Literal(qualified ? name.substr(slash + 1) : name);
  return fmt::format("{} in {} && {}", key, domain,
                     fmt::format(fmt::runtime(pattern), domain + "[" + key + "]", Literal(value)));
}

JsonArray SelectorsOf(const DeviceTraits& like) {
  JsonArray selectors;
  const auto add = [&](const std::string& expression) {
    selectors.Add(JsonObject{{"cel", JsonObject{{"expression", expression}}}});
  };
  for (const auto& [name, attribute] : like.attributes) {
    std::string_view pattern = "{} == {}";
    if (attribute.kind == Attribute::Kind::kLiteral) pattern = "string({}) == {}";
    if (attribute.kind == Attribute::Kind::kVersion) pattern = "{}.compareTo(semver({})) == 0";
    add(Test("attributes", like.driver, name, pattern, attribute.value.value_or("")));
  }
  if (like.memory() > 0) {
    add(Test("capacity", like.driver, kMemory, "{}.compareTo(quantity({})) == 0",
             FormatAmount(kMemory, like.memory())));
  }
  return selectors;
}

JsonArray RequestsOf(std::span<const DeviceRequest> devices) {
  JsonArray requests;
  for (size_t i = 0; i < devices.size(); ++i) {
    const auto& [device_class, count, like, share] = devices[i];
    JsonObject exactly{{"deviceClassName", device_class}, {"count", count}};
    if (const JsonArray selectors = SelectorsOf(like); !selectors.empty()) {
      exactly.Add("selectors", selectors);
    }
    JsonObject capacity;
    for (const auto& [name, amount] : share) capacity.Add(name, FormatAmount(kMemory, amount));
    if (!share.empty()) exactly.Add("capacity", JsonObject{{"requests", capacity}});
    requests.Add(JsonObject{{"name", fmt::format("devices-{}", i)}, {"exactly", exactly}});
  }
  return requests;
}

}  // namespace

std::string DigestOf(std::span<const DeviceRequest> devices) {
  return StableDigest(RequestsOf(devices).text());
}

JsonObject ClaimObject(const PodRef& pod, const std::string& name,
                       std::span<const DeviceRequest> devices) {
  const JsonObject owner{{"apiVersion", "v1"},
                         {"kind", "Pod"},
                         {"name", pod.name},
                         {"uid", pod.uid},
                         {"controller", true}};
  return {{"apiVersion", "resource.k8s.io/v1"},
          {"kind", "ResourceClaim"},
          {"metadata",
           JsonObject{{"name", name},
                      {"annotations", JsonObject{{annotation::kDevices, DigestOf(devices)}}},
                      {"ownerReferences", JsonArray{owner}}}},
          {"spec", JsonObject{{"devices", JsonObject{{"requests", RequestsOf(devices)}}}}}};
}

JsonObject GuardObject(const std::string& device_class) {
  const std::vector<DeviceRequest> one(device_class.empty() ? 0 : 1, {device_class});
  return {
      {"apiVersion", "resource.k8s.io/v1"},
      {"kind", "ResourceClaim"},
      {"metadata", JsonObject{{"generateName", "orslot-guard-"},
                              {"annotations", JsonObject{{annotation::kDevices, DigestOf(one)}}}}},
      {"spec", JsonObject{{"devices", JsonObject{{"requests", RequestsOf(one)}}}}}};
}

JsonObject GuardAllocation(std::string_view device) {
  if (device.empty()) return {{"devices", JsonObject()}};
  const size_t pool = device.find('/') + 1;
  const size_t name = device.rfind('/') + 1;
  const JsonObject result{{"request", "devices-0"},
                          {"driver", device.substr(0, pool - 1)},
                          {"pool", device.substr(pool, name - 1 - pool)},
                          {"device", device.substr(name)}};
  return {{"devices", JsonObject{{"results", JsonArray{result}}}}};
}

}  // namespace orslot
