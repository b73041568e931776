// What the latest pods with GPUs have asked for, as a guess at what the next will. Until it has
// seen one, it expects nothing: all of its answers are zero.

#pragma once

#include <array>
#include <deque>
#include <map>
#include <string>
#include <vector>

#include "model/graph/graph.h"
#include "policies/config.h"

namespace orslot {

class PreparedRequest;

class GpuDemand {
 public:
  static constexpr Amount kCardStep = 10;
  static constexpr size_t kCardSteps = kUnit / kCardStep;

  struct Sample {
    Amount gpus = 0;
    Amount cpu = 0;
    Amount memory = 0;
    std::vector<std::string> models;  // Empty if any will do.
  };

  struct Memory {
    std::deque<Sample> samples;
    size_t unlearned = 0;
    double cpu_per_gpu = 0;
    double memory_per_gpu = 0;
    std::array<double, kCardSteps + 1> leftovers{};
    std::map<std::string, double> scarcity;
  };

  // Keeps both.
  GpuDemand(const SchedulerConfig& config, const Graph& graph) : config_(config), graph_(graph) {}

  void Observe(const PreparedRequest& prepared);

  // What comes with the median GPU that is asked for, in Amount per Amount.
  double cpu_per_gpu() const { return memory_.cpu_per_gpu; }
  double memory_per_gpu() const { return memory_.memory_per_gpu; }
  // How much of a card with this much free is expected never to be used.
  double Leftover(Amount free) const { return memory_.leftovers[free / kCardStep]; }
  // The demand that is tied to the node's GPU model, as a share of all demand, over that model's
  // share of the GPUs. Demand that accepts several models is spread over their GPUs.
  double Scarcity(const NodeKind& kind) const;

  const Memory& memory() const { return memory_; }
  void Recall(Memory memory) { memory_ = std::move(memory); }

 private:
  void CountGpus();
  std::vector<std::string> AcceptedModels(const PreparedRequest& prepared) const;
  double MedianPerGpu(Amount Sample::*resource) const;
  void LearnLeftovers();
  void LearnScarcity();

  const SchedulerConfig& config_;
  const Graph& graph_;
  Memory memory_;
  std::map<std::string, double> gpus_by_model_;
  uint64_t counted_version_ = 0;
};

}  // namespace orslot
