// All that policies know of a node, but for how full it is. No device's name is a part of it.

#pragma once

#include <span>
#include <string>
#include <vector>

#include "model/graph/card_parts.h"
#include "model/graph/options.h"
#include "model/match/room.h"

namespace orslot {

struct NodeKind {
  // Of a type that is had by claims.
  struct Devices {
    std::string resource;
    std::string counter;
    Labels labels;  // The kind's, and the type's attributes.
    auto operator<=>(const Devices&) const = default;
  };

  Room empty;
  Supply supply;
  Labels labels;  // Those among GraphOptions::kind_labels.
  Keywords keywords;
  Room recovered;  // As `empty`, once all its devices are ready.
  std::vector<Devices> devices;
  CardParts parts;
  auto operator<=>(const NodeKind&) const = default;

  // What a rule's selector sees of one of the resources that a pod holds here.
  const Labels& LabelsOf(std::string_view resource, const Resources& held) const;
  // How much of a resource a selector selects, once recovered.
  Amount Selected(std::string_view resource, const Labels& selector) const;
};

// All of a node's stocks. Where it offers a resource in another way too, no claim is made for it.
std::vector<DeviceStock> StocksOf(const NodeSpec& node, std::span<const DeviceStock> by_claims,
                                  const std::string& gpu_resource);
NodeKind KindOf(const NodeSpec& node, std::span<const Resources> sockets,
                std::span<const DeviceStock> stocks, const GraphOptions& options);

}  // namespace orslot
