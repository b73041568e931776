#pragma once

#include <cstdint>

namespace orslot {

// From the most final to the nearest to starting.
enum class FitFailure : uint8_t {
  kUnsuited,
  kVolume,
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
  kTooLong,
  kUnreadyDevices,  // The first that can pass by itself.
  kUnavailable,
  kNotAllowed,
  kQuota,
  kLimit,
  kUnguaranteed,
  kPromised,
  kRoom,
  kMaintenance,
  kVolumeInUse,
  kPodAffinity,
  kSpread,
  kAntiAffinity,
  kRepelled,
  kHostPort,
  kRefused,
  kStrands,
  kKept,
  kAnothersHome,
  kReserved,
  kReservedInTeam,
  kBalance,
  kNone,
};

// What those who look ahead, or pass over like requests, may take a failure to mean.
struct FailureTraits {
  // Which larger requests of a Need::family are sure to fail on that node too: those that ask for
  // as much of this, whatever else they ask for.
  enum class Recurs { kUnknown, kAlways, kByBreach, kByAmounts, kByDuration, kByAll };

  Recurs recurs = Recurs::kUnknown;  // Always safe.
  bool ends_with_pods = false;       // It can end when pods leave the node.
  bool by_place_in_line = false;     // It recurs only for those behind it in its Line.
};

constexpr FailureTraits TraitsOf(FitFailure failure) {
  using enum FitFailure;
  using enum FailureTraits::Recurs;
  switch (failure) {
    case kUnsuited:
    case kVolume:
    case kVetoed:
    case kUndeliverable:
    case kTainted:
    case kOutOfReach:
    case kUnavailable:
    case kNotAllowed:
    case kNone:
      return {kAlways};
    case kQuota:
    case kLimit:
      return {kByBreach};
    case kUnguaranteed:
    case kKept:
      return {kByAmounts};
    case kRoom:
      return {kByAmounts, /*ends_with_pods=*/true};
    case kSpread:
    case kAntiAffinity:
    case kRepelled:
    case kHostPort:
      return {kUnknown, /*ends_with_pods=*/true};
    case kMaintenance:
      return {kByDuration};
    case kReserved:
      return {kByDuration, false, /*by_place_in_line=*/true};
    case kReservedInTeam:
      return {kByAll, false, /*by_place_in_line=*/true};
    case kBalance:
      return {kByAll};
    case kTooLarge:
    case kPodLimit:
    case kLimitRange:
    case kUnspecified:
    case kBeyondMeans:
    case kBeyondLimit:
    case kTooLong:
    case kPromised:
    case kUnreadyDevices:
    case kVolumeInUse:
    case kPodAffinity:
    case kRefused:
    case kStrands:
    case kAnothersHome:
      break;
  }
  return {};
}

}  // namespace orslot
