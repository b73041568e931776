// `best-fit`: the node that would have the smallest share of itself left. Ties go to the earlier
// node.

#include "policies/placement/registry.h"
#include "policies/placement/share_left.h"

namespace orslot {
namespace {

class BestFit : public Placement {
 public:
  double Score(const Demand& demand, const NodeKind& kind, const Room& room) const override {
    return ShareLeft(demand, kind, room);
  }
};

}  // namespace

std::unique_ptr<Placement> MakeBestFit(const SchedulerConfig& /*config*/, const Graph& /*graph*/) {
  return std::make_unique<BestFit>();
}

}  // namespace orslot
