#include "model/pod/time_limit.h"

#include <algorithm>

namespace orslot {

TimeLimits TimeLimits::Within(const TimeLimits& parent) const {
  return {by_default ? by_default : parent.by_default, Least(max, parent.max)};
}

std::optional<Duration> Least(std::optional<Duration> a, std::optional<Duration> b) {
  if (a && b) return std::min(*a, *b);
  return a ? a : b;
}

std::optional<Duration> LimitIn(const Mix& mix, std::optional<Duration> stated,
                                const TimeLimits& team) {
  if (stated) return AtSpeed(*stated, mix.speed);
  if (!team.by_default) return team.max;
  return Least(std::max(AtSpeed(*team.by_default, mix.speed), mix.duration.value_or(Duration(0))),
               team.max);
}

}  // namespace orslot
