// How much of the cluster is guaranteed to nobody. A pool is a resource on the nodes that some
// guarantee selects.

#pragma once

#include <span>
#include <string>
#include <vector>

#include "model/graph/graph.h"
#include "policies/state/teams/teams.h"

namespace orslot {

// What one pod holds, or would.
struct Use {
  NodeId node = 0;
  const Resources* held = nullptr;
  bool non_preemptible = false;  // As Booking::non_preemptible.
};

class Pools {
 public:
  explicit Pools(const Graph& graph) : graph_(graph) {}

  // With nothing counted.
  void Reset(const Teams& teams);
  // Counts what can never be reclaimed and no guarantee protects; -1 takes it back.
  void CountNonPreemptible(const Use& use, int times);

  bool empty() const { return pools_.empty(); }
  bool IsGuaranteed(std::string_view resource) const;
  // Whether they could run without being preemptible, and leave every guarantee its room.
  bool HasRoomForNonPreemptible(std::span<const Use> uses) const;
  // Why the team's guarantee, or its children's, cannot be kept; empty if it can.
  std::string Overcommitment(const Team& team) const;

 private:
  struct Pool {
    Labels node_selector;
    std::string resource;
    __int128 promised = 0;
    __int128 non_preemptible = 0;
    mutable __int128 capacity = 0;

    bool Holds(const QuotaRule& rule) const {
      return rule.resource == resource && HasAll(rule.node_selector, node_selector);
    }
  };

  Amount PartOf(const Pool& pool, const Use& use) const;
  void Measure() const;

  const Graph& graph_;
  std::vector<Pool> pools_;
  mutable std::optional<uint64_t> measured_at_;  // A Graph::kinds_version.
};

}  // namespace orslot
