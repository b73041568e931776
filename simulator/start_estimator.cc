#include "simulator/start_estimator.h"

#include <algorithm>
#include <map>
#include <set>
#include "simulator/simulation.h"

namespace orslot {
namespace {

// A start is a guess if its node has by then been left by a pod whose end was one.
std::vector<bool> FindGuesses(const Snapshot& snapshot, const std::vector<Fate>& fates) {
  std::map<std::string, Duration> guessed_from;  // By node.
  const auto note = [&](const std::string& node, Duration end) {
    Duration& from = guessed_from.try_emplace(node, end).first->second;
    from = std::min(from, end);
  };
  for (const Snapshot::Running& running : snapshot.running) {
    if (running.guess) note(running.pod.node, running.end - snapshot.now);
  }
  std::multimap<Duration, size_t> by_start;
  for (size_t i = 0; i < snapshot.waiting.size(); ++i) {
    if (!fates[i].runs.empty()) by_start.emplace(fates[i].start(), i);
  }
  std::vector<bool> guesses(snapshot.waiting.size());
  for (const auto& [start, i] : by_start) {
    const Fate::Run& run = fates[i].runs.front();
    const auto from = guessed_from.find(run.node);
    guesses[i] = from != guessed_from.end() && from->second <= start;
    if (guesses[i] || !run.declared) note(run.node, run.end);
  }
  return guesses;
}

// Each pod of a group tells of the whole.
void SpreadOverGroups(const Snapshot& snapshot, std::vector<StartEstimates::Start>& starts) {
  std::map<std::string, ExpectedStart> of_group;
  for (const bool spreading : {false, true}) {
    for (size_t i = 0; i < starts.size(); ++i) {
      const std::string& key = snapshot.waiting[i].pending->group.key;
      if (key.empty()) continue;
      ExpectedStart& own = starts[i].expected;
      ExpectedStart& group = of_group[key];
      if (spreading) own = group;
      group = {std::min(group.at, own.at), group.guess || own.guess};
    }
  }
}

}  // namespace

StartEstimates EstimateStarts(const Snapshot& snapshot, const SchedulerConfig& config,
                              const std::function<bool()>& keep_going) {
  StartEstimates estimates;
  if (snapshot.waiting.empty()) return estimates;
  Simulation simulation(snapshot, config);
  while (simulation.waiting() > 0 && keep_going() && simulation.Step()) {
  }

  const std::vector<bool> guesses = FindGuesses(snapshot, simulation.fates());
  for (size_t i = 0; i < snapshot.waiting.size(); ++i) {
    ExpectedStart expected;
    if (const Fate& fate = simulation.fates()[i]; !fate.runs.empty()) {
      expected = {std::chrono::ceil<std::chrono::seconds>(snapshot.now + fate.start()), guesses[i]};
    }
    estimates.starts.push_back({snapshot.waiting[i].ref, expected});
    estimates.holds_until = std::min(estimates.holds_until, expected.at);
  }
  SpreadOverGroups(snapshot, estimates.starts);
  for (const Snapshot::Running& running : snapshot.running) {
    estimates.holds_until = std::min(estimates.holds_until, running.end);
  }
  return estimates;
}

}  // namespace orslot
