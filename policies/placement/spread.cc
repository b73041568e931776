// `spread`: the node that would have the largest share of itself left. Ties go to the earlier node.

#include "policies/placement/registry.h"
#include "policies/placement/share_left.h"

namespace orslot {
namespace {

class Spread : public Placement {
 public:
  double Score(const Demand& demand, const NodeKind& kind, const Room& room) const override {
    return -ShareLeft(demand, kind, room);
  }
};

}  // namespace

std::unique_ptr<Placement> MakeSpread(const SchedulerConfig& /*config*/, const Graph& /*graph*/) {
  return std::make_unique<Spread>();
}

}  // namespace orslot
