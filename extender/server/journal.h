// The log of what was decided and why.

#pragma once

#include <string>
#include <string_view>

#include "policies/actions.h"

namespace orslot {

// To standard error.
void StartLogging(const std::string& level);

// Each is one line, whatever is in the names.
void LogDecision(const PodRef& pod, std::string_view what);
void LogAction(const Action& action);
// With no time and no level before it, so that a collector can parse the line.
void LogJson(std::string_view json);

}  // namespace orslot
