// Placement policies: which node, of those where the chosen shape fits. `placement` names one.

#pragma once

#include <memory>

#include <any>
#include "model/graph/graph.h"
#include "policies/config.h"

namespace orslot {

class PreparedRequest;

class Placement {
 public:
  virtual ~Placement() = default;

  // Called once for each pod as it arrives, before it is placed.
  virtual void Observe(const PreparedRequest& /*prepared*/) {}

  // What it has learned from those, for another of its kind to go on from.
  virtual std::any Memory() const { return {}; }
  virtual void Recall(const std::any& /*memory*/) {}

  // Lower is better; ties go to the earlier node. `demand` fits `room`. Called once for each
  // distinct room in a search, up to thousands of times.
  virtual double Score(const Demand& demand, const NodeKind& kind, const Room& room) const = 0;
};

// Throws InputError for an unknown name. The policy may keep `config` and `graph`.
std::unique_ptr<Placement> MakePlacement(const SchedulerConfig& config, const Graph& graph);

}  // namespace orslot
