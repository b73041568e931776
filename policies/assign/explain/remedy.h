// What would let a workload start, in words that follow "It can start when".

#pragma once

#include <set>
#include <string>
#include "policies/assign/place/fit_failure.h"

namespace orslot {

// Any one of them would do. The nearest to starting comes first.
std::string RemedyFor(const std::set<FitFailure>& failures);

}  // namespace orslot
