#include "policies/placement/gpu_demand.h"

#include <algorithm>

#include "policies/state/prepared_request.h"

namespace orslot {
namespace {

constexpr size_t kSamplesKept = 4096;
// Learning reads every sample, so it waits until this part of them is new.
constexpr size_t kNewOneIn = 32;
// With each pod that comes, the chance that a card gets no further one.
constexpr double kGivingUp = 0.05;

// The part of a shape's constraints that concerns `label`.
Constraints Concerning(const std::string& label, const Constraints& pod, const Settings& shape) {
  Constraints part{.affinity = pod.affinity};
  for (const Labels* selector : {&shape.node_selector, &pod.selector}) {
    if (const auto found = selector->find(label); found != selector->end()) {
      part.selector.insert(*found);
    }
  }
  for (std::vector<NodeRequirement>& term : part.affinity) {
    std::erase_if(term, [&](const NodeRequirement& rule) { return rule.key != label; });
    if (term.empty()) return {part.selector};
  }
  return part;
}

}  // namespace

void GpuDemand::Observe(const PreparedRequest& prepared) {
  const auto first = std::ranges::find_if(prepared.candidates(), [&](const auto& candidate) {
    return candidate->demand.total[config_.gpu_resource] > 0;
  });
  if (first == prepared.candidates().end()) return;
  if (counted_version_ != graph_.kinds_version()) CountGpus();

  const Resources& total = (*first)->demand.total;
  memory_.samples.push_back(
      {total[config_.gpu_resource], total[kCpu], total[kMemory], AcceptedModels(prepared)});
  if (memory_.samples.size() > kSamplesKept) memory_.samples.pop_front();
  if (++memory_.unlearned * kNewOneIn < memory_.samples.size()) return;
  memory_.unlearned = 0;
  memory_.cpu_per_gpu = MedianPerGpu(&Sample::cpu);
  memory_.memory_per_gpu = MedianPerGpu(&Sample::memory);
  LearnLeftovers();
  LearnScarcity();
}

double GpuDemand::Scarcity(const NodeKind& kind) const {
  if (memory_.scarcity.empty()) return 0;
  const auto model = kind.labels.find(config_.gpu_model_label);
  if (model == kind.labels.end()) return 0;
  const auto found = memory_.scarcity.find(model->second);
  return found != memory_.scarcity.end() ? found->second : 0;
}

void GpuDemand::CountGpus() {
  counted_version_ = graph_.kinds_version();
  gpus_by_model_.clear();
  for (const auto& [kind, nodes] : graph_.kinds()) {
    const auto gpus = static_cast<double>(kind.empty.free[config_.gpu_resource]);
    const auto model = kind.labels.find(config_.gpu_model_label);
    if (gpus > 0) gpus_by_model_[model != kind.labels.end() ? model->second : ""] += gpus * nodes;
  }
}

std::vector<std::string> GpuDemand::AcceptedModels(const PreparedRequest& prepared) const {
  const std::string& label = config_.gpu_model_label;
  std::vector<Constraints> ways;
  for (const Shape& shape : prepared.request().shapes) {
    ways.push_back(Concerning(label, prepared.requirements().constraints, *shape.settings));
    if (ways.back() == Constraints()) return {};
  }
  std::vector<std::string> accepted;
  for (const auto& [model, gpus] : gpus_by_model_) {
    const Labels labels = model.empty() ? Labels() : Labels{{label, model}};
    const auto selects = [&](const Constraints& way) { return way.Selects("", labels); };
    if (std::ranges::any_of(ways, selects)) accepted.push_back(model);
  }
  if (accepted.size() == gpus_by_model_.size()) accepted.clear();
  return accepted;
}

double GpuDemand::MedianPerGpu(Amount Sample::*resource) const {
  std::map<double, double> gpus_by_ratio;
  double to_go = 0;
  for (const Sample& sample : memory_.samples) {
    const auto gpus = static_cast<double>(sample.gpus);
    gpus_by_ratio[static_cast<double>(sample.*resource) / gpus] += gpus;
    to_go += gpus / 2;
  }
  for (const auto& [ratio, gpus] : gpus_by_ratio) {
    to_go -= gpus;
    if (to_go <= 0) return ratio;
  }
  return 0;
}

// A card takes the next share that fits, and leaves what that smaller room would. An unused card
// leaves nothing: any pod can have it.
void GpuDemand::LearnLeftovers() {
  std::array<double, kCardSteps + 1> pods_by_size{};
  for (const Sample& sample : memory_.samples) {
    ++pods_by_size[(std::min(sample.gpus, kUnit) + kCardStep - 1) / kCardStep];
  }
  for (size_t free = 1; free < kCardSteps; ++free) {
    double weight = kGivingUp * static_cast<double>(memory_.samples.size());
    double sum = weight * static_cast<double>(free * kCardStep);
    for (size_t size = 1; size <= free; ++size) {
      weight += pods_by_size[size];
      sum += pods_by_size[size] * memory_.leftovers[free - size];
    }
    memory_.leftovers[free] = sum / weight;
  }
}

void GpuDemand::LearnScarcity() {
  std::map<std::vector<std::string>, double> asked_by_models;
  double asked = 0;
  for (const Sample& sample : memory_.samples) {
    asked_by_models[sample.models] += static_cast<double>(sample.gpus);
    asked += static_cast<double>(sample.gpus);
  }
  double capacity = 0;
  for (const auto& [model, gpus] : gpus_by_model_) capacity += gpus;

  memory_.scarcity.clear();
  for (const auto& [models, gpus] : asked_by_models) {
    double supply = 0;
    for (const std::string& model : models) {
      if (gpus_by_model_.contains(model)) supply += gpus_by_model_.at(model);
    }
    if (supply == 0) continue;
    for (const std::string& model : models)
      memory_.scarcity[model] += gpus / asked / (supply / capacity);
  }
}

}  // namespace orslot
