// The queue, as orslot has published it.

#pragma once

#include <vector>
#include "cli/live_cluster.h"
#include "codec/report_object.h"
#include "model/text/json.h"

namespace orslot {

// Of the cluster's namespace, by position. Warns if it is old.
std::vector<QueueEntry> ReadQueue(LiveCluster& cluster);

JsonObject ToJson(const QueueEntry& entry);

}  // namespace orslot
