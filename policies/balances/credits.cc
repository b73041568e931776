#include "policies/balances/credits.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "model/api/resources.h"
#include "model/text/error.h"

namespace orslot {
namespace {

constexpr int64_t kMillion = 1'000'000;

int64_t ParseMillionths(std::string_view text) {
  constexpr int64_t kLimit = 9'000'000'000'000 * kMillion;
  const int64_t millionths = ParseQuantity(text, 6, kLimit + 1);
  if (std::abs(millionths) > kLimit) throw InputError(Quote(text) + " is past the limit of 9e12");
  return millionths;
}

}  // namespace

Duration TimeToReach(Credits credits, Rate rate) {
  const Credits milliseconds = (credits + rate - 1) / rate;
  return Duration(static_cast<int64_t>(std::clamp<Credits>(milliseconds, 0, kMaxDuration.count())));
}

Credits ParseCredits(std::string_view text) { return ParseMillionths(text) * (kCredit / kMillion); }

Rate ParseRate(std::string_view text) {
  const int64_t millionths = ParseMillionths(text);
  if (millionths < 0) throw InputError(Quote(text) + " is negative");
  return millionths * (kCreditAnHour / kMillion);
}

std::string FormatCredits(Credits credits) {
  constexpr Credits kMillionth = kCredit / kMillion;
  const Credits millionths = ((credits < 0 ? -credits : credits) + kMillionth / 2) / kMillionth;
  std::string text = fmt::format("{}{}.{:06}", credits < 0 && millionths > 0 ? "-" : "",
                                 millionths / kMillion, static_cast<int>(millionths % kMillion));
  text.erase(text.find_last_not_of('0') + 1);
  if (text.ends_with('.')) text.pop_back();
  return text;
}

std::string FormatRate(Rate rate) { return FormatCredits(CostOf(rate, std::chrono::hours(1))); }

double DecayedUse(double use, Rate rate, Duration time, Duration half_life) {
  const double lifetime = Seconds(half_life) / std::log(2.0);
  const double level = RateToDouble(rate) * lifetime / 3600;  // Where this rate would settle.
  return use - (level - use) * std::expm1(-Seconds(time) / lifetime);
}

}  // namespace orslot
