// The API server would take seconds over 50,000 small objects. So a long list is stored as text,
// with a line for each entry, and tabs between its cells.

#pragma once

#include <charconv>
#include <string>
#include <string_view>
#include <vector>

#include "model/api/time.h"
#include "model/text/error.h"
#include "model/text/text.h"

namespace orslot {

inline constexpr size_t kLongestCell = 253;  // As the longest name of an object.

// Users' text, fit to be a cell.
inline std::string Cut(std::string_view text, size_t most = kLongestCell) {
  while (most < text.size() && (static_cast<unsigned char>(text[most]) & 0xC0) == 0x80) --most;
  return Printable(text.substr(0, most));
}

// In seconds. Empty for the epoch and for kNever.
inline std::string Stamp(Time time) {
  if (time == Time() || time == kNever) return "";
  return std::to_string(std::chrono::floor<std::chrono::seconds>(time).time_since_epoch().count());
}

// Throws InputError.
template <typename Integer>
Integer ReadCellNumber(std::string_view cell, int base = 10) {
  Integer number = 0;
  if (std::from_chars(cell.begin(), cell.end(), number, base).ec != std::errc())
    throw InputError("a report has " + Quote(cell) + " in place of a number");
  return number;
}

// Gives a line's cells in turn, and empty ones after the last. A later release may add cells.
class Cells {
 public:
  explicit Cells(std::string_view line) : rest_(line) {}

  std::string_view Next() {
    const std::string_view cell = rest_.substr(0, rest_.find('\t'));
    rest_.remove_prefix(std::min(cell.size() + 1, rest_.size()));
    return cell;
  }
  std::string Text() { return std::string(Next()); }
  // Joined by commas.
  std::vector<std::string> List() {
    const std::vector<std::string_view> entries = Split(Next(), ',');
    return {entries.begin(), entries.end()};
  }
  template <typename Integer>
  Integer Number() {
    return ReadCellNumber<Integer>(Next());
  }
  Time Stamp(Time if_empty) {
    const std::string_view cell = Next();
    return cell.empty() ? if_empty : Time(std::chrono::seconds(ReadCellNumber<uint32_t>(cell)));
  }

 private:
  std::string_view rest_;
};

}  // namespace orslot
