// A JobSet's group is the pods of all its Jobs that ask to be in it, anew at each restart. Where it
// makes some Jobs only once others are ready, each lot starts together.

#include <algorithm>
#include <map>

#include "codec/adapters/registry.h"
#include "codec/annotations.h"
#include "codec/fields.h"

namespace orslot {
namespace {

constexpr std::string_view kJobSets = "jobsets.jobset.x-k8s.io";

std::optional<FoundGroup> FindJobSet(const OwnedPod& member) {
  const std::string name = member.label("jobset.sigs.k8s.io/jobset-name").str();
  if (name.empty()) return std::nullopt;
  FoundGroup found = FoundGroup::Declared(KeyOf(kJobSets, member.ns, name) + GroupSpec::kMark +
                                              member.label("jobset.sigs.k8s.io/jobset-uid").str(),
                                          {kJobSets, {.kind = "JobSet", .name = name}});
  found.spec.part = member.label("jobset.sigs.k8s.io/replicatedjob-name").str();
  found.spec.incarnation = 1 + ReadOrdinal(member.label("jobset.sigs.k8s.io/restart-attempt"));
  return found;
}

std::optional<Declared> ReadJobSet(Value set) {
  const auto asks = [](Value object) {
    return AnnotationsOf(object)[annotation::kWorkers].text() == "auto";
  };
  const std::map<std::string_view, int> stage_of = StagesOfJobSet(set["spec"]);
  std::map<int, int64_t> pods;  // By stage.
  for (const Value entry : set["spec"]["replicatedJobs"]) {
    const int stage = stage_of.at(entry["name"].text());
    const Value job = entry["template"]["spec"];
    if (asks(job["template"]) || asks(set)) {  // A JobSet hands its annotations down.
      pods[stage] += int64_t{ReadPodCount(entry["replicas"], 1)} * PodsOfJob(job);
    }
  }
  Declaration declaration{.replicas = HasStopped(set) ? 0 : 1};
  for (const auto& [stage, count] : pods) {
    declaration.stages.push_back(static_cast<int>(std::clamp<int64_t>(count, 1, kMaxWorkers)));
  }
  for (const auto& [name, stage] : stage_of) {
    if (pods.size() < 2 || !pods.contains(stage)) continue;
    declaration.stage_of.emplace(name, std::distance(pods.begin(), pods.find(stage)));
  }
  if (declaration.stages.empty()) return std::nullopt;
  return Declared{KeyOf(kJobSets, ReadNamespace(set), ReadName(set)), declaration};
}

}  // namespace

std::map<std::string_view, int> StagesOfJobSet(Value spec) {
  const bool in_order = spec["startupPolicy"]["startupPolicyOrder"].text() == "InOrder";
  std::map<std::string_view, int> stage_of;
  for (const Value entry : spec["replicatedJobs"]) {
    int stage = in_order ? static_cast<int>(stage_of.size()) : 0;
    for (const Value needed : entry["dependsOn"]) {
      stage = std::max(stage, stage_of[needed["name"].text()] + 1);
    }
    stage_of[entry["name"].text()] = stage;
  }
  return stage_of;
}

Adapter JobSetAdapter() {
  return {kJobSets, {"/apis/jobset.x-k8s.io/v1alpha2/jobsets"}, FindJobSet, ReadJobSet};
}

}  // namespace orslot
