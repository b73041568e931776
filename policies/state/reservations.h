// Nodes that are being emptied for a starving workload.

#pragma once

#include <algorithm>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "model/graph/graph.h"
#include "policies/queue_key.h"

namespace orslot {

struct Reservation {
  // It binds only the pods behind this one, so no two pods can keep each other waiting.
  QueueKey holder;
  Time ready = kNever;  // When the node will serve, if declared durations tell.
  // Its start is far off, so it bars only a pod that declares that it would outlast `ready`.
  bool open = false;

  // Whether a pod behind the holder must keep off. `ends` is kNever if it may not backfill.
  bool Bars(Time ends) const {
    if (open && (ready == kNever || ends == kNever)) return false;
    return ready == kNever || ends > ready;
  }
};

// What a team's foremost starving workload keeps from that team's younger work, of its guarantee or
// of its limit. Other teams' work is not bound: its borrowers are evicted when the time comes.
struct TeamReservation {
  enum Of { kGuarantee, kLimit };

  QueueKey holder;
  std::string team;     // The holder's, which may lie below the one that has the reservation.
  Time ready = kNever;  // As in Reservation.
  std::map<NodeId, Resources> parts;  // What it is to hold, and where.

  bool operator==(const TeamReservation&) const = default;
  bool Bars(Time ends) const { return ready == kNever || ends > ready; }
};

class Reservations {
 public:
  const Reservation* On(NodeId node) const {
    return node < by_node_.size() && by_node_[node] ? &*by_node_[node] : nullptr;
  }
  std::span<const NodeId> Of(const QueueKey& holder) const {
    const auto found = by_holder_.find(holder);
    return found != by_holder_.end() ? found->second : std::span<const NodeId>();
  }
  const std::map<QueueKey, std::vector<NodeId>>& by_holder() const { return by_holder_; }
  bool IsClosed(NodeId node) const { return On(node) != nullptr && !On(node)->open; }
  // Of those that are.
  size_t count() const { return count_; }
  // Changes when a node is reserved.
  uint64_t version() const { return version_; }

  // Requires that neither the holder nor any of the nodes has one. `open` is sorted.
  void Add(const Reservation& reservation, std::vector<NodeId> nodes,
           std::span<const NodeId> open) {
    for (const NodeId node : nodes) {
      if (node >= by_node_.size()) by_node_.resize(node + 1);
      by_node_[node].emplace(reservation).open = std::ranges::binary_search(open, node);
    }
    count_ += nodes.size() - open.size();
    ++version_;
    by_holder_.emplace(reservation.holder, std::move(nodes));
  }

  // Returns the nodes that it had.
  std::vector<NodeId> Remove(const QueueKey& holder) {
    auto removed = by_holder_.extract(holder);
    if (!removed) return {};
    for (const NodeId node : removed.mapped()) {
      count_ -= IsClosed(node) ? 1 : 0;
      by_node_[node].reset();
    }
    return std::move(removed.mapped());
  }

 private:
  std::vector<std::optional<Reservation>> by_node_;
  std::map<QueueKey, std::vector<NodeId>> by_holder_;
  size_t count_ = 0;
  uint64_t version_ = 0;
};

}  // namespace orslot
