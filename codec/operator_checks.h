// What an operator's object is told at apply, where its pods could never start as written.

#pragma once

#include <optional>
#include <string_view>

#include "model/text/document.h"
#include "policies/answers.h"

namespace orslot {

// Empty if `object` is of no such kind. `before` is absent unless it is an update, which is refused
// only for a fault of its own. With `managed`, all its pods come to orslot.
std::optional<Judgement> JudgeOperatorsObject(Value object, Value before,
                                              std::string_view scheduler_name, bool managed);

}  // namespace orslot
