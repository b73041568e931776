// `default`: the node where the pod adds least to the GPUs that later pods are not expected to be
// able to use. Three terms are summed, all in GPUs and all learned from the pods seen so far:
//
//   stranded  free GPUs that lack the cores or the memory that a typical pod needs with them;
//   leftover  the part of a shared card that no mix of the usual shares will fill;
//   scarce    the pod's GPUs, times how much the pods that accept only some models need this one.
//
// Of equal nodes, a pod takes the one with the fewest kinds of device that it does not need, and
// then the cheaper. Other ties go to the earlier node, and most choices are ties. That is meant: it
// fills nodes one after another, which keeps the last ones empty for pods that need a whole node.

#include <algorithm>
#include <cmath>

#include "policies/placement/gpu_demand.h"
#include "policies/placement/registry.h"

namespace orslot {
namespace {

// From 0 to just below 1.
double Squashed(double value) { return value / (value + 1); }

class LeastWaste : public Placement {
 public:
  LeastWaste(const SchedulerConfig& config, const Graph& graph)
      : gpu_(config.gpu_resource), prices_(config.prices), expected_(config, graph) {}

  void Observe(const PreparedRequest& prepared) override { expected_.Observe(prepared); }
  std::any Memory() const override { return expected_.memory(); }
  void Recall(const std::any& memory) override {
    expected_.Recall(std::any_cast<GpuDemand::Memory>(memory));
  }

  double Score(const Demand& demand, const NodeKind& kind, const Room& room) const override {
    return Waste(demand, kind, room) + TieBreak(demand, kind);
  }

 private:
  // A whole number.
  double Waste(const Demand& demand, const NodeKind& kind, const Room& room) const {
    const Amount free = room.free[gpu_];
    if (free == 0) return 0;
    const Amount asked = demand.total[gpu_];
    const Amount cpu = room.free[kCpu];
    const Amount memory = room.free[kMemory];
    const double stranded =
        Stranded(free - asked, cpu - demand.total[kCpu], memory - demand.total[kMemory]) -
        Stranded(free, cpu, memory);
    // Rounded to thousandths of a GPU, so that noise in the last digits breaks no tie.
    if (asked == 0) return std::round(stranded);
    return std::round(stranded + AddedLeftover(asked % kUnit, room) +
                      static_cast<double>(asked) * expected_.Scarcity(kind));
  }

  double TieBreak(const Demand& demand, const NodeKind& kind) const {
    double unneeded = 0;
    for (const auto& [name, amount] : kind.empty.free) {
      if (amount > 0 && IsExtended(name) && demand.total[name] == 0) ++unneeded;
    }
    const bool priced_by_node = !prices_.rules.empty() && !prices_.rules[0].node_selector.empty();
    const Rate price = priced_by_node ? prices_.RateOn(kind, demand.total) : 0;
    return Squashed(unneeded + Squashed(RateToDouble(price)));
  }

  double Stranded(Amount gpus, Amount cpu, Amount memory) const {
    const auto lacking = [&](Amount free, double per_gpu) {
      return per_gpu > 0 ? static_cast<double>(gpus) - static_cast<double>(free) / per_gpu : 0;
    };
    return std::max(
        {0.0, lacking(cpu, expected_.cpu_per_gpu()), lacking(memory, expected_.memory_per_gpu())});
  }

  // The matcher puts a share on the fullest card that holds it.
  double AddedLeftover(Amount share, const Room& room) const {
    if (share == 0) return 0;
    Amount tightest = kUnit;
    for (const Room::Card& card : room.cards) {
      if (card.free >= share) tightest = std::min(tightest, card.free);
    }
    return expected_.Leftover(tightest - share) - expected_.Leftover(tightest);
  }

  const std::string& gpu_;
  const Prices& prices_;
  GpuDemand expected_;
};

}  // namespace

std::unique_ptr<Placement> MakeLeastWaste(const SchedulerConfig& config, const Graph& graph) {
  return std::make_unique<LeastWaste>(config, graph);
}

}  // namespace orslot
