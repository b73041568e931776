// Credits per unit-hour of each resource. The unit of what is counted in bytes is a GiB.

#pragma once

#include <map>
#include <string>
#include <vector>

#include "model/graph/node_kind.h"
#include "policies/balances/credits.h"

namespace orslot {

struct PriceRule {
  Labels node_selector;
  std::map<std::string, Rate, std::less<>> resources;
};

// For each resource, the first rule that selects the node and names the resource. A part of a card
// costs that part of a GPU's price, unless the rule is for such parts. All else costs nothing.
struct Prices {
  std::vector<PriceRule> rules;

  // A core 1, a GPU 20.
  static Prices Default(const std::string& gpu_resource);

  Rate RateOn(const NodeKind& kind, const Resources& resources) const;
  // On a node of which only some labels are known.
  Rate RateOf(const Resources& resources, const Labels& node_labels) const {
    return RateOn({.labels = node_labels}, resources);
  }
  // No node charges less, unless its GPUs are parts of cards.
  Rate LowestRateOf(const Resources& resources) const;
};

}  // namespace orslot
