#include "codec/groups.h"

#include <fmt/format.h>

#include <algorithm>

#include "codec/annotations.h"
#include "codec/fields.h"
#include "codec/owners.h"
#include "model/text/error.h"

namespace orslot {
namespace {

constexpr std::string_view kNamedGroup = "group/";

std::optional<FoundGroup> FindBy(std::span<const Adapter> adapters, const OwnedPod& member) {
  for (const Adapter& adapter : adapters) {
    if (std::optional<FoundGroup> found = adapter.find(member)) return found;
  }
  return std::nullopt;
}

// The owner tells of the members that have succeeded and gone, and whether it makes any more.
Grouping OfOwner(const OwnedPod& member, GroupSpec spec) {
  spec.key = KeyOfOwner(member.owner.uid);
  for (const Adapter& adapter : ControllerAdapters()) {
    const std::optional<FoundGroup> found = adapter.find(member);
    if (found && found->spec.key == spec.key) return {spec, found->source};
    if (!found || found->key_of_owner.empty() || spec.sizing != GroupSpec::Sizing::kGiven) continue;
    spec.key = found->key_of_owner;
    spec.replica = found->spec.replica;
    return {spec, found->source};
  }
  return {spec, {"", member.controller}};
}

// An operator's own object knows its size better than the PodGroup that it has made from that.
Grouping OfPodGroup(const OwnedPod& member) {
  const std::optional<FoundGroup> named = FindBy(PodGroupAdapters(), member);
  if (!named) return {};
  const std::optional<FoundGroup> maker = FindBy(ControllerAdapters(), member);
  if (!maker || std::ranges::count(maker->pod_groups, named->source.object.name) == 0)
    return {named->spec, named->source};
  return {maker->spec, {maker->source.collection, named->source.object}};
}

Grouping FindGrouping(const OwnedPod& member, bool chooses_size) {
  const Value annotations = AnnotationsOf(member.pod);
  const Value workers = annotations[annotation::kWorkers];
  const Value name = annotations[annotation::kGroup];
  const bool is_auto = workers.text() == "auto";
  if (chooses_size) {
    if (name || (workers && !is_auto)) {
      (name ? name : workers).Fail("the shapes say how many workers there are: leave it out");
    }
    return OfOwner(member, {.sizing = GroupSpec::Sizing::kChosen});
  }
  if (name && (!workers || is_auto)) name.Fail("needs orslot.io/workers, with a number");
  if (!workers) return OfPodGroup(member);
  if (is_auto) {
    for (const auto adapters : {ControllerAdapters(), PodGroupAdapters()}) {
      if (const auto found = FindBy(adapters, member)) return {found->spec, found->source};
    }
    workers.Fail(
        "auto is for the pods of a Job, StatefulSet, Deployment, JobSet, LeaderWorkerSet, MPIJob "
        "or "
        "RayCluster: give a number, or name a PodGroup");
  }
  const GroupSpec spec{.workers = static_cast<int>(workers.AsInteger(1, kMaxWorkers))};
  if (name)
    return {{fmt::format("{}{}/{}", kNamedGroup, member.ns, name.AsString()), spec.workers}};
  if (!member.owner.uid.empty()) return OfOwner(member, spec);
  if (spec.workers > 1)
    workers.Fail("a pod without an owner needs orslot.io/group to name its group");
  return {spec};
}

void ReadOptions(Value annotations, GroupSpec& group) {
  const Value mix = annotations[annotation::kGroupMix];
  const Value within = annotations[annotation::kGroupWithin];
  if ((mix || within) && group.key.empty() && !annotations[annotation::kWorkers]) {
    (mix ? mix : within).Fail("needs orslot.io/workers, or a PodGroup");
  }
  if (mix) group.mix = mix.AsBool();
  if (!within) return;
  if (within.text() != "rack" && within.text() != "zone") {
    within.Fail("expected rack or zone, not " + Quote(within.text()));
  }
  group.within = within.text() == "rack" ? GroupSpec::Within::kRack : GroupSpec::Within::kZone;
}

// A jobspec that spans nodes describes workers.
void ApplyNodes(const Request& request, GroupSpec& group) {
  if (request.nodes == 1 && !request.chooses_size) return;
  if (group.sizing == GroupSpec::Sizing::kDeclared) {
    group.sizing = GroupSpec::Sizing::kGiven;
    group.workers = request.nodes;
  }
  if (!request.chooses_size && request.nodes != group.workers) {
    throw InputError(
        fmt::format("the jobspec asks for {0} nodes, and a pod has one: set {1}: \"{0}\"",
                    request.nodes, annotation::kWorkers));
  }
  group.mix &= request.nodes_mix;
  if (request.nodes_within == "rack") group.within = GroupSpec::Within::kRack;
  if (request.nodes_within == "zone" && group.within == GroupSpec::Within::kCluster) {
    group.within = GroupSpec::Within::kZone;
  }
}

constexpr std::string_view kNotIndexed = "only an Indexed Job can be: set completionMode: Indexed";

void CheckCanBeResized(Value workload, Value spec) {
  const Value controller = ControllerOf(workload);
  if (controller && KindOfOwner(controller) == Owner::Kind::kOther) {
    RefuseToResize(fmt::format("the {} that owns it would not follow", controller["kind"].text()));
  }
  if (RollsOut(workload)) {
    RefuseToResize("a rolling update would resize the group that runs: use strategy Recreate");
  }
  if (KindOfOwner(workload) != Owner::Kind::kJob) return;
  if (spec["completionMode"].text() != "Indexed") RefuseToResize(kNotIndexed);
  const auto or_one = [](Value count) { return count ? count.text() : "1"; };
  if (or_one(spec["parallelism"]) != or_one(spec["completions"])) {
    RefuseToResize("that sets parallelism and completions alike: make them equal");
  }
}

}  // namespace

Grouping ReadGrouping(const OwnedPod& member, const Request* request) {
  Grouping grouping = FindGrouping(member, request != nullptr && request->chooses_size);
  ReadOptions(AnnotationsOf(member.pod), grouping.spec);
  if (request != nullptr) ApplyNodes(*request, grouping.spec);
  const bool one_template =
      grouping.spec.key == KeyOfOwner(member.owner.uid) && member.owner.kind != Owner::Kind::kOther;
  if (one_template || (request != nullptr && request->nodes > 1)) grouping.alike = kMaxWorkers;
  return grouping;
}

bool HasPodGroup(Value pod) { return FindBy(PodGroupAdapters(), {pod}).has_value(); }

GroupSource ReadPodGroup(const OwnedPod& member) {
  return FindBy(PodGroupAdapters(), member).value_or(FoundGroup()).source;
}

void RefuseToResize(std::string_view why) {
  throw InputError(fmt::format(
      "its shapes choose the number of workers, so its owner must be resized, and {}", why));
}

void CheckOwnerCanBeResized(const OwnedPod& member) {
  if (member.owner.kind == Owner::Kind::kNone) {
    RefuseToResize("it has none: use an Indexed Job, a StatefulSet or a Deployment");
  }
  if (member.label("jobset.sigs.k8s.io/jobset-name") ||
      member.label("leaderworkerset.sigs.k8s.io/name") || member.controller.kind == "PyTorchJob") {
    RefuseToResize("its operator has told the pods their number already");
  }
  if (member.owner.kind == Owner::Kind::kJob &&
      !AnnotationsOf(member.pod)["batch.kubernetes.io/job-completion-index"]) {
    RefuseToResize(kNotIndexed);
  }
}

void FitToWorkload(Value workload, std::optional<int> replicas, Pending& pending) {
  const std::string_view kind = workload["kind"].text();
  const Value spec = kind == "CronJob" ? workload["spec"]["jobTemplate"]["spec"] : workload["spec"];
  const auto count = [&](std::string_view field, int unset) {
    return spec[field] ? static_cast<int>(spec[field].AsInteger(0, INT32_MAX)) : unset;
  };
  std::pair<int, std::string_view> at_once(replicas.value_or(count("replicas", 1)), "replicas");
  if (KindOfOwner(workload) == Owner::Kind::kJob) {
    at_once = {count("parallelism", 1), "parallelism"};
    if (count("completions", INT32_MAX) < at_once.first)
      at_once = {count("completions", 0), "completions"};
  }
  const auto [pods, field] = at_once;
  GroupSpec& group = pending.group;
  // A named group may draw its members from several workloads.
  if (group.key.starts_with(kNamedGroup)) pending.alike = std::max(pending.alike, pods);
  if (group.key != KeyOfOwner(pending.owner.uid)) return;

  if (group.sizing == GroupSpec::Sizing::kChosen) CheckCanBeResized(workload, spec);
  if (group.sizing == GroupSpec::Sizing::kDeclared) {
    if (pods > kMaxWorkers) {
      throw InputError(
          fmt::format("{} is {}, and a group has at most {} pods", field, pods, kMaxWorkers));
    }
    group.sizing = GroupSpec::Sizing::kGiven;
    group.workers = std::max(pods, 1);
  }
  if (pods > 0 && pods < group.workers) {  // Zero is a pause, not a limit.
    throw InputError(fmt::format("{} is {}, but {} is {}: the group could never start",
                                 annotation::kWorkers, group.workers, field, pods));
  }
  const bool several = group.workers > 1 || group.sizing == GroupSpec::Sizing::kChosen;
  if (kind == "StatefulSet" && several && spec["podManagementPolicy"].text() != "Parallel") {
    throw InputError(
        "an OrderedReady StatefulSet makes one pod at a time, so its workers could never start "
        "together: set podManagementPolicy: Parallel");
  }
}

}  // namespace orslot
