#include "policies/state/congestion.h"

#include <algorithm>
#include <cmath>

#include "policies/state/booking.h"
#include "policies/tuning.h"

namespace orslot {
namespace {

constexpr double kNegligible = 1e-9;

}  // namespace

void Congestion::Watch(Time now) {
  if (memory_.measured) return;
  memory_.measured = now;
  Measure(kNegligible);  // It stands until there is any other.
}

void Congestion::Advance(Time now) {
  if (!memory_.measured || now - *memory_.measured < kBetweenMeasures) return;
  const double kept = std::exp2(-Seconds(now - *memory_.measured) / Seconds(kCongestionHalfLife));
  memory_.measured = now;
  for (auto& [model, pool] : memory_.pools) {
    for (auto& [name, load] : pool) {
      load = {load.capacity * kept, load.held * kept, load.holders * kept, load.speeds * kept};
    }
  }
  Measure(1 - kept);
}

double Congestion::Surcharge(const Resources& resources, const NodeKind& kind,
                             bool by_speed) const {
  const auto pool = memory_.pools.find(PoolOf(kind));
  if (pool == memory_.pools.end()) return 0;
  double most = 0;
  for (const auto& [name, amount] : resources) {
    const auto found = pool->second.find(name);
    if (found == pool->second.end() || found->second.held == 0) continue;
    const auto& [capacity, held, holders, speeds] = found->second;
    const double busy = held / std::max(capacity, held);
    const double displaced = static_cast<double>(amount) * (by_speed ? speeds : holders) / held;
    most = std::max(most, displaced * (by_speed ? busy : busy * busy * busy));
  }
  return most;
}

std::string_view Congestion::PoolOf(const NodeKind& kind) const {
  const auto model = kind.labels.find(label_);
  return model != kind.labels.end() ? std::string_view(model->second) : "";
}

void Congestion::Measure(double weight) {
  for (const NodeId node : graph_.ids()) {
    const NodeKind& kind = graph_.kind(node);
    Pool& pool = memory_.pools[std::string(PoolOf(kind))];
    for (const NodeUsage* usage : graph_.node(node).usages) {
      __builtin_prefetch(&usage->daemon);
      __builtin_prefetch(&static_cast<const Booking*>(usage)->speed);
      usage->footprint.total.Prefetch();
    }
    for (const auto& [name, capacity] : kind.empty.free) {
      Load& load = pool[name];
      load.capacity += weight * static_cast<double>(capacity);
      if (graph_.room(node).free[name] == capacity) continue;
      for (const NodeUsage* usage : graph_.node(node).usages) {
        const Amount amount = usage->daemon ? 0 : usage->footprint.total[name];
        load.held += weight * static_cast<double>(amount);
        if (amount == 0) continue;
        load.holders += weight;
        // No tenant's speeds may set the price of a pool.
        load.speeds += weight * std::min(static_cast<const Booking*>(usage)->speed, 1.0);
      }
    }
  }
}

}  // namespace orslot
