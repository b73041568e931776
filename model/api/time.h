// Time as data. Nothing here reads a clock: callers pass the time in.

#pragma once

#include <chrono>
#include <string>
#include <string_view>
#include <vector>

namespace orslot {

using Duration = std::chrono::milliseconds;
using Time = std::chrono::sys_time<Duration>;

inline constexpr Time kNever = Time::max();
inline constexpr Duration kMaxDuration = std::chrono::days(3650);

// "1h30m", "90s", "250ms", "2d", or a number of seconds; at most kMaxDuration. Throws InputError.
Duration ParseDuration(std::string_view text);
std::string FormatDuration(Duration duration);

// RFC 3339, or a date alone for its midnight in UTC. Throws InputError.
Time ParseTime(std::string_view text);
// RFC 3339 in UTC, with milliseconds only where there are some.
std::string FormatTime(Time time);

// From `start`, and up to `end`. By default, all time.
struct Period {
  Time start = Time::min();
  Time end = kNever;
  bool operator==(const Period&) const = default;

  bool Has(Time time) const { return start <= time && time < end; }
};

// "START/END", or several joined by commas. They come back in order, and those that touch as one.
// Throws InputError.
std::vector<Period> ParsePeriods(std::string_view text);

// In UTC.
using Month = std::chrono::year_month;
Month MonthOf(Time time);
inline Time StartOf(Month month) { return std::chrono::sys_days(month / 1); }
inline Time EndOf(Month month) { return StartOf(month + std::chrono::months(1)); }
// "2030-01". Throws InputError.
Month ParseMonth(std::string_view text);
std::string FormatMonth(Month month);

inline double Seconds(Duration duration) { return std::chrono::duration<double>(duration).count(); }

}  // namespace orslot
