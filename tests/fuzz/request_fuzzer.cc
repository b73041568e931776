// Feeds ParseRequest arbitrary text, and matches whatever it accepts. Anything but an InputError,
// and any match that contradicts itself, is a finding.

#include <cstdint>
#include <cstdlib>
#include <string_view>
#include <vector>

#include "model/match/fit.h"
#include "model/match/workers.h"
#include "model/text/error.h"
#include "policies/selection/selection.h"

namespace orslot {
namespace {

constexpr int64_t kSteps = 200'000;  // Enough to branch, and few enough for many inputs a second.

void Check(bool holds) {
  if (!holds) std::abort();
}

Room TwoSockets(bool shares_cards) {
  const Resources socket = {
      {"cpu", 18 * kUnit}, {"memory", Amount{64} << 30}, {"nvidia.com/gpu", 2 * kUnit}};
  Room room{.free = socket, .sockets = {{socket}, {socket}}};
  room.free += socket;
  if (shares_cards) room.cards = {{kUnit, 0}, {kUnit, 0}, {kUnit, 1}, {kUnit, 1}};
  return room;
}

void Match(const Request& request, const Selection& policy, const Room& room) {
  std::vector<Demand> choices;
  for (const Mix& mix : request.listed) {
    Check(IsMixOf(request, mix.counts));
    Check(Fits(mix.demand, room) == Place(mix.demand, room).has_value());
    Check(Fits(mix.demand, room) != FindShortfall(mix.demand, room).has_value());
    if (choices.size() < 3) choices.push_back(mix.demand);
  }
  Effort effort(kSteps);
  const Offer offer{room, kAllShapes, [](const Resources& r) { return ToUnits(kCpu, r[kCpu]); },
                    &effort};
  if (const std::optional<Counts> counts = policy.BestMix(request, offer)) {
    Check(IsMixOf(request, *counts));
    const Mix mix = MakeMix(request, *counts);
    const std::optional<Footprint> footprint = Place(mix.demand, room);
    Check(footprint && room.free.Covers(footprint->total));
    Check(policy.Cost(request, mix, offer) >= 0);
  }
  const std::vector<WorkerSite> sites(2, {&room, kAllShapes});
  const WorkerPlan plan = PlanWorkers(choices, sites, 5);
  Check(plan.assignments.empty() ? plan.most < 5 : plan.assignments.size() == 5);
}

}  // namespace
}  // namespace orslot

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace orslot;
  const std::string_view text(reinterpret_cast<const char*>(data), size);
  try {
    const Request request = ParseRequest(text, {});
    Match(request, SelectionNamed(request.select), TwoSockets(size % 2 == 0));
  } catch (const InputError& error) {
    Check(error.what()[0] != '\0');
  }
  return 0;
}
