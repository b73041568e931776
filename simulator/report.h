// Results for people: tables and charts, and the two ways to show them.

#pragma once

#include <string>
#include <vector>

namespace orslot {

struct Table {
  struct Row {
    std::string label;
    std::vector<std::string> cells;  // One for each setting.
  };

  std::string title;
  std::vector<Row> rows;
};

struct Chart {
  struct Point {
    double x = 0;
    double y = 0;
  };

  std::string title;
  std::string x_label;
  std::string y_label;
  std::vector<std::vector<Point>> lines;  // One for each setting. No value is negative.
};

struct Report {
  std::string subject;
  std::vector<std::string> settings;
  std::vector<Table> tables;
  std::vector<Chart> charts;
  std::vector<std::string> notes;
};

// Without the charts.
std::string ToText(const Report& report);
// One page that loads nothing and runs no script.
std::string ToHtml(const Report& report);

}  // namespace orslot
