// The queue's part of /status.json.

#pragma once

#include "extender/status/snapshot.h"
#include "model/text/json.h"

namespace orslot {

// Adds `waiting`, and a page of both `queue` and `pods` with their counts. `listing` is sorted.
void AddQueue(const QueueListing& listing, const QueueQuery& query, JsonObject& status);

}  // namespace orslot
