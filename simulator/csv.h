// Tables as programs and spreadsheets save them: with commas, semicolons or tabs, quoted cells,
// empty rows, and lines above the header.

#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace orslot {

class CsvRow {
 public:
  using Columns = std::map<std::string, size_t, std::less<>>;

  CsvRow(const Columns& columns, std::vector<std::string> cells, int line)
      : columns_(columns), cells_(std::move(cells)), line_(line) {}

  int line() const { return line_; }
  // Trimmed; empty if the table has no such column.
  std::string_view Text(std::string_view column) const;
  // From 0 to `max`. Throws InputError.
  int64_t Integer(std::string_view column, int64_t max) const;

 private:
  const Columns& columns_;
  std::vector<std::string> cells_;
  int line_;
};

// Calls `read` for each row under the first line that names the `required` columns. `text` is
// UTF-8. An InputError, also one from `read`, names the line.
void ReadCsv(std::string_view text, std::span<const std::string_view> required,
             const std::function<void(const CsvRow&)>& read);

// Whether one of the first lines names one of `columns`.
bool HasCsvHeader(std::string_view text, std::span<const std::string_view> columns);

}  // namespace orslot
