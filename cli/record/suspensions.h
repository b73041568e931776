// How long a queue such as Kueue has kept workloads suspended, before they had any pods.

#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "model/api/time.h"
#include "model/text/document.h"

namespace orslot {

class Suspensions {
 public:
  struct Wait {
    Time from;
    Time to = kNever;
    size_t pods = 0;  // That were let in at its end.
  };

  // Both throw InputError.
  void SetJob(Value job, Time now);
  // Of Kueue's. It tells of the kinds that are no Jobs.
  void SetWorkload(Value workload, Time now);

  // The latest of this owner's that began before a pod was `created`, and has ended. Null if there
  // is none.
  const Wait* Before(const std::string& owner_uid, Time created) const;

 private:
  // `changed` is when it became so, if that is known.
  void Follow(const std::string& uid, Time created, bool waits, std::optional<Time> changed,
              size_t pods, Time now);

  std::map<std::string, std::vector<Wait>> waits_;  // By the owner's UID.
};

}  // namespace orslot
