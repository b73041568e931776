#include "codec/pod_status.h"

#include <algorithm>

#include "codec/fields.h"

namespace orslot {
namespace {

template <typename Visit>
void ForEachContainer(Value status, Visit visit) {
  for (const char* list : {"initContainerStatuses", "containerStatuses"}) {
    for (const Value container : status[list]) visit(container);
  }
}

// A time that is not known is null, or the epoch.
std::optional<Time> ReadStamp(Value stamp) {
  const std::optional<Time> time = ReadTime(stamp);
  return time && *time > Time() ? time : std::nullopt;
}

std::optional<Time> StartOf(Value container, Value status) {
  const Value before = container["lastState"]["terminated"];
  // Only its last two runs are kept, and of one that was lost only that it "used to be Running".
  // A restart of all containers keeps no times either.
  if (before["reason"].text() == "ContainerStatusUnknown" ||
      before["reason"].text() == "RestartingAllContainers") {
    return ReadTime(status["startTime"]).value_or(Time());
  }
  std::optional<Time> began = ReadStamp(before["startedAt"]);
  for (const Value run : container["state"]) began = began ? began : ReadStamp(run["startedAt"]);
  if (!began || container["restartCount"].text() <= "0") return began;
  return ReadTime(status["startTime"]).value_or(*began);
}

}  // namespace

std::optional<Time> ReadStart(Value status) {
  std::optional<Time> start;
  ForEachContainer(status, [&](Value container) {
    if (const std::optional<Time> began = StartOf(container, status)) {
      start = std::min(start.value_or(*began), *began);
    }
  });
  const std::string_view phase = status["phase"].text();
  if (start || (phase != "Running" && phase != "Succeeded")) return start;
  return ReadTime(status["startTime"]).value_or(Time());
}

std::optional<Time> ReadFinish(Value pod) {
  const Value status = pod["status"];
  std::optional<Time> finish;
  ForEachContainer(status, [&](Value container) {
    for (const char* state : {"state", "lastState"}) {
      finish = std::max(finish, ReadStamp(container[state]["terminated"]["finishedAt"]));
    }
  });
  if (IsFinishExact(pod)) return finish;
  for (const Value condition : status["conditions"]) {
    finish = std::max(finish, ReadStamp(condition["lastTransitionTime"]));
  }
  return finish;
}

// Only if it ended by itself. One that is evicted, deleted or past its deadline may have been
// between two runs, or waiting for an image, long after its last container finished.
bool IsFinishExact(Value pod) {
  const Value status = pod["status"];
  bool exact = status["containerStatuses"].size() > 0 && status["reason"].text().empty() &&
               !pod["metadata"]["deletionTimestamp"] &&
               !FindEntry(status["conditions"], "type", "DisruptionTarget");
  bool after_a_failure = false;  // Of an init container, so that the later ones never start.
  ForEachContainer(status, [&](Value container) {
    const Value end = container["state"]["terminated"];
    const bool has_finished = ReadStamp(end["finishedAt"]).has_value();
    exact &= has_finished || (after_a_failure && !StartOf(container, status));
    after_a_failure |= has_finished && end["exitCode"] && end["exitCode"].text() != "0";
  });
  return exact;
}

}  // namespace orslot
