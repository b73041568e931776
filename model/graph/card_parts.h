// How much of a card one unit of a resource is, where a node has split its cards.

#pragma once

#include <map>
#include <span>
#include <string>

#include "model/graph/device_type.h"

namespace orslot {

struct CardPart {
  std::string card;  // The resource that stands for a whole one.
  int64_t numerator = 1;
  int64_t denominator = 1;
  auto operator<=>(const CardPart&) const = default;
};
using CardParts = std::map<std::string, CardPart, std::less<>>;

// For time slices, MIG slices and AMD's partitions. `capacity` is all that the node offers.
CardParts CardPartsOf(const Labels& labels, const Resources& capacity,
                      std::span<const DeviceStock> stocks, const std::string& gpu_resource);

// Of a slice on a node of which nothing is known.
CardPart PartOfMigSlice(std::string_view resource);

// Whether it names no more than a model of card. Any other may be meant for split ones.
bool SelectsWholeCards(const Labels& selector);

}  // namespace orslot
