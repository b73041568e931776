// Reads the Allocation object, and writes its status. A release must read what earlier ones wrote.

#pragma once

#include "model/text/json.h"
#include "policies/balances/allocation.h"

namespace orslot {

// Both throw InputError. The first keeps a team's balance in force where only its `guaranteed` or
// `limit` cannot be read: see TeamQuota::problem.
Allocation ReadAllocation(Value object);
Allocation ReadFlawlessAllocation(Value object);
JsonObject ToJson(const AllocationStatus& status);

// Totals grow without bound, and must always be read again: past the limit, to a whole credit.
Credits ReadTotal(Value value);
inline Json AsNumber(Credits credits) { return Json::Raw(FormatCredits(credits)); }

Refill ReadRefill(Value refill);
JsonObject ToJson(const RoomInWords& words);
RoomInWords ReadRoomInWords(Value shown);

}  // namespace orslot
