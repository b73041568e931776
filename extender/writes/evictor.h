// Evicts bound pods, so that their controllers make them again and count no failure, and says why.

#pragma once

#include <atomic>
#include "extender/writes/resizer.h"

namespace orslot {

// Takes none unless the API server would let all go. Each pod is marked first, so that a later
// leader finishes what this one began. One that succeeds before it is told to stop loses the mark,
// and so counts as finished. `called_off` is as action::CallOff. Blocking and thread-safe.
GroupResult TryEvict(KubeApi& api, const CallOptions& options, const action::Evict& evict, Time now,
                     int attempt, const std::atomic<bool>& called_off);

}  // namespace orslot
