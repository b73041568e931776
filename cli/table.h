// Rows of users' text, for a terminal or a spreadsheet.

#pragma once

#include <string>
#include <vector>
#include "model/api/time.h"
#include "policies/views.h"

namespace orslot {

using TextRow = std::vector<std::string>;

// In columns, as kubectl prints them.
std::string AsColumns(const std::vector<TextRow>& rows);
// RFC 4180. No cell can be taken for a formula.
std::string AsCsv(const std::vector<TextRow>& rows);

// For a cell: the first few, and how many more there are.
std::string FirstFew(const std::vector<std::string>& names);
// To two decimals.
std::string Rounded(Credits credits);
// To two units, as "2h5m".
std::string Roughly(Duration duration);
// "2030-01-31T12:00:00Z (in 2h5m, a guess)", or "unknown".
std::string DescribeStart(const ExpectedStart& start, Time now);

}  // namespace orslot
