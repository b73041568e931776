#include "cli/queue/target.h"

#include <fmt/format.h>
#include <algorithm>
#include <array>
#include "cli/queue/published.h"
#include "codec/fields.h"
#include "codec/owners.h"
#include "codec/pod_reader.h"
#include "codec/top_owner.h"
#include "codec/workload_kinds.h"
#include "extender/writes/bodies.h"
#include "model/text/error.h"
#include "model/text/letter_case.h"
#include "model/text/text.h"

namespace orslot {
namespace {

std::string PathTo(const WorkloadKind& kind, const std::string& ns, const std::string& name) {
  const ObjectRef object{.api_version = std::string(kind.api_version), .name = name};
  return PathOf(object, ns, ToLower(kind.name) + 's');
}

// For what has no object, or one that we do not know how to find, only its waiting pods tell.
std::optional<Target> WaitingAs(LiveCluster& cluster, const TopOwner& typed) {
  for (const QueueEntry& entry : ReadQueue(cluster)) {
    for (const TopOwner& top_owner : {entry.workload.top_owner, entry.workload.group_name}) {
      if (ToString(top_owner) == ToString(typed)) return Target{top_owner, top_owner};
    }
  }
  return std::nullopt;
}

Target FindInQueue(LiveCluster& cluster, const TopOwner& typed) {
  if (std::optional<Target> waiting = WaitingAs(cluster, typed)) return std::move(*waiting);
  if (KindNamed(typed.kind) != nullptr) {
    throw InputError(fmt::format("no pod of {} waits{}", Quote(ToString(typed)), cluster.Where()));
  }
  throw InputError(fmt::format(
      "no pod of {} waits{}; name a pod, or a kind and name as `orslot queue` shows them",
      Quote(ToString(typed)), cluster.Where()));
}

// For a second look, after which the first failure is the one to tell of.
std::optional<Target> MayBeWaitingAs(LiveCluster& cluster, const TopOwner& typed) {
  try {
    return WaitingAs(cluster, typed);
  } catch (const InputError&) {
    return std::nullopt;
  }
}

ObjectRef FindOwner(LiveCluster& cluster, Value object, const TopOwner& owner) {
  ObjectRef controller = RefTo(ControllerOf(object));
  if (TopOwner{controller.kind, controller.name} == owner) return controller;
  HttpResponse read =
      cluster.api().Call({.path = PathTo(*KindNamed(owner.kind), cluster.ns(), owner.name)});
  return read.ok() ? RefTo(Document::ParseJson(std::move(read.body)).root()) : ObjectRef();
}

}  // namespace

TopOwner ParseTarget(std::string_view argument) {
  const size_t slash = argument.find('/');
  const bool has_kind = slash != std::string_view::npos;
  TopOwner typed{std::string(has_kind ? argument.substr(0, slash) : "pod"),
                 std::string(has_kind ? argument.substr(slash + 1) : argument)};
  if (typed.kind.empty() || typed.name.empty() || typed.name == "." || typed.name == "..") {
    throw InputError("expected KIND/NAME, such as job/train, not " + Quote(argument));
  }
  typed.kind = SpellKind(typed.kind);
  return typed;
}

Target FindTarget(LiveCluster& cluster, std::string_view argument) {
  const TopOwner typed = ParseTarget(argument);
  const WorkloadKind* const kind = KindNamed(typed.kind);
  if (kind == nullptr || kind->api_version.empty()) return FindInQueue(cluster, typed);

  std::optional<Document> read;
  try {
    read = cluster.Call({.path = PathTo(*kind, cluster.ns(), typed.name)},
                        "read " + Quote(ToString(typed)) + cluster.Where());
    if (!read)
      throw InputError(fmt::format("{} was not found{}", Quote(ToString(typed)), cluster.Where()));
  } catch (const InputError&) {
    // `view` may not cover an operator's kind, and another's Job may go by this name.
    if (std::optional<Target> waiting = MayBeWaitingAs(cluster, typed)) return std::move(*waiting);
    throw;
  }
  const Value object = read->root();
  const TopOwner top_owner = SubjectOfObject(object);
  Target target{typed, top_owner,
                top_owner == typed ? RefTo(object) : FindOwner(cluster, object, top_owner),
                ReadTime(object["metadata"]["creationTimestamp"]).value_or(Time())};
  if (typed.kind != "Pod") return target;

  const Pod pod = PodReader({}).Read(object);
  if (pod.pending) {
    target.gated = pod.pending->gated;
    target.group_name = *pod.pending->group_name;
  } else if (MayBeWaitingAs(cluster, typed)) {  // It owns pods that wait, as Spark's driver does.
    return {typed, typed, RefTo(object)};
  }
  target.node = pod.node;
  return target;
}

}  // namespace orslot
