#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "simulator/report.h"

namespace orslot {
namespace {

constexpr std::string_view kHead = R"(<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>orslot simulate</title>
<style>
:root { color-scheme: light dark; --rule: #8884; --quiet: #777; }
body { font: 15px/1.45 system-ui, sans-serif; max-width: 72rem; margin: 2rem auto; padding: 0 1rem; }
h1 { font-size: 1.5rem; margin: 0; }
p, .legend { overflow-wrap: anywhere; }
.legend { display: flex; flex-wrap: wrap; gap: .3rem 1.5rem; padding: 0; list-style: none; }
.key { display: inline-block; width: .8em; height: .8em; margin-right: .4em; background: var(--ink); }
.charts { display: grid; grid-template-columns: repeat(auto-fill, minmax(min(26rem, 100%), 1fr)); gap: 1rem 2rem; }
figure { margin: 0; }
figcaption { font-weight: 600; }
svg text { font-size: 12px; fill: var(--quiet); }
svg line { stroke: var(--rule); }
polyline { fill: none; stroke: var(--ink); stroke-width: 1.8; stroke-linejoin: round; }
.scroll { overflow-x: auto; margin-top: 1.5rem; }
table { border-collapse: collapse; min-width: 50%; font-variant-numeric: tabular-nums; }
th, td { padding: .2rem .8rem; text-align: right; border-bottom: 1px solid var(--rule); }
thead th { vertical-align: bottom; }
tbody th { text-align: left; font-weight: normal; }
tbody th[colspan] { font-weight: 600; padding: 1rem 0 .2rem; }
.s0 { --ink: #0072b2; } .s1 { --ink: #d55e00; } .s2 { --ink: #009e73; } .s3 { --ink: #cc79a7; }
.s4 { --ink: #e69f00; } .s5 { --ink: #56b4e9; } .s6 { --ink: #888; }
</style>
<h1>orslot simulate</h1>
)";
constexpr size_t kInks = 7;

// The plot within a picture of 520 by 280.
constexpr double kLeft = 62;
constexpr double kRight = 500;
constexpr double kTop = 12;
constexpr double kBottom = 236;

std::string Escape(std::string_view text) {
  std::string escaped;
  for (const char c : text) {
    const bool special = c == '<' || c == '>' || c == '&' || c == '"';
    escaped += special ? fmt::format("&#{};", static_cast<int>(c)) : std::string(1, c);
  }
  return escaped;
}

// From zero, in a few round steps.
struct Axis {
  explicit Axis(double largest) {
    if (largest <= 0) return;
    const double power = std::pow(10, std::floor(std::log10(largest / 7)));
    for (const double multiple : {1, 2, 5, 10}) {
      step = multiple * power;
      steps = static_cast<int>(std::ceil(largest / step - 1e-9));
      if (steps <= 7) break;
    }
  }
  double At(double value, double from, double to) const {
    return from + (to - from) * value / (step * steps);
  }

  double step = 1;
  int steps = 1;
};

std::string Draw(const Chart& chart) {
  Chart::Point largest;
  for (const auto& line : chart.lines) {
    for (const auto& [x, y] : line) largest = {std::max(largest.x, x), std::max(largest.y, y)};
  }
  const Axis across(largest.x);
  const Axis up(largest.y);
  std::string svg = fmt::format(
      R"(<figure><figcaption>{0}</figcaption><svg viewBox="0 0 520 280" role="img" aria-label="{0}">)"
      R"(<text x="{1}" y="272" text-anchor="middle">{2}</text>)"
      R"svg(<text transform="translate(12 {3}) rotate(-90)" text-anchor="middle">{4}</text>)svg",
      Escape(chart.title), (kLeft + kRight) / 2, Escape(chart.x_label), (kTop + kBottom) / 2,
      Escape(chart.y_label));
  for (int i = 0; i <= up.steps; ++i) {
    svg += fmt::format(R"(<line x1="{0}" x2="{1}" y1="{2:.1f}" y2="{2:.1f}"/>)"
                       R"(<text x="{0}" y="{2:.1f}" dx="-6" dy="4" text-anchor="end">{3:g}</text>)",
                       kLeft, kRight, up.At(i * up.step, kBottom, kTop), i * up.step);
  }
  for (int i = 0; i <= across.steps; ++i) {
    svg += fmt::format(R"(<text x="{:.1f}" y="{}" dy="17" text-anchor="middle">{:g}</text>)",
                       across.At(i * across.step, kLeft, kRight), kBottom, i * across.step);
  }
  for (size_t i = chart.lines.size(); i-- > 0;) {  // The first setting lies on top.
    svg += fmt::format("\n<polyline class=\"s{}\" points=\"", i % kInks);
    for (const auto& [x, y] : chart.lines[i]) {
      svg += fmt::format("{:.1f},{:.1f} ", across.At(x, kLeft, kRight), up.At(y, kBottom, kTop));
    }
    svg += "\"/>";
  }
  return svg + "</svg></figure>\n";
}

std::string Keyed(const Report& report, size_t setting) {
  std::string name;
  for (const char c : Escape(report.settings[setting])) name += c == ',' ? ", " : std::string(1, c);
  return fmt::format(R"(<span class="key s{}"></span>{})", setting % kInks, name);
}

std::string Tabulate(const Report& report) {
  std::string html = "<div class=\"scroll\"><table><thead><tr><td></td>";
  for (size_t i = 0; i < report.settings.size(); ++i) html += "<th>" + Keyed(report, i) + "</th>";
  html += "</tr></thead>\n";
  for (const Table& table : report.tables) {
    html += fmt::format("<tbody><tr><th colspan=\"{}\">{}</th></tr>\n", report.settings.size() + 1,
                        Escape(table.title));
    for (const auto& [label, cells] : table.rows) {
      html += "<tr><th>" + Escape(label) + "</th>";
      for (const std::string& cell : cells) html += "<td>" + Escape(cell) + "</td>";
      html += "</tr>\n";
    }
    html += "</tbody>";
  }
  return html + "</table></div>\n";
}

}  // namespace

std::string ToHtml(const Report& report) {
  std::string html = fmt::format("{}<p>{}</p>\n", kHead, Escape(report.subject));
  for (const std::string& note : report.notes) html += "<p>" + Escape(note) + "</p>\n";
  html += "<ul class=\"legend\">";
  for (size_t i = 0; i < report.settings.size(); ++i) html += "<li>" + Keyed(report, i) + "</li>";
  html += "</ul>\n<div class=\"charts\">\n";
  for (const Chart& chart : report.charts) html += Draw(chart);
  return html + "</div>\n" + Tabulate(report) + "</html>\n";
}

}  // namespace orslot
