#include "codec/disruption_reader.h"

#include <fmt/format.h>

#include <algorithm>
#include "codec/annotations.h"
#include "codec/fields.h"
#include "codec/mark_patches.h"
#include "codec/owners.h"
#include "codec/pod_rules_reader.h"
#include "model/text/error.h"
#include "policies/actions.h"

namespace orslot {

std::optional<Duration> ReadCheckpoint(Value annotations) {
  const std::optional<Duration> period = ReadDuration(annotations[annotation::kCheckpoint]);
  if (period == Duration(0)) annotations[annotation::kCheckpoint].Fail("must be above 0");
  return period;
}

Evictability ReadEvictability(const OwnedPod& owned, const PodOptions& options) {
  const bool comes_back = ComesBack(owned.pod, owned.controller, options.preemptible_owners);
  const Value said = AnnotationsOf(owned.pod)[annotation::kPreemptible];
  const bool preemptible = said ? said.AsBool() : comes_back;
  // Whoever makes a pod preemptible trusts its controller to make it again.
  return {preemptible, comes_back || (preemptible && owned.owner.kind != Owner::Kind::kNone)};
}

Duration ReadGrace(Value pod) {
  const Value being_used = pod["metadata"]["deletionGracePeriodSeconds"];
  const Value seconds = being_used ? being_used : pod["spec"]["terminationGracePeriodSeconds"];
  const int64_t most = std::chrono::floor<std::chrono::seconds>(kMaxDuration).count();
  return std::chrono::seconds(
      seconds ? std::clamp<int64_t>(seconds.AsInteger(INT64_MIN, INT64_MAX), 0, most) : 0);
}

Health ReadHealth(Value pod) {
  const Value status = pod["status"];
  if (status["phase"].text() != "Running") return Health::kPending;
  return FindEntry(status["conditions"], "type", "Ready")["status"].text() == "True"
             ? Health::kReady
             : Health::kUnready;
}

bool AsksToMove(Value annotations, const Owner& owner) {
  const Value said = annotations[annotation::kMove];
  return said && said.AsBool() && owner.kind != Owner::Kind::kNone;
}

std::shared_ptr<const RunEnding> ReadEnding(Value pod, const Pod& read) {
  const auto ending = [](std::string reason, std::string message = "") {
    return std::make_shared<RunEnding>(RunEnding{std::move(reason), std::move(message)});
  };
  const Value status = pod["status"];
  if (read.phase == Pod::Phase::kSucceeded && !read.deleting) return ending("Succeeded");
  if (const Value mark = AnnotationsOf(pod)[annotation::kEvicting]) {
    auto [reason, message] = ReadMark(mark).cause;
    return ending(reason.empty() ? "Evicted" : std::move(reason), std::move(message));
  }
  if (read.deadline == action::EndRun::kDeadline || status["reason"].text() == "DeadlineExceeded")
    return ending("TimeLimit");
  if (read.deleting)
    return ending("Deleted",
                  FindEntry(status["conditions"], "type", "DisruptionTarget")["message"].str());
  if (read.phase == Pod::Phase::kLive) return nullptr;
  for (const Value container : status["containerStatuses"]) {
    const Value end = container["state"]["terminated"];
    if (status["message"] || !end || end["exitCode"].text() == "0") continue;
    return ending("Failed", fmt::format("{}: {}, exit code {}", container["name"].text(),
                                        end["reason"].text(), end["exitCode"].text()));
  }
  return ending("Failed", status["message"].str());
}

Disruption ReadDisruption(const OwnedPod& owned, const Pod& read, const PodOptions& options) {
  const Value pod = owned.pod;
  const Owner& owner = owned.owner;
  const Value metadata = pod["metadata"];
  const Value annotations = metadata["annotations"];
  const Value ready = FindEntry(pod["status"]["conditions"], "type", "Ready");
  Disruption disruption{
      .ours = read.grant.has_value(),

      .started = read.started.has_value(),
      .ready = read.started && ready["status"].text() != "False",
      .marked = bool(annotations[annotation::kEvicting]),
      .owned_by_pod = owner.is_pod,
      .backfilled = read.grant && read.grant->backfilled,

      .health = ReadHealth(pod),
      .workers = read.grant ? read.grant->workers : 0,
      .waited_since = read.grant ? read.grant->waited_since.value_or(read.created) : read.created,
      .overtook = read.grant ? read.grant->overtook : kNever,
      .owner = owner.uid_hash(),
      .place = owner.place_hash(),
      .labels = ReadPodLabels(pod)};
  try {
    if (read.deleting) disruption.gone_by = Time();
    disruption.gone_by = ReadTime(metadata["deletionTimestamp"]).value_or(kNever);
    disruption.grace = ReadGrace(pod);
    disruption.checkpoint = ReadCheckpoint(annotations);
    const auto [preemptible, returns] = ReadEvictability(owned, options);
    disruption.preemptible = disruption.ours && preemptible;
    disruption.returns = returns;
  } catch (const InputError&) {
  }
  return disruption;
}

// The API server evicts nothing under a budget whose status is behind its spec.
DisruptionBudget ReadDisruptionBudget(Value budget) {
  const Value status = budget["status"];
  const auto count = [&](std::string_view field) {
    return status[field] ? static_cast<int>(status[field].AsInteger(INT32_MIN, INT32_MAX)) : 0;
  };
  const Value generation = budget["metadata"]["generation"];
  const bool current = !generation || status["observedGeneration"].text() == generation.text();
  const bool is_healthy =
      count("desiredHealthy") > 0 && count("currentHealthy") >= count("desiredHealthy");
  // The status lags behind the pods, so the spec is asked first.
  const std::string_view most_unavailable = budget["spec"]["maxUnavailable"].text();
  const bool forbids_all = most_unavailable == "0" || most_unavailable == "0%" ||
                           budget["spec"]["minAvailable"].text() == "100%" ||
                           count("desiredHealthy") >= std::max(count("expectedPods"), 1);
  return {ReadNamespace(budget),
          ReadName(budget),
          LabelSelector(ReadLabelSelector(budget["spec"]["selector"])),
          current ? std::max(count("disruptionsAllowed"), 0) : 0,
          is_healthy || budget["spec"]["unhealthyPodEvictionPolicy"].text() == "AlwaysAllow",
          forbids_all};
}

}  // namespace orslot
