// Each leader of a LeaderWorkerSet is a group with its workers. A new leader has the name and the
// labels of the last, so the webhook gives it an incarnation, and its workers the same.

#pragma once

#include "model/text/document.h"

namespace orslot {

enum class LeaderOrWorker { kNeither, kLeader, kWorker };
// kNeither unless it is in such a group.
LeaderOrWorker WhichOfLeaderAndWorker(Value pod);

// 0 if the webhook gave it none.
int64_t StoredIncarnationOf(Value pod);

}  // namespace orslot
