// The UsageRecord object. docs/command-line.md says what it counts.

#pragma once

#include <string>
#include "model/text/document.h"
#include "model/text/json.h"
#include "policies/balances/usage.h"

namespace orslot {

inline constexpr std::string_view kMonthLabel = "orslot.io/month";

std::string NameOfUsageRecord(const std::string& ns, Month month);
// Its `usage`, which is all but `as_of`.
JsonObject ToJson(const UsageRecord& record);
// Both throw InputError.
UsageRecord ReadUsageRecord(Value usage, Time as_of);
UsageRecord ReadUsageRecord(Value object);

}  // namespace orslot
