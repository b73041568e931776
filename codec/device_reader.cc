#include "codec/device_reader.h"

#include <algorithm>
#include <array>
#include <regex>

#include "codec/annotations.h"
#include "codec/fields.h"
#include "model/api/constraints.h"
#include "model/text/error.h"
#include "model/text/letter_case.h"
#include "model/text/text.h"

namespace orslot {
namespace {

constexpr size_t kLongestTerm = 512;  // The library's matcher recurses for each character.

// Whether it tells one device or one installation from another, and not one model.
bool IsParticular(std::string_view attribute) {
  constexpr auto kParts = std::to_array<std::string_view>(
      {"uuid", "serial", "minor", "index", "pci", "numa", "address", "driverversion"});
  const std::string name = ToLower(attribute);
  return std::ranges::any_of(kParts,
                             [&](auto part) { return name.find(part) != std::string::npos; });
}

Resources ReadCapacity(Value amounts, const std::string& driver) {
  Resources capacity;
  for (const Value entry : amounts) {
    const Value amount = entry.is_map() ? entry.Require("value") : entry;
    capacity.Set(Unqualified(entry.key(), driver),
                 amount.As([](std::string_view text) { return ParseAmount(kMemory, text); }));
  }
  return capacity;
}

RequestPolicy ReadRequestPolicy(Value policy, Amount whole) {
  const auto read = [](Value amount, Amount absent) {
    return amount ? amount.As([](std::string_view text) { return ParseAmount(kMemory, text); })
                  : absent;
  };
  const Value range = policy["validRange"];
  RequestPolicy result{read(policy["default"], whole), read(range["min"], 0),
                       read(range["max"], whole), std::max<Amount>(read(range["step"], 1), 1)};
  for (const Value value : policy["validValues"]) result.values.push_back(read(value, 0));
  std::ranges::sort(result.values);
  return result;
}

Resources ReadCounters(Value sets, const char* name_field) {
  Resources counters;
  for (const Value set : sets) {
    for (const auto& [name, amount] : ReadCapacity(set["counters"], ""))
      counters.Add(set[name_field].str() + "/" + name, amount);
  }
  return counters;
}

DeviceTraits ReadTraits(Value device, const std::string& driver) {
  DeviceTraits traits{driver};
  for (const Value entry : device["attributes"]) {
    if (entry.ExpectMap().size() != 1) entry.Fail("expected one of string, int, bool and version");
    const Value value = *entry.begin();
    const std::string name = Unqualified(entry.key(), driver);
    Attribute& attribute = traits.attributes[name];
    if (!IsParticular(name)) attribute.value = value.str();
    if (value.key() == "version") attribute.kind = Attribute::Kind::kVersion;
    if (value.key() == "int" || value.key() == "bool") attribute.kind = Attribute::Kind::kLiteral;
  }
  const Resources capacity = ReadCapacity(device["capacity"], driver);
  const Value multiple = device["allowMultipleAllocations"];
  traits.shareable = multiple && multiple.AsBool() && !capacity.empty();
  if (traits.shareable) traits.capacity = capacity;
  if (capacity[kMemory] > 0) traits.capacity.Set(kMemory, capacity[kMemory]);
  for (const Value entry : device["capacity"]) {
    if (!traits.shareable || !entry["requestPolicy"]) continue;
    const std::string name = Unqualified(entry.key(), driver);
    traits.policies[name] = ReadRequestPolicy(entry["requestPolicy"], capacity[name]);
  }
  traits.binds_slowly = device["bindingConditions"].size() > 0;
  return traits;
}

// Adds `device.driver == 'd'` or `device.attributes['d'].name == value`. False for anything else.
bool ReadEquality(const std::string& term, std::string& driver, Labels& qualified) {
  static const std::regex kEquality(
      R"re([(\s]*device\.(?:driver|attributes\[['"]([^'"]+)['"]\](?:\.(\w+)|\[['"](\w+)['"]\])))re"
      R"re(\s*==\s*(?:'([^'\\]*)'|"([^"\\]*)"|(-?\d+|true|false))[)\s]*)re");
  std::smatch parts;
  if (term.size() > kLongestTerm || !std::regex_match(term, parts, kEquality)) return false;
  const std::string value = parts.str(4) + parts.str(5) + parts.str(6);
  (parts[1].matched ? qualified[parts.str(1) + "/" + parts.str(2) + parts.str(3)] : driver) = value;
  return true;
}

// Where an expression is more than a conjunction, its equalities need not hold.
bool ReadConjunction(const std::string& expression, std::string& driver, Labels& qualified) {
  if (expression.find_first_of("|?") != std::string::npos ||
      expression.find("!(") != std::string::npos) {
    return false;
  }
  bool whole = true;
  for (const std::string_view term : Split(expression, '&')) {
    whole &= ReadEquality(std::string(term), driver, qualified);
  }
  return whole;
}

// Nothing that a tenant asks for may keep its claim's allocation from being read.
ResourceClaim::Option ReadOption(Value asked) {
  const int64_t count = ToDecimal(asked["count"].str()).value_or(1);
  ResourceClaim::Option option{asked["deviceClassName"].str(),
                               static_cast<int>(std::clamp<int64_t>(count, 0, kMostDevicesAsked)),
                               asked["allocationMode"].text() == "All", bool(asked["selectors"])};
  for (const Value each : asked["selectors"]) {
    DeviceSelector narrower = option.selector;
    if (ReadConjunction(each["cel"]["expression"].str(), narrower.driver, narrower.attributes))
      option.selector = std::move(narrower);
  }
  try {
    option.capacity = ReadCapacity(asked["capacity"]["requests"], "");
  } catch (const InputError&) {
    option.all = true;  // So it is admitted as the most that it could get.
  }
  return option;
}

// Empty for one that only watches devices.
ResourceClaim::Request ReadRequest(Value request) {
  ResourceClaim::Request options;
  const Value exactly = request["exactly"];
  if (exactly && exactly["adminAccess"].text() != "true") options.push_back(ReadOption(exactly));
  for (const Value each : request["firstAvailable"]) options.push_back(ReadOption(each));
  return options;
}

// `name` is "request", or "request/subrequest".
std::string ClassOf(Value requests, std::string_view name) {
  const size_t slash = name.find('/');
  const Value request = FindEntry(requests, "name", name.substr(0, slash));
  const Value asked = slash == std::string_view::npos
                          ? request["exactly"]
                          : FindEntry(request["firstAvailable"], "name", name.substr(slash + 1));
  return asked["deviceClassName"].str();
}

std::string NodeOf(Value allocation) {
  const Value terms = allocation["nodeSelector"]["nodeSelectorTerms"];
  const Value by_name = FindEntry(terms.at(0)["matchFields"], "key", "metadata.name");
  const bool one =
      terms.size() == 1 && by_name["operator"].text() == "In" && by_name["values"].size() == 1;
  return one ? by_name["values"].at(0).str() : "";
}

}  // namespace

DeviceClass ReadDeviceClass(Value object) {
  const Value spec = object["spec"];
  DeviceClass read{ReadName(object), object["metadata"]["uid"].str(),
                   spec["extendedResourceName"].str()};
  std::string& driver = read.selector.driver;
  Labels qualified;
  for (const Value selector : spec["selectors"]) {
    const std::string expression = selector["cel"]["expression"].str();
    if (!ReadConjunction(expression, driver, qualified)) read.unread = expression;
  }
  if (driver.empty() && !read.unread.empty()) driver = read.name;  // As drivers name their own.
  if (driver.empty() && !qualified.empty()) {
    driver = qualified.begin()->first.substr(0, qualified.begin()->first.find('/'));
  }
  for (const auto& [name, value] : qualified) {
    read.selector.attributes[Unqualified(name, driver)] = value;
  }
  return read;
}

ResourceSlice ReadResourceSlice(Value object) {
  const Value spec = object.Require("spec");
  const std::string driver = spec.Require("driver").AsString();
  const Value pool = spec.Require("pool");
  ResourceSlice slice{ReadName(object), driver + "/" + pool.Require("name").AsString(),
                      pool["generation"] ? pool["generation"].AsInteger(0, INT64_MAX) : 0,
                      spec["nodeName"].str()};
  std::shared_ptr<const DeviceTraits> last;  // Most of a slice's devices are alike.
  for (const Value device : spec["devices"]) {
    if (device["basic"]) device["basic"].Fail("is of a beta API; orslot reads resource.k8s.io/v1");
    DeviceTraits traits = ReadTraits(device, driver);
    if (!last || *last != traits) last = std::make_shared<DeviceTraits>(std::move(traits));
    const bool tainted = FindEntry(device["taints"], "effect", "NoSchedule") ||
                         FindEntry(device["taints"], "effect", "NoExecute");
    slice.devices.push_back({device.Require("name").AsString(), last, tainted,
                             ReadCounters(device["consumesCounters"], "counterSet")});
  }
  slice.counters = ReadCounters(spec["sharedCounters"], "name");
  return slice;
}

DeviceTaintRule ReadDeviceTaintRule(Value object) {
  const Value selector = object["spec"]["deviceSelector"];
  const std::string_view effect = object["spec"]["taint"]["effect"].text();
  DeviceTaintRule rule{ReadName(object),
                       selector.is_map() && (effect == "NoSchedule" || effect == "NoExecute"),
                       {selector["driver"].str()},
                       selector["deviceClassName"].str(),
                       selector["pool"].str(),
                       selector["device"].str()};
  // Only 1.34 and earlier have these. One that cannot be read is left to kube-scheduler.
  for (const Value each : selector["selectors"]) {
    rule.bars &= ReadConjunction(each["cel"]["expression"].str(), rule.selector.driver,
                                 rule.selector.attributes);
  }
  return rule;
}

ResourceClaim ReadResourceClaim(Value object) {
  const Value metadata = object["metadata"];
  const Value allocation = object["status"]["allocation"];
  ResourceClaim claim{.ns = ReadNamespace(object),
                      .name = ReadName(object),
                      .uid = metadata["uid"].str(),
                      .version = metadata["resourceVersion"].str(),
                      .ours = bool(metadata["annotations"][annotation::kDevices]),
                      .extended = bool(metadata["annotations"][kExtendedResourceClaim]),
                      .owned = bool(metadata["ownerReferences"]),
                      .deleting = bool(metadata["deletionTimestamp"]),
                      .allocated = bool(allocation),
                      .node = NodeOf(allocation)};
  if (claim.uid.empty()) claim.uid = "resourceclaims/" + claim.ns + "/" + claim.name;
  for (const Value name : metadata["finalizers"]) claim.kept |= name.text() == kGuardFinalizer;
  const Value requests = object["spec"]["devices"]["requests"];
  for (const Value request : requests) claim.requests.push_back(ReadRequest(request));
  for (const Value result : allocation["devices"]["results"]) {
    if (result["adminAccess"].text() == "true") continue;
    const std::string driver = result.Require("driver").AsString();
    claim.results.push_back({driver + "/" + result.Require("pool").AsString() + "/" +
                                 result.Require("device").AsString(),
                             ClassOf(requests, result["request"].text()),
                             result["shareID"]
                                 ? std::optional(ReadCapacity(result["consumedCapacity"], driver))
                                 : std::nullopt});
  }
  for (const Value consumer : object["status"]["reservedFor"]) {
    if (consumer["resource"].text() != "pods") continue;
    claim.consumers.push_back(consumer["uid"] ? consumer["uid"].str()
                                              : claim.ns + "/" + consumer["name"].str());
  }
  return claim;
}

}  // namespace orslot
