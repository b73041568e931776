// The pods that wait for an orslot that has gone. They name a scheduler that no longer exists, and
// that field cannot change.

#pragma once

#include <string>
#include <vector>

#include "extender/kube/api.h"

namespace orslot {

struct Released {
  int ungated = 0;
  int replaced = 0;
  std::vector<std::string> stranded;  // Nothing would make these again, so their users must.
  std::vector<std::string> failures;
};

// Has controllers make their pods again, with no failure counted, and removes the gate from the
// rest. It also releases the claims that guard devices. It can be repeated.
Released ReleaseWaitingPods(KubeApi& api);

}  // namespace orslot
