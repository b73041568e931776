#include "policies/placement.h"

#include <algorithm>
#include <array>

#include "model/error.h"

namespace orslot {
namespace {

// The mean share of its cores, memory and GPUs that a node would have left.
double ShareLeft(const Demand& demand, const NodeKind& kind, const Room& room,
                 std::string_view gpu) {
  double sum = 0;
  int resources = 0;
  for (const std::string_view name : {kCpu, kMemory, gpu}) {
    const Amount capacity = kind.empty.free[name];
    if (capacity == 0) continue;
    sum +=
        static_cast<double>(room.free[name] - demand.total[name]) / static_cast<double>(capacity);
    ++resources;
  }
  return sum / std::max(resources, 1);
}

// Scores by the share left times `sign`: best fit, spreading, or with 0, first fit.
class ByShareLeft : public Placement {
 public:
  ByShareLeft(const SchedulerConfig& config, double sign)
      : gpu_(config.gpu_resource), sign_(sign) {}

  double Score(const Demand& demand, const NodeKind& kind, const Room& room) const override {
    return sign_ * ShareLeft(demand, kind, room, gpu_);
  }

 private:
  std::string gpu_;
  double sign_;
};

constexpr std::array<std::string_view, 4> kNames = {"default", "first-fit", "best-fit", "spread"};

}  // namespace

void CheckPlacementName(std::string_view name) {
  if (std::ranges::find(kNames, name) == kNames.end()) {
    throw InputError("unknown placement " + Quote(name) + Suggest(name, kNames));
  }
}

std::unique_ptr<Placement> MakePlacement(const SchedulerConfig& config, const Graph& /*graph*/) {
  CheckPlacementName(config.placement);
  if (config.placement == "first-fit") return std::make_unique<ByShareLeft>(config, 0);
  return std::make_unique<ByShareLeft>(config, config.placement == "spread" ? -1 : 1);
}

}  // namespace orslot
