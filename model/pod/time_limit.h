// How long a pod may run.

#pragma once

#include <optional>

#include "model/request/request.h"

namespace orslot {

// A team's.
struct TimeLimits {
  std::optional<Duration> by_default;
  std::optional<Duration> max;
  bool operator==(const TimeLimits&) const = default;

  // A child's lie within its parent's.
  TimeLimits Within(const TimeLimits& parent) const;
};

// The lesser of those that there are.
std::optional<Duration> Least(std::optional<Duration> a, std::optional<Duration> b);

// That of a pod in this mix. Only one that the pod has `stated` can be above the team's `max`.
std::optional<Duration> LimitIn(const Mix& mix, std::optional<Duration> stated,
                                const TimeLimits& team);

}  // namespace orslot
