#pragma once

#include <cstdint>

namespace orslot {

// From the most final to the nearest to starting.
enum class FitFailure : uint8_t {
  kUnsuited,
  kVetoed,
  kUndeliverable,
  kTooLarge,
  kTainted,
  kOutOfReach,
  kPodLimit,
  kLimitRange,
  kUnspecified,
  kBeyondMeans,
  kBeyondLimit,
  kUnreadyDevices,  // The first that can pass by itself.
  kUnavailable,
  kNotAllowed,
  kQuota,
  kLimit,
  kUnguaranteed,
  kRoom,
  kRefused,
  kReserved,
  kBalance,
  kNone,
};

}  // namespace orslot
