#include "cli/table.h"

#include <fmt/format.h>
#include <algorithm>
#include <span>
#include "model/text/text.h"

namespace orslot {
namespace {

constexpr size_t kGap = 3;

size_t WidthOf(std::string_view text) {
  return std::ranges::count_if(text, [](unsigned char c) { return (c & 0xC0) != 0x80; });
}

std::string CsvCell(std::string_view text) {
  std::string cell = Printable(text);
  const std::string_view content = Trim(cell);
  if (!content.empty() && std::string_view("=+-@").find(content[0]) != std::string_view::npos)
    cell.insert(0, "'");
  if (cell.find_first_of(",;\"") == std::string::npos) return cell;
  std::string quoted = "\"";
  for (const char c : cell) quoted.append(c == '"' ? 2 : 1, c);
  return quoted + '"';
}

}  // namespace

std::string AsColumns(const std::vector<TextRow>& rows) {
  std::vector<size_t> widths;
  for (const TextRow& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], WidthOf(row[i]));
  }
  std::string text;
  for (const TextRow& row : rows) {
    for (size_t i = 0; i < row.size(); ++i) {
      const std::string cell = row[i].empty() ? "-" : Printable(row[i]);
      text += cell;
      if (i + 1 < row.size()) text.append(widths[i] + kGap - WidthOf(cell), ' ');
    }
    text += '\n';
  }
  return text;
}

std::string AsCsv(const std::vector<TextRow>& rows) {
  std::string text;
  for (const TextRow& row : rows) {
    for (size_t i = 0; i < row.size(); ++i) text += (i > 0 ? "," : "") + CsvCell(row[i]);
    text += '\n';
  }
  return text;
}

std::string FirstFew(const std::vector<std::string>& names) {
  constexpr size_t kNamed = 2;
  const size_t named = std::min(names.size(), kNamed);
  return fmt::format("{}{}", fmt::join(std::span(names).first(named), ","),
                     names.size() > named ? fmt::format(" +{}", names.size() - named) : "");
}

std::string Rounded(Credits credits) { return fmt::format("{:.2f}", CreditsToDouble(credits)); }

std::string Roughly(Duration duration) {
  using namespace std::chrono;
  const Duration unit =
      duration >= days(1) ? hours(1) : (duration >= hours(1) ? minutes(1) : seconds(1));
  return FormatDuration(std::max(duration - duration % unit, Duration(0)));
}

std::string DescribeStart(const ExpectedStart& start, Time now) {
  if (start.at == kNever) return "unknown";
  return fmt::format("{} ({}{})", FormatTime(start.at),
                     start.at > now ? "in " + Roughly(start.at - now) : "now",
                     start.guess ? ", a guess" : "");
}

}  // namespace orslot
