// What is free on one node, what a pod needs of one node, and what it then holds there. Matching
// sees a node only as a Room, so equal nodes share one result.

#pragma once

#include <compare>
#include <optional>
#include <string>
#include <vector>

#include "model/resources.h"

namespace orslot {

struct Room {
  struct Socket {
    // Only the resources that the topology divides. Any other belongs to the node as a whole.
    Resources free;
    bool idle = true;  // No pod has a part of it, so it can be held whole.
    auto operator<=>(const Socket&) const = default;
  };
  struct Card {
    Amount free = kUnit;
    int socket = 0;
    auto operator<=>(const Card&) const = default;
  };

  // Never negative. Includes `pods`, custom resources, and the sum of `cards` as the GPU resource.
  // Pods with no socket assignment lower only this, so it can be less than the sockets' sum.
  Resources free;
  std::vector<Socket> sockets;  // At least one.
  std::vector<Card> cards;      // Empty unless the node shares its GPUs.
  bool idle = true;             // Only daemons run here, so it can be held whole.
  auto operator<=>(const Room&) const = default;
};

// What one pod needs of one node.
struct Demand {
  // Everything, however it is laid out. Callers may raise it, for sidecars and the `pods` slot;
  // what they add may lie anywhere on the node.
  Resources total;

  // Whether the pod may come to hold more than `total`: a whole socket or node.
  bool exclusive() const;
};

// What one pod holds on one node. Stored in its grant, so that it survives a restart.
struct Footprint {
  struct SocketShare {
    int socket = 0;
    Resources resources;
    bool whole = false;  // Nobody else may have a part of it.
    auto operator<=>(const SocketShare&) const = default;
  };
  struct CardShare {
    int card = 0;
    Amount amount = 0;
    auto operator<=>(const CardShare&) const = default;
  };

  Resources total;  // With all that a whole socket or node contains.
  std::vector<SocketShare> sockets;
  std::vector<CardShare> cards;
  bool whole_node = false;
  auto operator<=>(const Footprint&) const = default;
};

// Takes `footprint` out of `room`, stopping at zero. Sockets and cards that the room lacks are
// passed over: a node's topology can change under a running pod.
void Occupy(const Footprint& footprint, Room& room);

}  // namespace orslot
