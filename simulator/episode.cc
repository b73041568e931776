#include "simulator/episode.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <stdexcept>

#include "model/text/error.h"

namespace orslot {
namespace {

constexpr Duration kFirstIdleStep = std::chrono::minutes(1);
constexpr Duration kLongestIdle = std::chrono::days(365);

double CappedShare(Amount part, Amount whole) {
  return whole > 0 ? std::min(1.0, static_cast<double>(part) / static_cast<double>(whole)) : 0;
}

Pod InShape(const Job& job, size_t shape) {
  return Rewritten(job.pod, fmt::format("shape {}", shape), [&](Request& request) {
    request.shapes = {request.shapes[shape]};
    request.shapes[0].after = {};  // When is the agent's choice.
    request.select = "preferred";
  });
}

}  // namespace

Scenario::Scenario(Cluster nodes, Workload jobs, SchedulerConfig settings)
    : cluster(std::move(nodes)), config(std::move(settings)) {
  RequireRunTimes(jobs);
  Simulation simulation(cluster, config);
  std::set<std::string> names;
  for (Job& job : jobs) {
    if (job.pod.pending->group.workers > 1 || job.request().chooses_size) {
      throw InputError(fmt::format("line {}: the environment takes no workers", job.line));
    }
    if (!simulation.CouldEverRun(job.pod)) continue;
    most_shapes = std::max(most_shapes, job.request().shapes.size());
    for (const Shape& shape : job.request().shapes) {
      for (const auto& [name, amount] : shape.resources) names.insert(name);
    }
    workload.push_back(std::move(job));
  }
  if (workload.empty()) throw InputError("no job could ever run on this cluster");
  resources.assign(names.begin(), names.end());
}

Episode::Episode(std::shared_ptr<const Scenario> scenario, size_t first, size_t count,
                 size_t visible)
    : scenario_(std::move(scenario)),
      visible_(visible),
      simulation_(scenario_->cluster, scenario_->config) {
  for (size_t i = 0; i < count; ++i) {
    jobs_.push_back(scenario_->workload.at(first + i));
    jobs_.back().arrival -= scenario_->workload[first].arrival;
  }
  for (const NodesView::Load& load : simulation_.Nodes().loads) largest_.RaiseTo(load.empty->free);
  SkipToChoice();
}

void Episode::Start(size_t candidate, size_t shape) {
  if (!candidates_.at(candidate).shapes.at(shape).fits) {
    throw std::out_of_range("that shape does not fit");
  }
  const auto chosen = waiting_.begin() + static_cast<ptrdiff_t>(candidate);
  simulation_.Submit(*chosen->job, chosen->pods[shape]);
  waiting_.erase(chosen);
  idle_ = {};
  SkipToChoice();
}

void Episode::Wait() {
  if (finished() || stalled()) return;
  Advance();
  SkipToChoice();
}

std::vector<std::vector<double>> Episode::Free() const {
  const NodesView cluster = simulation_.Nodes();
  std::vector<std::vector<double>> free;
  for (const NodesView::Node& node : cluster.nodes) {
    const auto& [empty, room] = cluster.loads[node.load];
    std::vector<double>& shares = free.emplace_back();
    for (const std::string& name : scenario_->resources) {
      shares.push_back(CappedShare(room.free[name], empty->free[name]));
    }
  }
  return free;
}

double Episode::Slowdown() const {
  double sum = 0;
  const auto add = [&](const Job& job, Duration until) {
    sum += Seconds(until - job.arrival) / Seconds(job.ShortestRunTime());
  };
  for (const Fate& fate : simulation_.fates())
    add(*fate.job, std::min(fate.end, simulation_.now()));
  for (const Waiting& waiting : waiting_) add(*waiting.job, simulation_.now());
  return sum;
}

bool Episode::finished() const {
  return simulation_.fates().size() == jobs_.size() &&
         std::ranges::count(simulation_.fates(), Fate::Stage::kRunning, &Fate::stage) == 0;
}

bool Episode::stalled() const { return idle_ >= kLongestIdle; }

Duration Episode::NextEvent() const {
  return std::min(simulation_.next_ending(),
                  arrived_ < jobs_.size() ? jobs_[arrived_].arrival : Duration::max());
}

// With no event ahead, only accrual can still help: look again at ever longer steps.
void Episode::Advance() {
  const Duration step = expects_event() ? Duration(0) : std::max(idle_, kFirstIdleStep);
  idle_ += step;
  simulation_.AdvanceTo(expects_event() ? NextEvent() : simulation_.now() + step);
}

void Episode::Look() {
  for (; arrived_ < jobs_.size() && jobs_[arrived_].arrival <= simulation_.now(); ++arrived_) {
    waiting_.push_back({&jobs_[arrived_]});
  }
  candidates_.clear();
  for (size_t i = 0; i < std::min(visible_, waiting_.size()); ++i) {
    auto& [job, pods] = waiting_[i];
    Candidate& candidate =
        candidates_.emplace_back(Candidate{job->pod.ref.name, now() - Seconds(job->arrival)});
    for (const Shape& shape : job->request().shapes) {
      const size_t index = candidate.shapes.size();
      if (index == pods.size()) pods.push_back(InShape(*job, index));
      Way way{shape.label, Seconds(shape.duration.value_or(Duration(0)))};
      for (const std::string& name : scenario_->resources) {
        way.demand.push_back(
            CappedShare(shape.resources[name] * job->request().min_slots, largest_[name]));
      }
      way.fits = simulation_.WouldStart(pods[index]);
      candidate.shapes.push_back(std::move(way));
    }
  }
}

void Episode::SkipToChoice() {
  const auto can_start = [](const Candidate& candidate) {
    return std::ranges::any_of(candidate.shapes, &Way::fits);
  };
  for (Look(); std::ranges::none_of(candidates_, can_start) && !finished() && !stalled(); Look()) {
    Advance();
  }
}

}  // namespace orslot
