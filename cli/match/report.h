// What `orslot match` prints. `graph` is that of the trial's Scheduler.

#pragma once

#include <string>

#include "cli/match/trial.h"

namespace orslot {

// Each shape's fit or obstacle, the matches, and the graph as a tree.
std::string TrialAsText(const Trial& trial, const Graph& graph, bool colour);
std::string TrialAsJson(const Trial& trial, const Graph& graph);

}  // namespace orslot
