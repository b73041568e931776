#include "codec/disruption_reader.h"

#include "codec/annotations.h"
#include "codec/fields.h"
#include "model/text/error.h"

namespace orslot {

std::optional<Duration> ReadCheckpoint(Value annotations) {
  const std::optional<Duration> period = ReadDuration(annotations[annotation::kCheckpoint]);
  if (period == Duration(0)) annotations[annotation::kCheckpoint].Fail("must be above 0");
  return period;
}

bool IsPreemptible(Value annotations, const Owner& owner) {
  const Value said = annotations[annotation::kPreemptible];
  return said ? said.AsBool() : owner.kind != Owner::Kind::kNone;
}

bool AsksToMove(Value annotations, const Owner& owner) {
  const Value said = annotations[annotation::kMove];
  return said && said.AsBool() && owner.kind != Owner::Kind::kNone;
}

Disruption ReadDisruption(Value pod, const Pod& read, const Owner& owner) {
  const Value metadata = pod["metadata"];
  const Value annotations = metadata["annotations"];
  const Value ready = FindEntry(pod["status"]["conditions"], "type", "Ready");
  Disruption disruption{
      .ours = read.grant.has_value(),
      .returns = owner.kind != Owner::Kind::kNone,
      .started = read.started.has_value(),
      .ready = read.started && ready["status"].text() != "False",
      .marked = bool(annotations[annotation::kEvicting]),
      .waited_since = read.grant ? read.grant->waited_since.value_or(read.created) : read.created,
      .owner = owner.uid_hash(),
      .place = owner.place_hash()};
  for (const Value label : metadata["labels"]) disruption.labels.Add(label.key(), label.text());
  try {
    if (read.deleting) disruption.gone_by = Time();
    disruption.gone_by = ReadTime(metadata["deletionTimestamp"]).value_or(kNever);
    disruption.checkpoint = ReadCheckpoint(annotations);
    disruption.preemptible = disruption.ours && IsPreemptible(annotations, owner);
  } catch (const InputError&) {
  }
  return disruption;
}

// The API server evicts nothing under a budget whose status is behind its spec.
DisruptionBudget ReadDisruptionBudget(Value budget) {
  const Value status = budget["status"];
  const Value allowed = status["disruptionsAllowed"];
  const Value generation = budget["metadata"]["generation"];
  const bool current = !generation || status["observedGeneration"].text() == generation.text();
  return {ReadNamespace(budget), ReadName(budget), ReadLabelSelector(budget["spec"]["selector"]),
          allowed && current ? static_cast<int>(allowed.AsInteger(0, INT32_MAX)) : 0};
}

}  // namespace orslot
