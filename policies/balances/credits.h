// Money in integers. A Rate times a Duration is Credits with nothing rounded, so a balance is the
// same however its history is cut into steps.

#pragma once

#include <string>
#include <string_view>

#include "model/api/time.h"

namespace orslot {

using Rate = __int128;     // Billionths of a credit an hour.
using Credits = __int128;  // Rate x milliseconds.

inline constexpr Rate kCreditAnHour = 1'000'000'000;
inline constexpr Credits kCredit = kCreditAnHour * Duration(std::chrono::hours(1)).count();

inline Credits CostOf(Rate rate, Duration duration) { return rate * duration.count(); }
// How long `rate`, which must be positive, takes to add up to `credits`. At most kMaxDuration.
Duration TimeToReach(Credits credits, Rate rate);

// Decimal text to a millionth of a credit, and up to 9e12. Throws InputError.
Credits ParseCredits(std::string_view text);
Rate ParseRate(std::string_view text);
// A JSON number, to the nearest millionth.
std::string FormatCredits(Credits credits);
std::string FormatRate(Rate rate);

inline double CreditsToDouble(Credits credits) {
  return static_cast<double>(credits) / static_cast<double>(kCredit);
}
inline double RateToDouble(Rate rate) {
  return static_cast<double>(rate) / static_cast<double>(kCreditAnHour);
}

// Credits of recent use, which halve with each `half_life`, after `time` more at `rate`.
double DecayedUse(double use, Rate rate, Duration time, Duration half_life);

}  // namespace orslot
