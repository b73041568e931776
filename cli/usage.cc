// `orslot usage`

#include <fmt/format.h>
#include <algorithm>
#include <memory>
#include <set>
#include "cli/files.h"
#include "cli/live_cluster.h"
#include "cli/table.h"
#include "codec/allocation_object.h"
#include "codec/report_object.h"
#include "codec/usage_object.h"
#include "extender/writes/bodies.h"
#include "model/api/names.h"
#include "model/text/error.h"
#include "model/text/text.h"

namespace orslot {
namespace {

constexpr Duration kOldStatement = std::chrono::minutes(3);

struct UsageOptions {
  ClusterFlags cluster;
  std::string month;
  std::vector<std::string> by;
  std::string output = "table";
};

struct Books {
  std::vector<BalanceView> teams;
  std::vector<UsageRecord> records;
  std::optional<Time> as_of;  // Of a namespace's report.
};

// What rows are told apart by, besides their month and namespace.
struct Grouping {
  bool model = true;
  std::vector<std::string> labels;
};

using Rows = std::map<std::tuple<Month, std::string, UsageKey>, Usage>;

// Empty for all.
std::optional<Month> ReadMonth(const std::string& text) {
  if (text == "all") return std::nullopt;
  if (text.empty()) return MonthOf(WallClock());
  if (text == "last") return MonthOf(WallClock()) - std::chrono::months(1);
  return WithContext("--month", [&] { return ParseMonth(text); });
}

// The records themselves outlast their namespaces, and only administrators may read them.
Books ReadBooks(LiveCluster& cluster, std::optional<Month> month) {
  Books books;
  const std::string deed = "see the usage" + cluster.Where();
  if (cluster.ns().empty()) {
    std::string path = PathOfOurs("usagerecords");
    if (month)
      path += fmt::format("?labelSelector={}%3D{}", UrlEscape(kMonthLabel), FormatMonth(*month));
    cluster.List(path, deed,
                 [&](Value object) { books.records.push_back(ReadUsageRecord(object)); });
    cluster.List(PathOfOurs("allocations"), deed, [&](Value object) {
      const Allocation allocation = ReadAllocation(object);
      books.teams.push_back(BalanceView::Of(
          allocation,
          allocation.status.value_or(AllocationStatus{.balance = allocation.spec.initial}),
          WallClock()));
    });
  } else if (const auto report = cluster.Call(
                 {.path = PathOfOurs("reports", cluster.ns(), std::string(kUsageReport))}, deed)) {
    Statement statement = ReadStatement(report->root());
    books = {{}, std::move(statement.usage), statement.now};
    if (statement.balance) books.teams.push_back(std::move(*statement.balance));
  }
  const std::string down = cluster.WhyOrslotSeemsDown();
  if (!down.empty() && books.records.empty()) throw InputError("no orslot: " + down);
  if (!down.empty()) Warn(down);
  std::erase_if(books.records, [&](const UsageRecord& it) { return month && it.month != *month; });
  return books;
}

Grouping ReadGrouping(const std::vector<std::string>& by, const Books& books) {
  std::set<std::string> kept;
  for (const UsageRecord& record : books.records) {
    for (const auto& [key, usage] : record.lines) {
      for (const auto& [label, value] : key.labels) kept.insert(label);
    }
  }
  if (by.empty()) return {true, {kept.begin(), kept.end()}};

  Grouping grouping{false};
  for (const std::string& words : by) {
    for (const std::string_view word : Split(words, ',')) {
      grouping.model |= word == "model";
      if (word == "model" || word == "namespace" || std::ranges::count(grouping.labels, word) > 0)
        continue;
      if (!IsQualifiedName(word))
        throw InputError("--by: " + Quote(word) + " is not a label's key");
      if (!kept.contains(grouping.labels.emplace_back(word)) && !books.records.empty()) {
        Warn("no usage is kept by the label " + Quote(word) + "; is it in usageLabels?");
      }
    }
  }
  return grouping;
}

Rows Sum(const Books& books, const Grouping& grouping) {
  Rows rows;
  for (const UsageRecord& record : books.records) {
    for (const auto& [key, usage] : record.lines) {
      const bool is_other = !key.labels.empty() && key.labels.begin()->second == kOtherValue;
      UsageKey coarser{grouping.model ? key.model : ""};
      for (const std::string& label : grouping.labels) {
        if (is_other) coarser.labels.emplace(label, kOtherValue);
        if (key.labels.contains(label)) coarser.labels.emplace(label, key.labels.at(label));
      }
      rows[{record.month, record.ns, std::move(coarser)}] += usage;
    }
  }
  return rows;
}

std::string AsJson(const Books& books, const Rows& rows) {
  JsonArray teams;
  for (const BalanceView& team : books.teams) teams.Add(ToJson(team));
  JsonArray lines;
  for (const auto& [row, usage] : rows) {
    const auto& [month, ns, key] = row;
    lines.Add(JsonObject{{"month", FormatMonth(month)},
                         {"namespace", ns},
                         {"model", key.model},
                         {"labels", JsonObject::Of(key.labels)},
                         {"gpuHours", AsNumber(usage.gpu_hours)},
                         {"credits", AsNumber(usage.credits)}});
  }
  return JsonObject{{"asOf", TimeOrNull(books.as_of.value_or(kNever))},
                    {"allocations", teams},
                    {"usage", lines}}
             .text() +
         '\n';
}

std::string Rounded(Credits credits) { return fmt::format("{:.2f}", CreditsToDouble(credits)); }

// `headings` are those of the month, the namespace, the model, the GPU-hours and the credits.
std::vector<TextRow> AsRows(const Rows& rows, const Grouping& grouping, const TextRow& headings,
                            std::string (*format)(Credits)) {
  const auto arrange = [&](TextRow cells, const TextRow& labels) {
    cells.insert(cells.end() - 2, labels.begin(), labels.end());
    if (!grouping.model) cells.erase(cells.begin() + 2);
    return cells;
  };
  std::vector<TextRow> table = {arrange(headings, grouping.labels)};
  for (const auto& [row, usage] : rows) {
    const auto& [month, ns, key] = row;
    TextRow labels;
    for (const std::string& label : grouping.labels)
      labels.push_back(key.labels.contains(label) ? key.labels.at(label) : "");
    table.push_back(
        arrange({FormatMonth(month), ns, key.model, format(usage.gpu_hours), format(usage.credits)},
                labels));
  }
  return table;
}

std::string AsText(const Books& books, const Rows& rows, const Grouping& grouping) {
  std::vector<TextRow> teams = {
      {"ALLOCATION", "BALANCE", "RESERVED", "USED", "GUARANTEED", "LIMIT", "IN USE", "BORROWED"}};
  for (const BalanceView& team : books.teams) {
    teams.push_back({team.ns, team.has_credits ? Rounded(team.balance) : "",
                     team.has_credits ? Rounded(team.reserved) : "", Rounded(team.used),
                     team.guaranteed.ToString(), team.limit.ToString(), team.in_use.ToString(),
                     team.borrowed.ToString()});
  }
  std::string text =
      books.teams.empty() ? "No Allocation, so nothing is charged.\n" : AsColumns(teams);
  text += '\n';
  text += rows.empty()
              ? "No usage in that time.\n"
              : AsColumns(AsRows(rows, grouping,
                                 {"MONTH", "NAMESPACE", "MODEL", "GPU-HOURS", "CREDITS"}, Rounded));
  if (books.as_of && *books.as_of < WallClock() - kOldStatement)
    text += fmt::format("\nLast changed {} ago.\n", Roughly(WallClock() - *books.as_of));
  return text;
}

int ShowUsage(const UsageOptions& options) {
  const std::optional<Month> month = ReadMonth(options.month);
  LiveCluster cluster(options.cluster);
  const Books books = ReadBooks(cluster, month);
  const Grouping grouping = ReadGrouping(options.by, books);
  const Rows rows = Sum(books, grouping);
  if (options.output == "csv") {
    Print(AsCsv(AsRows(rows, grouping, {"month", "namespace", "model", "gpuHours", "credits"},
                       FormatCredits)));
  } else {
    Print(options.output == "json" ? AsJson(books, rows) : AsText(books, rows, grouping));
  }
  return kExitOk;
}

}  // namespace

Command UsageCommand() {
  const auto options = std::make_shared<UsageOptions>();
  return {"usage", "Show a team's balance and guarantee, and what has been used",
          "orslot usage -A --month last --by model,user -o csv",
          options->cluster.With(
              ClusterFlags::Scope::kNamespaceOrAll,
              {{"--month", &options->month, "MONTH",
                "Such as 2030-01, last or all; by default this one, in UTC"},
               {"--by", &options->by, "model,LABEL",
                "Tell only these apart; namespace gives totals. By default all that is kept"},
               {"-o,--output",
                &options->output,
                "FORMAT",
                "The output's format",
                false,
                {"table", "json", "csv"}}}),
          [options] { return ShowUsage(*options); }};
}

}  // namespace orslot
