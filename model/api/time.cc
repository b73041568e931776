#include "model/api/time.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>

#include "model/api/resources.h"
#include "model/text/error.h"
#include "model/text/text.h"

namespace orslot {
namespace {

using namespace std::chrono_literals;

struct Unit {
  std::string_view name;
  Duration length;
};
constexpr std::array<Unit, 5> kUnits = {
    {{"d", 24h}, {"h", 1h}, {"m", 1min}, {"s", 1s}, {"ms", 1ms}}};

std::string_view TakeAny(std::string_view& text, std::string_view characters) {
  const std::string_view taken = text.substr(0, text.find_first_not_of(characters));
  text = Trim(text.substr(taken.size()));
  return taken;
}

// Reads the fields of a timestamp from left to right.
class TimeReader {
 public:
  explicit TimeReader(std::string_view text) : whole_(text), rest_(Trim(text)) {}

  bool done() const { return rest_.empty(); }

  bool Skip(std::string_view any) {
    if (done() || std::ranges::find(any, rest_[0]) == any.end()) return false;
    rest_.remove_prefix(1);
    return true;
  }

  int Field(size_t width, int max, std::string_view then = "") {
    std::string_view field = rest_.substr(0, width);
    const std::string_view digits = TakeDigits(field);
    rest_.remove_prefix(digits.size());
    int value = 0;
    std::from_chars(digits.begin(), digits.end(), value);
    Require(digits.size() == width && value <= max && (then.empty() || Skip(then)));
    return value;
  }

  Duration Fraction() {
    std::string digits(TakeDigits(rest_));
    Require(!digits.empty());
    digits.resize(3, '0');
    return Duration(std::stoi(digits));
  }

  Duration HoursAndMinutes() {
    const std::chrono::hours hours(Field(2, 23));
    Skip(":");  // `date +%z` writes an offset without it.
    return hours + std::chrono::minutes(Field(2, 59));
  }

  void Require(bool holds) const {
    if (!holds) throw InputError(Quote(whole_) + " is not a time such as 2030-01-31T12:00:00Z");
  }

 private:
  std::string_view whole_;
  std::string_view rest_;
};

}  // namespace

Duration ParseDuration(std::string_view text) {
  constexpr int64_t kMillion = 1'000'000;
  std::string_view rest = Trim(text);
  __int128 millionths = 0;  // Of a millisecond.
  bool first = true;
  do {
    // A program that writes JSON may give a number of seconds an exponent.
    const bool is_seconds = first && rest.find_first_of("eE") != std::string_view::npos &&
                            rest.find_first_not_of("0123456789.eE+-") == std::string_view::npos &&
                            IsDigit(rest[0]);
    const std::string_view number = TakeAny(rest, is_seconds ? "0123456789.eE+-" : "0123456789.");
    std::string_view name = TakeAny(rest, "dhms");
    if (name.empty() && rest.empty() && first) name = "s";
    const auto* unit = std::ranges::find(kUnits, name, &Unit::name);
    if (number.empty() || number == "." || std::ranges::count(number, '.') > 1 ||
        unit == kUnits.end()) {
      throw InputError(Quote(text) + " is not a duration such as 90s, 10m or 1h30m");
    }
    millionths += __int128{ParseQuantity(number, 6, INT64_MAX)} * unit->length.count();
    first = false;
  } while (!rest.empty());
  if (millionths > __int128{kMaxDuration.count()} * kMillion) {
    throw InputError(Quote(text) + " is longer than the limit of " + FormatDuration(kMaxDuration));
  }
  return Duration(static_cast<int64_t>((millionths + kMillion - 1) / kMillion));
}

std::string FormatDuration(Duration duration) {
  std::string text;
  for (const Unit& unit : kUnits) {
    if (duration < unit.length) continue;
    text += fmt::format("{}{}", duration / unit.length, unit.name);
    duration %= unit.length;
  }
  return text.empty() ? "0s" : text;
}

Time ParseTime(std::string_view text) {
  TimeReader reader(text);
  const std::chrono::year year(reader.Field(4, 9999, "-"));
  const std::chrono::month month(reader.Field(2, 12, "-"));
  const std::chrono::year_month_day date = year / month / reader.Field(2, 31);
  reader.Require(date.ok());
  Time time = std::chrono::sys_days(date);
  if (reader.done()) return time;

  reader.Require(reader.Skip("Tt "));
  time += reader.HoursAndMinutes();
  if (reader.Skip(":")) time += std::chrono::seconds(reader.Field(2, 60));
  if (reader.Skip(".")) time += reader.Fraction();
  if (reader.Skip("+")) {
    time -= reader.HoursAndMinutes();
  } else if (reader.Skip("-")) {
    time += reader.HoursAndMinutes();
  } else {
    reader.Require(reader.Skip("Zz"));
  }
  reader.Require(reader.done());
  return time;
}

std::string FormatTime(Time time) {
  const auto day = std::chrono::floor<std::chrono::days>(time);
  const std::chrono::year_month_day date(day);
  const std::chrono::hh_mm_ss clock(time - day);
  const auto milliseconds = clock.subseconds().count();
  return fmt::format("{:04}-{:02}-{:02}T{:02}:{:02}:{:02}{}Z", static_cast<int>(date.year()),
                     static_cast<unsigned>(date.month()), static_cast<unsigned>(date.day()),
                     clock.hours().count(), clock.minutes().count(), clock.seconds().count(),
                     milliseconds == 0 ? "" : fmt::format(".{:03}", milliseconds));
}

std::vector<Period> ParsePeriods(std::string_view text) {
  constexpr size_t kMostPeriods = 256;
  std::vector<Period> periods;
  for (const std::string_view entry : Split(text, ',')) {
    if (Trim(entry).empty()) continue;
    const size_t slash = entry.find('/');
    if (slash == std::string_view::npos) {
      throw InputError(
          "expected START/END, such as 2030-01-08T08:00:00Z/2030-01-08T16:00:00Z, not " +
          Quote(Trim(entry)));
    }
    if (periods.size() == kMostPeriods)
      throw InputError(fmt::format("has more than {} intervals", kMostPeriods));
    const auto [start, end] = periods.emplace_back(
        Period{ParseTime(Trim(entry.substr(0, slash))), ParseTime(Trim(entry.substr(slash + 1)))});
    if (end <= start) throw InputError(Quote(Trim(entry)) + " does not end after it starts");
  }
  std::ranges::sort(periods, {}, &Period::start);
  std::vector<Period> merged;
  for (const Period& period : periods) {
    if (merged.empty() || merged.back().end < period.start) merged.push_back(period);
    merged.back().end = std::max(merged.back().end, period.end);
  }
  return merged;
}

Month MonthOf(Time time) {
  const std::chrono::year_month_day date(std::chrono::floor<std::chrono::days>(time));
  return date.year() / date.month();
}

Month ParseMonth(std::string_view text) {
  try {
    return MonthOf(ParseTime(std::string(text) + "-01"));
  } catch (const InputError&) {
    throw InputError(Quote(text) + " is not a month such as 2030-01");
  }
}

std::string FormatMonth(Month month) {
  return fmt::format("{:04}-{:02}", int{month.year()}, unsigned{month.month()});
}

}  // namespace orslot
