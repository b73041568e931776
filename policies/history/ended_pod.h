// What the record of runs says of one pod.

#pragma once

#include "policies/history/run_record.h"
#include "policies/state/booking.h"

namespace orslot {

// All but its usage. `bound` is when it was given its room.
RunRecord RunOf(const Booking& booking, const std::string& node, Time bound, Time end,
                RunEnding ending);

// Those of other schedulers count only where they cost something.
inline bool IsWorthKeeping(const RunRecord& run) {
  return !run.shape.empty() || run.usage != Usage();
}

}  // namespace orslot
