// Teams and their pods, in a line each.

#pragma once

#include <fmt/format.h>

#include "codec/allocation_object.h"
#include "tests/unit/cluster/scenario.h"

namespace orslot {

// `spec` is the inside of a YAML map, in which "gpu" stands for the GPU's resource.
inline void SetTeam(World& world, const std::string& name, std::string spec) {
  for (size_t at = 0; (at = spec.find("{gpu", at)) != std::string::npos;) {
    spec.replace(++at, 3, kGpu);
  }
  const std::string object = fmt::format("{{metadata: {{name: {}}}, spec: {{{}}}}}", name, spec);
  world.SetAllocation(name, ReadAllocation(Document::Parse(object).root()).spec);
}

// A Job's pod in the namespace that its name has before the first "-".
inline PodTemplate Gpus(const std::string& name, int gpus, Labels annotations = {}) {
  return {.name = name,
          .request = Only("gpu: " + std::to_string(gpus)),
          .owner = kJob,
          .ns = name.substr(0, name.find('-')),
          .annotations = std::move(annotations)};
}

// The work NAME-0, NAME-1 and so on.
inline void SubmitGroup(World& world, PodTemplate pod, int workers) {
  pod.group = pod.name;
  pod.workers = workers;
  for (int i = 0; i < workers; ++i) {
    pod.name = pod.group + "-" + std::to_string(i);
    world.Submit(pod);
  }
}

inline BalanceView ViewOf(World& world, const std::string& team) {
  const std::vector<BalanceView> views = world.scheduler().Balances();
  return *std::ranges::find(views, team, &BalanceView::ns);
}

// Nodes n0, n1 and so on, with so many GPUs each.
class TeamsTest : public testing::Test {
 protected:
  void Build(int nodes, int gpus, SchedulerConfig config = {}) {
    Scenario& built = world_.emplace(std::move(config));
    for (int i = 0; i < nodes; ++i) built.SetNode(NodeWith("n" + std::to_string(i), 8, gpus));
  }
  void Team(const std::string& name, const std::string& spec) { SetTeam(*world_, name, spec); }
  bool Runs(const std::string& work) const {
    return !world_->works().at(work).uid.empty() && !world_->Where(work).empty();
  }
  // By name, once for each time.
  std::vector<std::string> Victims() const {
    std::vector<std::string> victims;
    for (const auto& [name, work] : world_->works()) {
      victims.insert(victims.end(), work.evicted, name);
    }
    return victims;
  }

  std::optional<Scenario> world_;
};

}  // namespace orslot
