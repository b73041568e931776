// One way to run a workload: a configuration, and what the jobs are allowed to ask for.

#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "simulator/workload.h"

namespace orslot {

struct Setting {
  enum class Shapes {
    kAll,
    kFirst,      // As with a scheduler that knows no alternatives.
    kSameCount,  // Those with as many GPUs as the first: any model, as resource flavors offer.
  };

  std::string name = "as configured";
  SchedulerConfig config;
  std::string select;  // In place of each job's own, unless empty.
  Shapes shapes = Shapes::kAll;
  bool forecasts = false;  // Whether each job that waits is told its start as it arrives.
  bool profiles = true;    // Whether plain pods get those that match them.
  bool sharing = true;     // Otherwise each team runs alone, on nodes that equal its guarantee.

  // The job's pod under this setting.
  Pod PodOf(const Job& job) const;
};

// `base` with changes such as "order=strict,shapes=first", which become its name. `load` reads the
// file of a `config=FILE`. Throws InputError.
Setting Changed(Setting base, std::string_view changes,
                const std::function<SchedulerConfig(const std::string&)>& load);

}  // namespace orslot
