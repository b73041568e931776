// History objects, in which the record of runs is stored.
//
// A History has its version in `v`, and in `runs` a line for each run, the last to end first. Tabs
// divide a line's cells. The first cell lists a digest of each pod's UID, so that no pod is counted
// twice. orslot does not write to a History of a later version.

#pragma once

#include <span>
#include <string>
#include <vector>

#include "model/text/document.h"
#include "model/text/json.h"
#include "policies/history/run_record.h"

namespace orslot {

// The name of each namespace's.
inline constexpr std::string_view kHistoryName = "runs";
// In orslot's own namespace, those whose names begin so have runs that are yet to be in their own.
inline constexpr std::string_view kJournalPrefix = "journal-";
inline constexpr int kHistoryVersion = 1;
// Each can have 1 MiB.
inline constexpr int kHistoriesPerList = 20;

// With its line break.
std::string LineOf(const RunRecord& run);
// The lines of as many as an object can hold. The rest are dropped from `runs`.
std::string LinesThatFit(std::vector<RunRecord>& runs);
// Throws InputError if a later release has written it. A line that cannot be read is passed over.
std::vector<RunRecord> ReadHistory(Value object);

// As the command line, the status page and the log give it.
JsonObject ToJson(const RunRecord& run);

}  // namespace orslot
