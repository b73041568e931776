// Reads a request's first two forms: a list of shapes, and a mapping with that list under `slots`.

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <set>

#include "model/request/jobspec.h"
#include "model/request/request.h"
#include "model/request/request_fields.h"
#include "model/text/error.h"

namespace orslot {
namespace {

constexpr double kMinWeight = 0.001;
constexpr double kMaxWeight = 1'000'000;
constexpr double kMaxSpeed = 1'000'000;
constexpr std::array<std::string_view, 6> kPlainResources = {
    "cpu", "core", "memory", "gpu", "ephemeral-storage", "hugepages-2Mi"};

// A name without a domain is a custom resource, unless it looks like a slip of the hand.
void CheckSpelling(const std::string& name, Value entry) {
  if (name == kCpu || IsCountedInBytes(name) || IsExtended(name)) return;
  const bool like_tpu = name.size() == 3 && std::ranges::all_of(name, ::islower);
  if (like_tpu || !LikelyMeant(name, kPlainResources)) return;
  entry.Fail("unknown resource" + Suggest(name, kPlainResources));
}

Resources ReadShapeResources(Value entries, const RequestOptions& options) {
  Resources resources;
  for (const Value entry : entries.ExpectMap()) {
    if (entry.key() == "requests" || entry.key() == "limits") {
      entry.Fail("a shape lists its resources directly, as in resources: {cpu: 8}");
    }
    const std::string name = ReadResourceName(entry.key(), entry, options);
    CheckSpelling(name, entry);
    if (resources.Has(name)) entry.Fail(name + " is given twice, under two names");
    if (resources.size() == kMaxResourceTypes) {
      entries.Fail(fmt::format("names more resources than the limit of {}", kMaxResourceTypes));
    }
    resources.Set(name, ReadAmount(name, entry.AsString(), entry, options));
  }
  return resources;
}

CountRange ReadCount(Value count, int limit) {
  const auto read = [&](Value n, int min) { return static_cast<int>(n.AsInteger(min, limit)); };
  if (!count.is_map()) return {read(count, 1), read(count, 1)};
  count.ExpectFields({"min", "max"});
  const int min = count["min"] ? read(count["min"], 1) : 1;
  return {min, count["max"] ? read(count["max"], min) : limit};
}

Shape ReadShape(Value entry, const RequestOptions& options) {
  entry.ExpectFields({"label", "resources", "nodeSelector", "tolerations", "env", "image",
                      "duration", "speed", "after", "weight", "workers", "device", "gpuMemory"});
  Shape shape{.label = ReadLabel(entry.Require("label")), .settings = ReadSettings(entry)};
  if (entry["resources"] || !entry["gpuMemory"]) {
    shape.resources = ReadShapeResources(entry.Require("resources"), options);
  }
  if (const std::string& gpu = options.gpu_resource; entry["gpuMemory"]) {
    if (shape.resources.Has(gpu) && shape.resources[gpu] != kUnit) {
      entry["gpuMemory"].Fail("asks for one GPU or a part of one, so leave " + gpu + " out");
    }
    shape.resources.Set(gpu, kUnit);
  }
  ApplyUseGpu(shape.resources, entry, options);
  shape.demand = Demand::Anywhere(shape.resources, options.gpu_resource);
  if (!shape.settings->device.empty() && DeviceOf(shape.demand).empty()) {
    entry["device"].Fail("needs a GPU among the shape's resources, or just one other device");
  }
  if (entry["duration"]) shape.duration = entry["duration"].As(ParseDuration);
  if (const Value speed = entry["speed"]) {
    shape.speed = speed.AsNumber(0, kMaxSpeed);
    if (shape.speed == 0) speed.Fail("must be above 0");
  }
  if (entry["after"]) shape.after = entry["after"].As(ParseDuration);
  if (entry["weight"]) shape.weight = entry["weight"].AsNumber(kMinWeight, kMaxWeight);
  return shape;
}

Request ReadShapeList(Value list, const RequestOptions& options) {
  if (list.ExpectList().size() == 0) list.Fail("needs at least one shape");
  if (list.size() > kMaxShapes) {
    list.Fail(fmt::format("has {} shapes; the limit is {}", list.size(), kMaxShapes));
  }
  Request request;
  std::set<std::string> labels;
  for (const Value entry : list) {
    const std::string& label = request.shapes.emplace_back(ReadShape(entry, options)).label;
    if (!labels.insert(label).second) entry["label"].Fail(Quote(label) + " labels two shapes");
    if (bool(entry["workers"]) != bool(list.at(0)["workers"])) {
      entry.Fail("only some shapes have `workers`: give it to all of them, or to none");
    }
    request.has_speeds |= bool(entry["speed"]);
    if (request.has_speeds) request.select = "fastest";
    if (!entry["workers"]) continue;
    if (request.shapes.back().settings->env.contains("ORSLOT_WORKERS")) {
      entry["env"]["ORSLOT_WORKERS"].Fail("is set by orslot, to the number of workers");
    }
    const int formation = static_cast<int>(request.shapes.size());
    request.shapes.back().post = {formation, 0, ReadCount(entry["workers"], kMaxWorkers)};
    request.chooses_size = true;
    request.mix = request.nodes_mix = false;
  }
  return request;
}

Request ReadMapping(Value root, const RequestOptions& options) {
  if (root["label"]) root.Fail("shapes come in a list: put \"- \" before this one");
  root.ExpectFields({"slots", "count", "mix", "within", "select"});
  Request request = ReadShapeList(root.Require("slots"), options);
  if (root["count"]) {
    const CountRange count = ReadCount(root["count"], kMaxSlots);
    request.min_slots = count.min;
    request.max_slots = count.max;
  }
  if (root["mix"]) request.mix = root["mix"].AsBool();
  if (request.mix && request.chooses_size) root["mix"].Fail("shapes with `workers` do not mix");
  if (root["select"]) request.select = root["select"].AsString();
  const std::string within = root["within"] ? root["within"].AsString() : "node";
  if (within == "socket") {
    for (Shape& shape : request.shapes) {
      shape.demand = shape.demand.InOneSocket(Demand::Tenancy::kShared);
    }
  } else if (within != "node") {
    root["within"].Fail("expected node or socket, not " + Quote(within));
  }
  return request;
}

Request ReadAnyForm(Value root, const RequestOptions& options) {
  if (root.is_list()) return ReadShapeList(root, options);
  if (!root) throw InputError("the request is empty");
  if (!root.is_map()) root.Fail("expected a list of shapes, a mapping with slots, or a jobspec");
  const bool jobspec = !root["slots"] && (root["version"] || root["resources"].is_list());
  return jobspec ? ReadJobspec(root, options) : ReadMapping(root, options);
}

}  // namespace

Request ParseRequest(std::string_view text, const RequestOptions& options) {
  if (text.size() > kMaxRequestBytes) {
    throw InputError(
        fmt::format("the request has {} bytes; the limit is {}", text.size(), kMaxRequestBytes));
  }
  Request request = ReadAnyForm(Document::Parse(text).root(), options);
  Resources named;
  for (Shape& shape : request.shapes) {
    if (!shape.duration && options.duration)
      shape.duration = AtSpeed(*options.duration, shape.speed);
    named.RaiseTo(shape.resources);
  }
  if (named.size() > kMaxResourceTypes) {
    throw InputError(fmt::format("the request names {} resources; the limit is {}", named.size(),
                                 kMaxResourceTypes));
  }
  Finish(request);
  if (request.listed.empty() && AsksForGpuMemory(request)) {
    throw InputError(fmt::format(
        "with gpuMemory, the slots may combine in at most {} ways: narrow the count", kMaxShapes));
  }
  return request;
}

Request PlainRequest(const RequestOptions& options) {
  Shape shape{.label = "default", .duration = options.duration};
  ApplyUseGpu(shape.resources, Value(), options);
  shape.demand = Demand::Anywhere(shape.resources, options.gpu_resource);
  Request request{.shapes = {std::move(shape)}};
  Finish(request);
  return request;
}

}  // namespace orslot
