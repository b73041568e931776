#include "model/request/request.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cmath>

#include "model/request/mixer.h"

namespace orslot {
namespace {

constexpr size_t kMaxListed = kMaxShapes;

// Appends each way to add `left` slots of the shapes in `set`. Stops once there are too many.
void Enumerate(ShapeSet set, int left, Counts& counts, std::vector<Counts>& ways) {
  const int shape = std::countr_zero(set);
  const ShapeSet rest = set & ~ShapeBit(shape);
  for (int taken = left; taken >= (rest == 0 ? left : 0) && ways.size() <= kMaxListed; --taken) {
    counts[shape] = taken;
    if (taken == left) {
      ways.push_back(counts);
    } else {
      Enumerate(rest, left - taken, counts, ways);
    }
  }
  counts[shape] = 0;
}

std::vector<Formation> FormationsOf(const std::vector<Shape>& shapes) {
  std::vector<Formation> formations;
  std::optional<Post> last;
  for (size_t i = 0; i < shapes.size(); ++i) {
    const std::optional<Post>& post = shapes[i].post;
    if (!post) break;
    if (!last || last->formation != post->formation) formations.emplace_back();
    Formation& formation = formations.back();
    if (!last || formation.parts.empty() || last->part != post->part) {
      formation.parts.push_back({0, post->workers});
      formation.workers.min += post->workers.min;
      formation.workers.max += post->workers.max;
    }
    formation.parts.back().shapes |= ShapeBit(i);
    formation.shapes |= ShapeBit(i);
    last = post;
  }
  return formations;
}

void Choose(const DeviceChoice& device, Demand& demand) {
  const auto stand_in = [&](Resources& resources, std::vector<Demand::Fraction>* fractions) {
    const auto gpus = static_cast<int>((resources[demand.gpu_resource] + kUnit - 1) / kUnit);
    resources.Erase(demand.gpu_resource);
    resources.Add(device.resource, gpus * device.each);
    if (fractions != nullptr && device.each < kUnit) *fractions = {{device.each, gpus}};
  };
  if (device.each > 0) {
    for (Demand::Part& part : demand.parts) stand_in(part.resources, &part.fractions);
    stand_in(demand.total, demand.parts.empty() ? &demand.fractions : nullptr);
  }
  demand.total.Set(device.type, demand.total[device.resource]);
}

}  // namespace

Duration AtSpeed(Duration duration, double speed) {
  const double scaled = std::ceil(static_cast<double>(duration.count()) / speed - 1e-6);
  return Duration(
      static_cast<int64_t>(std::min(scaled, static_cast<double>(kMaxDuration.count()))));
}

bool IsMixOf(const Request& request, const Counts& counts) {
  if (counts.size() != request.shapes.size()) return false;
  ShapeSet used = 0;
  for (size_t i = 0; i < counts.size(); ++i) {
    if (counts[i] < 0 || counts[i] > request.max_slots) return false;
    if (counts[i] > 0) used |= ShapeBit(i);
  }
  const int slots = SlotsIn(counts);
  return slots >= request.min_slots && slots <= request.max_slots &&
         MixableSets(request, used).size() == 1;
}

Mix MakeMix(const Request& request, const Counts& counts, const DeviceChoice& device) {
  Mix mix{.counts = counts, .demand = DemandOf(request, counts), .duration = Duration(0)};
  const bool one_slot = SlotsIn(counts) == 1;
  for (size_t i = 0; i < counts.size(); ++i) {
    if (counts[i] == 0) continue;
    const Shape& shape = request.shapes[i];
    if (mix.shapes != 0) mix.label += ',';
    mix.speed = mix.shapes != 0 ? std::min(mix.speed, shape.speed) : shape.speed;
    mix.label += one_slot ? shape.label : fmt::format("{}={}", shape.label, counts[i]);
    mix.shapes |= ShapeBit(i);
    mix.duration =
        mix.duration && shape.duration ? std::max(mix.duration, shape.duration) : std::nullopt;
  }
  mix.first_shape = std::countr_zero(mix.shapes);
  mix.device = device;
  if (!device.type.empty()) Choose(device, mix.demand);
  return mix;
}

std::string DeviceOf(const Demand& demand) {
  if (demand.total[demand.gpu_resource] > 0) return demand.gpu_resource;
  std::string only;
  for (const auto& [name, amount] : demand.total) {
    if (amount == 0 || !IsExtended(name)) continue;
    if (!only.empty()) return "";
    only = name;
  }
  return only;
}

bool AsksForGpuMemory(const Request& request) {
  return std::ranges::any_of(request.shapes,
                             [](const Shape& shape) { return shape.settings->gpu_memory > 0; });
}

Demand DemandOf(const Request& request, const Counts& counts) {
  Demand demand{.whole_node = request.whole_node, .one_per_node = request.nodes > 1};
  for (size_t i = 0; i < counts.size(); ++i) demand.Add(request.shapes[i].demand, counts[i]);
  if (request.one_socket) return demand.InOneSocket(*request.one_socket);
  return demand;
}

std::vector<Mix> SmallestMixes(const Request& request) {
  std::vector<Mix> mixes;
  for (size_t shape = 0; shape < request.shapes.size(); ++shape) {
    Counts counts(request.shapes.size());
    counts[shape] = request.min_slots;
    mixes.push_back(MakeMix(request, counts));
  }
  return mixes;
}

std::vector<ShapeSet> MixableSets(const Request& request, ShapeSet allowed) {
  std::vector<ShapeSet> sets;
  ShapeSet left = allowed & (kAllShapes >> (kMaxShapes - request.shapes.size()));
  while (left != 0) {
    const int first = std::countr_zero(left);
    sets.push_back(left & (request.shapes[first].mixes_with | ShapeBit(first)));
    left &= ~sets.back();
  }
  return sets;
}

void Finish(Request& request) {
  for (Shape& shape : request.shapes) {
    shape.mixes_with = 0;
    for (size_t i = 0; i < request.shapes.size() && request.mix; ++i) {
      if (request.shapes[i].settings == shape.settings) shape.mixes_with |= ShapeBit(i);
    }
  }
  request.formations = FormationsOf(request.shapes);
  request.listed.clear();
  std::vector<Counts> ways;
  Counts counts(request.shapes.size());
  for (const ShapeSet set : MixableSets(request, kAllShapes)) {
    for (int slots = request.min_slots; slots <= request.max_slots; ++slots) {
      Enumerate(set, slots, counts, ways);
      if (ways.size() > kMaxListed) return;
    }
  }
  std::ranges::sort(ways, [](const Counts& a, const Counts& b) { return IsBetterMix(a, 0, b, 0); });
  request.listed.reserve(ways.size());
  for (const Counts& way : ways) request.listed.push_back(MakeMix(request, way));
}

}  // namespace orslot
