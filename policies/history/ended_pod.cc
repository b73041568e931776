#include "policies/history/ended_pod.h"

#include <algorithm>

namespace orslot {

RunRecord RunOf(const Booking& booking, const std::string& node, Time bound, Time end,
                RunEnding ending) {
  // The kubelet's times are cut to whole seconds.
  end = std::max(end, std::max(bound, booking.since) + Duration(1));
  RunRecord run{.members = {RunRecord::IdOf(booking.uid)},
                .ns = booking.tenant->name(),
                .name = booking.NameOfWorkload(),
                .pod = booking.name,
                .shape = booking.shape,
                .nodes = {node},
                .waited = booking.waited,
                .since = std::min(bound, booking.since),
                .start = booking.since,
                .end = end,
                .ending = std::move(ending),
                .ending_at = end,
                .run_time_key = booking.run_time_key,
                .speed = booking.speed};
  if (run.was_evicted()) run.lost = booking.Unsaved(end);
  if (booking.gang == nullptr) return run;

  run.group = RunRecord::IdOf(booking.gang->key);
  // Those that have come since it was told to stop are of the group's next run.
  const Disruption& disruption = booking.disruption;
  Time told = run.ending.reason == "TimeLimit" ? booking.until : kNever;
  if (run.was_evicted() && disruption.gone_by != kNever)
    told = disruption.gone_by - disruption.grace + std::chrono::seconds(1);
  for (const Booking* member : booking.gang->members) {
    if (member == &booking || member->ticket || (member->since > told && !member->leaving()))
      continue;
    run.since = std::min(run.since, member->since);
    run.complete = false;
  }
  return run;
}

}  // namespace orslot
