// The CSV files of Alibaba's cluster-trace-gpu-v2023. Texts are UTF-8. Readers throw InputError.

#pragma once

#include <string_view>

#include "simulator/workload.h"

namespace orslot {

bool IsAlibabaNodeList(std::string_view text);
// Every card is shareable.
Cluster ReadAlibabaNodes(std::string_view text, const SchedulerConfig& config);
// A pod's acceptable models become a node affinity, since the trace prefers none of them.
Workload ReadAlibabaPods(std::string_view text, const SchedulerConfig& config);

}  // namespace orslot
