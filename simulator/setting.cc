#include "simulator/setting.h"

#include <algorithm>
#include <array>
#include <utility>

#include "model/text/error.h"
#include "model/text/text.h"
#include "policies/names.h"

namespace orslot {
namespace {

size_t IndexOf(std::string_view what, std::string_view word,
               std::initializer_list<std::string_view> known) {
  const auto* const found = std::ranges::find(known, word);
  if (found == known.end()) {
    throw InputError("unknown " + std::string(what) + " " + Quote(word) + Suggest(word, known));
  }
  return found - known.begin();
}

void Change(std::string_view key, std::string_view value, Setting& setting) {
  SchedulerConfig& config = setting.config;
  if (key == "select") {
    CheckSelectionName(value);
    setting.select = value;
  } else if (key == "placement") {
    CheckPlacementName(value);
    config.placement = value;
  } else if (key == "order") {
    CheckOrderName(value);
    config.order = value;
  } else if (key == "shapes") {
    setting.shapes = Setting::Shapes(IndexOf(key, value, {"all", "first", "same-count"}));
  } else if (key == "profiles") {
    setting.profiles = IndexOf(key, value, {"off", "on"}) == 1;
  } else if (key == "sharing") {
    setting.sharing = IndexOf(key, value, {"off", "on"}) == 1;
  } else if (key == "guard") {
    const bool on = IndexOf(key, value, {"off", "on"}) == 1;
    if (on != (config.reserved_share > 0)) {
      config.reserved_share = on ? SchedulerConfig().reserved_share : 0;
    }
  }
}

}  // namespace

Pod Setting::PodOf(const Job& job) const {
  Pod pod = job.plain && !profiles ? *job.plain : job.pod;
  pod.ref = job.pod.ref;
  if (shapes == Shapes::kAll && select.empty()) return pod;
  return Rewritten(std::move(pod), name, [&](Request& request) {
    if (!select.empty()) request.select = select;
    if (shapes == Shapes::kFirst) request.shapes.resize(1);
    if (shapes != Shapes::kSameCount) return;
    const Amount gpus = request.shapes[0].resources[config.gpu_resource];
    std::erase_if(request.shapes,
                  [&](const Shape& shape) { return shape.resources[config.gpu_resource] != gpus; });
  });
}

Setting Changed(Setting base, std::string_view changes,
                const std::function<SchedulerConfig(const std::string&)>& load) {
  std::vector<std::pair<std::string_view, std::string_view>> pairs;
  for (const std::string_view change : Split(changes, ',')) {
    const size_t equals = change.find('=');
    if (equals == std::string_view::npos) {
      throw InputError("expected KEY=VALUE, such as order=strict, not " + Quote(change));
    }
    const auto& [key, value] =
        pairs.emplace_back(Trim(change.substr(0, equals)), Trim(change.substr(equals + 1)));
    IndexOf("setting", key,
            {"select", "placement", "order", "shapes", "profiles", "sharing", "guard", "config"});
    if (key != "config") continue;
    // The file goes in first, wherever it stands, so that it does not undo the others.
    const SchedulerConfig before = std::exchange(base.config, load(std::string(value)));
    base.config.order = before.order;
    if (base.config.gpu_resource != before.gpu_resource ||
        base.config.gpu_model_label != before.gpu_model_label) {
      throw InputError("compared configurations must agree on gpuResource and gpuModelLabel");
    }
  }
  if (pairs.empty()) throw InputError("expected KEY=VALUE, such as order=strict");
  for (const auto& [key, value] : pairs) Change(key, value, base);
  base.name = changes;
  return base;
}

}  // namespace orslot
