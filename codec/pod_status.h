// When a pod ran, by what a kubelet writes. Kubelets lose containers, and then their times.

#pragma once

#include <optional>

#include "model/api/time.h"
#include "model/text/document.h"

namespace orslot {

// As the fields of Pod. Each throws InputError.
std::optional<Time> ReadStart(Value status);
std::optional<Time> ReadFinish(Value pod);
bool IsFinishExact(Value pod);

}  // namespace orslot
