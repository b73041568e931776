#include "policies/placement/registry.h"

#include <array>

#include "model/text/error.h"
#include "policies/names.h"

namespace orslot {
namespace {

struct PlacementEntry {
  std::string_view name;
  std::unique_ptr<Placement> (*make)(const SchedulerConfig&, const Graph&);
};

constexpr std::array<PlacementEntry, 4> kPolicies = {{{"default", MakeLeastWaste},
                                                      {"first-fit", MakeFirstFit},
                                                      {"best-fit", MakeBestFit},
                                                      {"spread", MakeSpread}}};

}  // namespace

void CheckPlacementName(std::string_view name) { EntryNamed(kPolicies, name, "placement"); }

std::unique_ptr<Placement> MakePlacement(const SchedulerConfig& config, const Graph& graph) {
  return EntryNamed(kPolicies, config.placement, "placement").make(config, graph);
}

}  // namespace orslot
