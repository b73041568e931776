#include "codec/pod_reader.h"

#include <fmt/format.h>

#include <algorithm>

#include "codec/admitted_pod.h"
#include "codec/annotations.h"
#include "codec/disruption_reader.h"
#include "codec/edited_pod.h"
#include "codec/fields.h"
#include "codec/groups.h"
#include "codec/owners.h"
#include "codec/pod_limits.h"
#include "codec/pod_rules_reader.h"
#include "codec/pod_spec.h"
#include "codec/pod_status.h"
#include "codec/stored.h"
#include "codec/target_container.h"
#include "codec/top_owner.h"
#include "model/text/error.h"
#include "policies/actions.h"
#include "policies/names.h"

namespace orslot {
namespace {

// A parsed request takes kilobytes however short its text, and each thread keeps its own.
constexpr size_t kRememberedRequests = 128;
constexpr size_t kRememberedLabels = 1024;
constexpr size_t kRememberedBytes = size_t{1} << 20;

int32_t ReadPriority(Value spec) {
  const Value priority = spec["priority"];
  return priority ? static_cast<int32_t>(priority.AsInteger(INT32_MIN, INT32_MAX)) : 0;
}

std::optional<Duration> ReadDeadline(Value spec) {
  const Value seconds = spec["activeDeadlineSeconds"];
  if (!seconds) return std::nullopt;
  return std::min<Duration>(std::chrono::seconds(seconds.AsInteger(0, INT32_MAX)), kMaxDuration);
}

// One that cannot be read must not end the pod sooner than its writer meant.
Duration ReadExtension(Value annotations) {
  try {
    return ReadDuration(annotations[annotation::kExtended]).value_or(Duration(0));
  } catch (const InputError&) {
    return kMaxDuration;
  }
}

void CheckKeys(Value annotations) {
  for (const Value entry : annotations) {
    const std::string_view key = entry.key();
    if (key.starts_with(kDomain) && std::ranges::count(annotation::kUsers, key) == 0 &&
        std::ranges::count(annotation::kOwn, key) == 0) {
      throw InputError("unknown annotation " + Quote(key) + Suggest(key, annotation::kUsers));
    }
  }
}

// Takes a written shape out of an ask that was read from the pod's spec.
void Restore(const State& state, PodRequirements& requirements) {
  const Original& original = state.original;
  const auto restore = [&](Resources& resources, const Resources& before) {
    for (const auto& [name, amount] : Resources(resources)) {
      if (Names(*requirements.request, name)) resources.Erase(name);
    }
    for (const auto& [name, amount] : before) resources.Set(name, amount);
  };
  restore(requirements.sizing.container.requests, original.container.requests);
  restore(requirements.sizing.container.limits, original.container.limits);
  for (const auto& [name, amount] : Resources(requirements.sizing.pod_level.limits)) {
    if (std::ranges::count(original.unlimited, name) > 0)
      requirements.sizing.pod_level.limits.Erase(name);
  }
  if (!original.image.empty()) requirements.image = original.image;
  for (const std::string& key : original.added_selectors)
    requirements.constraints.selector.erase(key);

  const Mix mix = MakeMix(*requirements.request, state.record.applied.counts);
  const std::vector<Toleration>& added =
      requirements.request->shapes[mix.first_shape].settings->tolerations;
  for (const size_t index : original.added_tolerations) {
    if (index < added.size()) std::erase(requirements.constraints.tolerations, added[index]);
  }
}

void Unpin(const std::string& node, Constraints& constraints) {
  for (std::vector<NodeRequirement>& term : constraints.affinity) {
    if (term.empty() || term.back() != NodeRequirement::IsNamed(node)) continue;
    term.pop_back();
    if (term.empty()) return constraints.affinity.clear();
  }
}

// One that cannot be read came with a copied pod, whose spec is then taken as it stands.
std::optional<State> ReadState(Value annotations, bool exists) {
  if (!annotations[annotation::kState]) return std::nullopt;
  try {
    return DecodeState(annotations[annotation::kState].text());
  } catch (const LaterVersionError&) {
    if (exists) throw;
  } catch (const InputError&) {
  }
  return std::nullopt;
}

// Without it, only a restart is the worse off.
std::shared_ptr<const Cleared> ReadCleared(Value annotations) {
  try {
    const Value stored = annotations[annotation::kCleared];
    return stored ? std::make_shared<Cleared>(DecodeCleared(stored.text())) : nullptr;
  } catch (const InputError&) {
    return nullptr;
  }
}

// What any pod that waits has, whether or not its request can be read.
void ReadGatesAndConditions(Value pod, Pending& pending) {
  for (const Value gate : pod["spec"]["schedulingGates"]) {
    (gate["name"].text() == kGate ? pending.gated : pending.other_gates) = true;
  }
  pending.nominated = pod["status"]["nominatedNodeName"].str();
  const Value conditions = pod["status"]["conditions"];
  const Value scheduled = FindEntry(conditions, "type", "PodScheduled");
  if (scheduled["reason"].text() == "Unschedulable") {
    pending.unschedulable = scheduled["message"] ? scheduled["message"].str() : "unschedulable";
  }
  const Value admitted = FindEntry(conditions, "type", kAdmittedCondition);
  if (admitted["status"].text() != "False") return;
  const std::string_view reason = admitted["reason"].text();
  pending.condition = {
      admitted["message"].str(), ReadTime(admitted["lastTransitionTime"]).value_or(Time()),
      reason == NameOf(WaitReason::kBlocked) || reason == NameOf(WaitReason::kHeld),
      ReadTime(admitted["lastProbeTime"])};
}

// Tells the pod as its user wrote it from the shape that it has been given.
void ReadShape(Value annotations, Value container, const Pod& pod, bool exists,
               PodRequirements& requirements, Pending& pending) {
  std::optional<State> state = ReadState(annotations, exists);
  if (exists && !state) {
    if (pending.gated) throw InputError("it has orslot's gate, but no readable orslot.io/state");
    requirements.advisory = true;
    requirements.sizing.floor = pod.requests;
    return;
  }
  if (!state) return;
  if (!state->record.pinned.empty()) Unpin(state->record.pinned, requirements.constraints);
  for (const std::string& name : state->original.tolerated_resources) {
    std::erase(requirements.constraints.tolerations, Toleration::OfResource(name));
    requirements.tolerated_resources.push_back(name);
  }
  if (!exists) {
    if (!IsMixOf(*requirements.request, state->record.applied.counts)) return;
    Restore(*state, requirements);
    pending.record = state->record;
    return;
  }

  if (WasEdited(*state, requirements)) {
    FollowEdit(container, pending.gated, *state, requirements);
  } else {
    Restore(*state, requirements);
  }
  pending.record = state->record;
  pending.replaceable &= !state->record.edited;
  // The webhook has made sure that this owner made it. Known kinds are told by their templates.
  if (pending.owner.kind == Owner::Kind::kOther && !state->owner.empty() &&
      state->owner != StableDigest(pending.owner.uid)) {
    RefuseToResize("the one that it names now did not make it");
  }
  const AppliedShape& applied = state->record.applied;
  const Delivery delivery = Deliver(requirements, applied);
  // Somebody has resized it since: it holds, and pays for, what it really requests.
  if (!pending.gated &&
      !requirements.sizing.Effective(delivery.resources.requests).Covers(pod.requests)) {
    requirements.sizing.floor = pod.requests;
  }
  if (const Value mark = annotations[annotation::kReplacing])
    pending.replacing = DecodeMark(mark.text()).lineage;
}

// Only cores and memory can be resized in place. A whole socket or node stays held whole.
void FollowShrinking(const Resources& requests, Footprint& footprint) {
  if (footprint.whole_node ||
      std::ranges::any_of(footprint.sockets, &Footprint::SocketShare::whole))
    return;
  for (const std::string_view resource : {kCpu, kMemory}) {
    Amount left = requests[resource];
    if (left == 0 || left >= footprint.total[resource]) continue;
    footprint.total.Set(resource, left);
    for (Footprint::SocketShare& share : footprint.sockets) {
      if (share.resources[resource] > left) share.resources.Set(resource, left);
      left -= share.resources[resource];
    }
  }
}

// What a later release has granted is not known, and must not be given twice.
std::optional<Grant> ReadGrant(Value annotations, Pod& pod) {
  if (!annotations[annotation::kGrant]) return std::nullopt;
  try {
    return DecodeGrant(annotations[annotation::kGrant].text(), pod.ref.uid);
  } catch (const LaterVersionError& error) {
    pod.problem = error.what();
    return Grant{annotations[annotation::kShape].str(),
                 {.whole_node = true},
                 pod.created,
                 std::nullopt,
                 true};
  }
}

}  // namespace

Pod PodReader::Read(Value object) {
  const Value metadata = object["metadata"];
  const Value spec = object["spec"];
  const Value status = object["status"];
  const Value annotations = metadata["annotations"];
  if (!metadata.is_map() || !spec.is_map()) object.Fail("expected a pod, with metadata and spec");

  Pod pod{{ReadNamespace(object), metadata["name"].str(), metadata["uid"].str()},
          spec["nodeName"].str()};
  if (pod.ref.uid.empty()) pod.ref.uid = pod.ref.ToString();  // As in a hand-written file.
  if (status["phase"].text() == "Succeeded") pod.phase = Pod::Phase::kSucceeded;
  if (status["phase"].text() == "Failed") {
    pod.phase = Pod::Phase::kFailed;
    pod.failure = status["reason"].str() + ": " + status["message"].str();
  }
  pod.deleting = bool(metadata["deletionTimestamp"]);
  pod.priority = ReadPriority(spec);
  const Sizing sizing = ReadSizing(spec, status, 0);
  pod.requests = sizing.Effective(sizing.container.requests);
  pod.created = ReadTime(metadata["creationTimestamp"]).value_or(Time());
  pod.started = ReadStart(status);
  if (pod.phase != Pod::Phase::kLive) {
    pod.finished = ReadFinish(object);
    pod.finish_is_exact = IsFinishExact(object);
  }

  const OwnedPod owned = Owned(object, pod.ref.ns);
  const std::string_view controller = owned.controller.kind;
  pod.daemon =
      (controller == "DaemonSet" || controller == "Node") && !annotations[annotation::kState];
  pod.endless = owned.owner.kind == Owner::Kind::kReplicated;

  pod.has_claims = spec["resourceClaims"].size() > 0 || status["extendedResourceClaimStatus"];
  pod.said_to_wait =
      FindEntry(status["conditions"], "type", kAdmittedCondition)["status"].text() == "False";
  const bool pending = pod.node.empty() && pod.phase == Pod::Phase::kLive;
  try {
    if (!pod.node.empty()) pod.grant = ReadGrant(annotations, pod);
    // An advisory pod is booked for more than it has ever requested.
    if (pod.grant && annotations[annotation::kState])
      FollowShrinking(pod.requests, pod.grant->footprint);
    pod.deadline = ReadDeadline(spec);
    pod.duration = ReadDuration(annotations[annotation::kDuration]);
    if (pending) return ReadPending(owned, pod, Stage::kStored);
    pod.member = ReadMember(owned, pod);
    pod.extension = ReadExtension(annotations);
    pod.ending = ReadEnding(object, pod);
    const bool is_up = pod.ending && pod.ending->reason == "TimeLimit";  // It has had its turn.
    if (pod.member && !is_up && (pod.deleting || pod.phase == Pod::Phase::kFailed)) {
      pod.lost = ReadAsWaiting(owned, pod);
    } else if (!pod.member && pod.phase == Pod::Phase::kLive &&
               AsksToMove(annotations, owned.owner)) {
      pod.movable = ReadAsWaiting(owned, pod);
    }
  } catch (const InputError& error) {
    pod.problem = error.what();
  }
  if (pending) {
    Pending unread{.annotated = AsksForUs(object, options_) || annotations[annotation::kState],
                   .top_owner = TopOwnerOf(owned)};
    ReadGatesAndConditions(object, unread);
    pod.pending = std::make_shared<Pending>(std::move(unread));
  } else {
    pod.disruption = ReadDisruption(owned, pod, options_);
    pod.anti_affinity = ReadAntiAffinity(object, pod.ref.ns);
    pod.cleared = ReadCleared(annotations);
    pod.run_time_key = RunTimeKeyOf(owned);
    pod.usage_labels = ReadUsageLabels(metadata["labels"]);
    pod.workload_name = ReadWorkloadName(owned, pod);
    if (!pod.ending) pod.ending = ReadEnding(object, pod);  // Whatever its `problem`.
  }
  return pod;
}

Pod PodReader::ReadNew(Value pod, const std::string& ns) { return ReadAlone(pod, ns, Stage::kNew); }

Pod PodReader::ReadWorkload(Value object, const std::string& ns, std::optional<int> replicas) {
  const Value spec = object["spec"];
  if (!spec["template"] && !spec["jobTemplate"]) return ReadAlone(object, ns, Stage::kTemplate);
  const std::string name = object["metadata"]["name"].str();
  const Owner owner{KindOfOwner(object), ns + "/" + name, "place/" + ns + "/" + name};
  const Value job = spec["jobTemplate"] ? spec["jobTemplate"]["spec"] : spec;
  Pod read =
      ReadPending({TemplateOf(object), ns, owner, RefTo(object)}, {{ns, name}},
                  job["suspend"].text() == "true" ? Stage::kSuspendedTemplate : Stage::kTemplate);
  if (owner.kind == Owner::Kind::kOther) return read;
  auto pending = std::make_shared<Pending>(*read.pending);
  FitToWorkload(object, replicas, *pending);
  read.pending = std::move(pending);
  return read;
}

Pod PodReader::ReadAlone(Value object, const std::string& ns, Stage stage) {
  const OwnedPod owned = Owned(object, ns);
  Pod pod = ReadPending(owned, {{ns, object["metadata"]["name"].str()}}, stage);
  if (pod.requirements->request->chooses_size) CheckOwnerCanBeResized(owned);
  return pod;
}

// Most bound pods are in no group, and only one whose size was chosen needs its request parsed.
std::shared_ptr<const GroupMember> PodReader::ReadMember(const OwnedPod& owned, const Pod& pod) {
  const Value annotations = AnnotationsOf(owned.pod);
  const bool granted_to_group = pod.grant && pod.grant->workers > 0;
  if (!granted_to_group && !annotations[annotation::kWorkers] &&
      !(pod.grant && HasPodGroup(owned.pod))) {
    return nullptr;
  }
  std::string source = SourceOf(annotations);
  const bool counted = ToDecimal(annotations[annotation::kWorkers].str()).has_value();
  const auto request = counted ? nullptr : RequestOf(annotations, source);
  const Grouping grouping = ReadGrouping(owned, request.get());
  if (grouping.spec.key.empty()) return nullptr;
  return std::make_shared<GroupMember>(GroupMember{grouping.spec, PodRequirements::RoleOf(source),
                                                   IsReplaceable(owned.pod, owned.owner),
                                                   grouping.source.collection});
}

// Null for an edited pod, whose successor would not be its like.
std::shared_ptr<const Pod> PodReader::ReadAsWaiting(const OwnedPod& owned, const Pod& pod) {
  if (!pod.grant) return nullptr;
  Pod waiting = ReadPending(owned, {.ref = pod.ref, .requests = pod.requests}, Stage::kStored);
  const std::optional<AdmissionRecord>& record = waiting.pending->record;
  return record && !record->edited ? std::make_shared<Pod>(std::move(waiting)) : nullptr;
}

// Most pods have the same as many others, and share them.
// A list has a workload's pods one after another, so they share the name.
std::shared_ptr<const TopOwner> PodReader::ReadWorkloadName(const OwnedPod& owned, const Pod& pod) {
  TopOwner name = TopOwnerOf(owned);
  if (pod.member) name = NameOfWorkload(name, GroupNameOf(owned.pod, ReadPodGroup(owned)));
  if (name.kind == "Pod" && name.name == pod.ref.name) return nullptr;
  if (!last_name_ || *last_name_ != name) last_name_ = std::make_shared<TopOwner>(std::move(name));
  return last_name_;
}

std::shared_ptr<const Labels> PodReader::ReadUsageLabels(Value all) {
  Labels labels;
  for (const std::string& key : options_.usage_labels) {
    if (const Value value = all[key]) labels.emplace(key, value.text());
  }
  if (labels.empty()) return nullptr;
  if (usage_labels_.size() == kRememberedLabels) usage_labels_.clear();
  std::shared_ptr<const Labels>& shared = usage_labels_[labels];
  if (!shared) shared = std::make_shared<Labels>(std::move(labels));
  return shared;
}

Pod PodReader::ReadPending(const OwnedPod& owned, Pod pod, Stage stage) {
  const Value object = owned.pod;
  const bool exists = stage == Stage::kStored;
  const Value annotations = AnnotationsOf(object);
  const Value spec = object["spec"];
  if (!exists) CheckKeys(annotations);
  if (!exists) CheckLimitsUnread(spec);
  const size_t target = FindTargetContainer(object).index;
  const Value container = spec["containers"].at(target);

  auto requirements = std::make_shared<PodRequirements>();
  requirements->request = RequestOf(annotations, requirements->source);
  requirements->gpu_resource = options_.gpu_resource;
  requirements->ns = pod.ref.ns;
  requirements->sizing = ReadSizing(spec, {}, target);
  requirements->constraints = ReadConstraints(spec);
  pod.priority = ReadPriority(spec);
  requirements->priority = pod.priority;
  requirements->priority_class = spec["priorityClassName"].str();
  requirements->may_preempt = spec["preemptionPolicy"].text() != "Never";
  const auto [preemptible, returns] = ReadEvictability(owned, options_);
  requirements->preemptible = preemptible;
  requirements->service = owned.owner.kind == Owner::Kind::kReplicated;
  requirements->checkpoints = bool(annotations[annotation::kCheckpoint]);
  requirements->deadline = ReadDeadline(spec);
  requirements->time_limit = ReadDuration(annotations[annotation::kTimeLimit]);
  if (requirements->time_limit == Duration(0))
    annotations[annotation::kTimeLimit].Fail("must be above 0");
  requirements->resizable =
      requirements->sizing.pod_level == ContainerResources() && !container["resources"]["claims"];
  const auto sets_image = [](const Shape& shape) { return !shape.settings->image.empty(); };
  if (std::ranges::any_of(requirements->request->shapes, sets_image))
    requirements->image = container["image"].str();
  const Defaulted unseen = exists ? Defaulted::kWhenStored : Defaulted::kBeforeWebhook;
  ReleasePodLevelRequests(annotations[annotation::kState] ? Defaulted::kAfterOurCheck : unseen,
                          *requirements);
  if (stage == Stage::kNew && HasShapes(object)) {
    ReleaseDefaultedDevices(annotations, container, *requirements);
  }
  pod.requests = requirements->sizing.Effective(requirements->sizing.container.requests);

  auto pending = std::make_shared<Pending>();
  pending->annotated = AsksForUs(object, options_);
  Grouping grouping = ReadGrouping(owned, requirements->request.get());
  const bool disowned = exists && owned.owner.kind == Owner::Kind::kNone;
  if (disowned && requirements->request->chooses_size) CheckOwnerCanBeResized(owned);
  pending->group = std::move(grouping.spec);
  pending->source = std::move(grouping.source);
  pending->alike = grouping.alike;
  pending->owner = owned.owner;
  pending->top_owner = TopOwnerOf(owned);
  pending->group_name = GroupNameOf(object, *pending->source);
  pending->run_time_key = RunTimeKeyOf(owned);
  pending->suspended = stage == Stage::kSuspendedTemplate;
  pending->wait_timeout = ReadDuration(annotations[annotation::kWaitTimeout]);
  pending->checkpoint = ReadCheckpoint(annotations);
  pending->moves = AsksToMove(annotations, owned.owner);
  pending->replaceable = IsReplaceable(object, owned.owner);
  // It may go only where we would know of any member that runs.
  pending->restarts_group = RestartsItsGroup(object) && !annotations[annotation::kReplace];
  pending->replaceable &= !pending->restarts_group ||
                          annotations[annotation::kWorkers].text() == "auto" ||
                          (owned.controller.kind == "RayCluster" && !pending->group.key.empty());
  pending->has_preferences = HasSoftPreferences(spec);
  pending->grace = ReadGrace(object);
  pending->returns = returns;
  pending->labels = ReadPodLabels(object);
  for (const Value label : object["metadata"]["labels"]) {
    pod.label_text.append(",").append(label.key()).append("=").append(label.text());
  }
  requirements->rules = ReadPodRules(object, pod.ref.ns, pending->labels, exists);
  pending->volumes = ReadVolumeUses(object);
  pending->claims = ReadOwnClaims(spec, exists ? object["status"] : Value());
  pending->binds_slowly = !pending->volumes.empty() || !pending->claims.empty();
  if (exists) {  // A new pod's is a copy's, which admission takes out.
    pending->our_claim =
        FindEntry(spec["resourceClaims"], "name", kClaimSlot)["resourceClaimName"].str();
    requirements->has_claim = !pending->our_claim.empty();
  }
  ReadGatesAndConditions(object, *pending);
  if (stage == Stage::kNew || (exists && annotations[annotation::kState])) {
    ReleaseResourceTolerations(container, *requirements);
  }
  ReadShape(annotations, container, pod, exists, *requirements, *pending);
  CheckLimits(requirements->constraints);
  if (!requirements->advisory) Tolerate(stage, *requirements);
  if (exists) {
    pending->woken = ReadTime(annotations[annotation::kWake]).value_or(Time());
    pending->cleared = ReadCleared(annotations);
    pending->reserved = annotations[annotation::kReserved].str();
    pending->reserved_in_team = annotations[annotation::kReservedInTeam].str();
  } else {
    pending->unschedulable = pending->nominated = "";
    pending->condition = {};
  }
  if (!pending->group.key.empty()) {
    pod.member = std::make_shared<GroupMember>(
        GroupMember{pending->group, requirements->role(), pending->replaceable});
  }
  pod.requirements = std::move(requirements);
  pod.pending = std::move(pending);
  return pod;
}

// orslot tolerates the taints of what a shape gives. Those of what the pod itself requests are left
// to ExtendedResourceToleration, as they would be without orslot, and a template has that to come.
void PodReader::Tolerate(Stage stage, PodRequirements& requirements) const {
  std::vector<std::string>& tolerated = requirements.tolerated_resources;
  const auto add = [&](const Resources& resources) {
    for (const auto& [name, amount] : resources) {
      if (IsExtended(name) && options_.extended_resource_toleration) tolerated.push_back(name);
    }
  };
  for (const Shape& shape : requirements.request->shapes) add(shape.resources);
  if (stage < Stage::kNew)
    add(requirements.sizing.OfContainers(requirements.sizing.container.requests));
  std::ranges::sort(tolerated);
  tolerated.erase(std::unique(tolerated.begin(), tolerated.end()), tolerated.end());
}

std::shared_ptr<const Request> PodReader::RequestOf(Value annotations, std::string& source) {
  const Value named = annotations[annotation::kOrSlot];
  const Value bare = annotations[annotation::kBareOrSlot];
  if (named && bare && named.text() != bare.text()) {
    throw InputError("the annotations orslot.io/or_slot and or_slot differ: keep one");
  }
  const Value or_slot = named ? named : bare;
  if (!or_slot && annotations[annotation::kProfile]) {
    throw InputError(
        "only orslot's webhook gives a pod its orslot.io/profile, and it has not seen this one");
  }
  if (or_slot.is_list() || or_slot.is_map()) {
    or_slot.Fail("an annotation's value is text: begin it with `|`");
  }
  const Value use_gpu = annotations[annotation::kUseGpu];
  const Value duration = annotations[annotation::kDuration];
  source = SourceOf(annotations);
  if (const auto known = requests_.find(source); known != requests_.end()) return known->second;

  RequestOptions options{options_.gpu_resource, std::nullopt, ReadDuration(duration)};
  if (use_gpu) options.use_gpu = use_gpu.AsBool();
  auto request = WithContext(or_slot ? or_slot.key() : annotation::kUseGpu, [&] {
    auto parsed = std::make_shared<const Request>(or_slot ? ParseRequest(or_slot.text(), options)
                                                          : PlainRequest(options));
    WithContext("select", [&] { CheckSelectionName(parsed->select); });
    return parsed;
  });
  remembered_bytes_ += source.size();
  if (remembered_bytes_ > kRememberedBytes || requests_.size() == kRememberedRequests) {
    requests_.clear();
    remembered_bytes_ = source.size();
  }
  return requests_[source] = std::move(request);
}

std::string SourceOf(Value annotations) {
  const Value named = annotations[annotation::kOrSlot];
  const Value or_slot = named ? named : annotations[annotation::kBareOrSlot];
  return fmt::format("{}\n{}\n{}{}", annotations[annotation::kUseGpu].text(),
                     annotations[annotation::kDuration].text(), or_slot ? ">" : "", or_slot.text());
}

bool HasShapes(Value pod) {
  const Value annotations = AnnotationsOf(pod);
  return annotations[annotation::kOrSlot] || annotations[annotation::kBareOrSlot];
}

bool IsAnnotated(Value pod) {
  for (const Value entry : AnnotationsOf(pod)) {
    const std::string_view key = entry.key();
    // Any scheduler's pod may tell us its duration. A misspelt key counts, so that it is refused.
    if (key == annotation::kDuration || std::ranges::count(annotation::kOwn, key) > 0) continue;
    if (key == annotation::kBareOrSlot || key.starts_with(kDomain)) return true;
  }
  return false;
}

bool AsksForUs(Value pod, const PodOptions& options) {
  return IsAnnotated(pod) ||
         (pod["spec"]["schedulerName"].text() == options.scheduler_name && HasPodGroup(pod));
}

Value TemplateOf(Value object) {
  const Value spec = object["spec"];
  if (const Value job = spec["jobTemplate"]) return job["spec"]["template"];
  return spec["template"] ? spec["template"] : object;
}

}  // namespace orslot
