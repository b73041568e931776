// How busy each pool of nodes has lately been, and so what holding a part of it costs other pods. A
// pool is the nodes of one GPU model, or those without any.

#pragma once

#include <map>
#include <optional>
#include <string>

#include "model/graph/graph.h"

namespace orslot {

class Congestion {
 public:
  // Of one resource in one pool. Sums over time, in which older moments weigh less.
  struct Load {
    double capacity = 0;
    double held = 0;
    double holders = 0;
    double speeds = 0;  // Of those.
  };
  using Pool = std::map<std::string, Load, std::less<>>;

  struct Memory {
    std::optional<Time> measured;
    std::map<std::string, Pool, std::less<>> pools;
  };

  // Keeps both.
  Congestion(const Graph& graph, const std::string& gpu_model_label)
      : graph_(graph), label_(gpu_model_label) {}

  // Looking at every node takes time, so nothing is measured until a pod needs it.
  void Watch(Time now);
  // The graph has been as it is up to `now`.
  void Advance(Time now);

  // The seconds that other pods are taken to lose for each second that `resources` are held: the
  // number of the pool's average pods that they displace, times the cube of the share that is in
  // use, for the resource where that is most. So a pool that is half idle is nearly free.
  // The cube stands in for what a pool is worth. Where pods say that, `by_speed`, each counts by
  // its speed, and the share is taken as it is.
  double Surcharge(const Resources& resources, const NodeKind& kind, bool by_speed) const;

  const Memory& memory() const { return memory_; }
  void Recall(Memory memory) { memory_ = std::move(memory); }

 private:
  std::string_view PoolOf(const NodeKind& kind) const;
  void Measure(double weight);

  const Graph& graph_;
  const std::string& label_;
  Memory memory_;
};

}  // namespace orslot
