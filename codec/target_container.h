// Which of a pod's containers takes the shape. A service mesh may put its proxy before the user's.

#pragma once

#include "model/text/document.h"

namespace orslot {

struct TargetContainer {
  size_t index = 0;
  bool guessed = false;  // Nothing told it from the others.
};

// Throws InputError.
TargetContainer FindTargetContainer(Value pod);

}  // namespace orslot
