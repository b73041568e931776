// `first-fit`: every node ties, so the earliest in the graph's order takes the pod.

#include "policies/placement/registry.h"

namespace orslot {
namespace {

class FirstFit : public Placement {
 public:
  double Score(const Demand& /*demand*/, const NodeKind& /*kind*/,
               const Room& /*room*/) const override {
    return 0;
  }
};

}  // namespace

std::unique_ptr<Placement> MakeFirstFit(const SchedulerConfig& /*config*/, const Graph& /*graph*/) {
  return std::make_unique<FirstFit>();
}

}  // namespace orslot
