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
#include "extender/kube/page.h"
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
  std::optional<Time> as_of;     // Of a namespace's report.
  std::set<std::string> labels;  // By which usage is kept now.
};

// What rows are told apart by, besides their month.
struct Grouping {
  bool model = true;
  std::vector<std::string> labels;
  std::string owner = "namespace";  // Or "allocation", or "parent".
};

using Rows = std::map<std::tuple<Month, std::string, UsageKey>, Usage>;

// Empty for all.
std::optional<Month> ReadMonth(const std::string& text) {
  if (text == "all") return std::nullopt;
  if (text.empty()) return MonthOf(WallClock());
  if (text == "last") return MonthOf(WallClock()) - std::chrono::months(1);
  return WithContext("--month", [&] { return ParseMonth(text); });
}

BalanceView ReadTeam(Value object) {
  const Allocation allocation = ReadAllocation(object);
  return BalanceView::Of(
      allocation, allocation.status.value_or(AllocationStatus{.balance = allocation.spec.initial}),
      WallClock());
}

// The records themselves outlast their namespaces, and only administrators may read them.
std::string PathOfRecords(std::optional<Month> month) {
  return PathOfOurs("usagerecords") +
         (month ? fmt::format("?labelSelector={}%3D{}", UrlEscape(kMonthLabel), FormatMonth(*month))
                : "");
}

// The Allocation of this name and all below it. Empty unless it is a parent, and may be read.
std::optional<Books> ReadDepartment(LiveCluster& cluster, std::optional<Month> month) {
  std::multimap<std::string, BalanceView> by_parent;
  Books books;
  cluster.ListIfAllowed(PathOfOurs("allocations"), [&](Value object) {
    BalanceView team = ReadTeam(object);
    team.ns == cluster.ns() ? void(books.teams.push_back(std::move(team)))
                            : void(by_parent.emplace(team.parent, team));
  });
  if (books.teams.empty() || !by_parent.contains(cluster.ns())) return std::nullopt;
  std::set<std::string> namespaces;
  for (size_t i = 0; i < books.teams.size(); ++i) {
    namespaces.insert(books.teams[i].namespaces.begin(), books.teams[i].namespaces.end());
    while (auto child = by_parent.extract(books.teams[i].ns))
      books.teams.push_back(std::move(child.mapped()));
  }
  const bool may = cluster.ListIfAllowed(PathOfRecords(month), [&](Value object) {
    if (namespaces.contains(object["usage"]["namespace"].str()))
      books.records.push_back(ReadUsageRecord(object));
  });
  return may ? std::optional(std::move(books)) : std::nullopt;
}

Books ReadBooks(LiveCluster& cluster, std::optional<Month> month) {
  const std::string deed = "see the usage" + cluster.Where();
  std::optional<Books> department =
      cluster.ns().empty() ? std::nullopt : ReadDepartment(cluster, month);
  Books books = department.value_or(Books());
  if (cluster.ns().empty()) {
    cluster.List(PathOfRecords(month), deed,
                 [&](Value object) { books.records.push_back(ReadUsageRecord(object)); });
    cluster.List(PathOfOurs("allocations"), deed,
                 [&](Value object) { books.teams.push_back(ReadTeam(object)); });
  } else if (!department) {
    Statement statement;
    cluster.ListReports(kUsageReport, deed,
                        [&](Value report) { ReadStatementPage(report, statement); });
    books = {{},
             std::move(statement.usage),
             statement.now != Time() ? std::optional(statement.now) : std::nullopt,
             {statement.labels.begin(), statement.labels.end()}};
    if (statement.balance) books.teams.push_back(std::move(*statement.balance));
  }
  const std::string down = cluster.WhyOrslotSeemsDown();
  if (!down.empty() && books.records.empty()) throw InputError("no orslot: " + down);
  if (!down.empty()) Warn(down);
  std::erase_if(books.records, [&](const UsageRecord& it) { return month && it.month != *month; });
  return books;
}

// Any namespace's report says which labels are kept.
bool IsKept(LiveCluster& cluster, const Books& books, const std::string& label) {
  if (books.as_of) return books.labels.contains(label);
  HttpResponse any = cluster.api().Call(
      {.path = fmt::format("{}?limit=1&labelSelector={}%3D{}", PathOfOurs("reports"),
                           UrlEscape(kReportLabel), kUsageReport)});
  if (!any.ok()) return false;
  Statement statement;
  ParseApiJson(std::move(any.body), [&](Value report) { ReadStatementPage(report, statement); });
  return std::ranges::count(statement.labels, label) > 0;
}

Grouping ReadGrouping(const std::vector<std::string>& by, const Books& books,
                      LiveCluster& cluster) {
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
      if (word == "allocation" || word == "parent") {
        if (grouping.owner != "namespace" && grouping.owner != word)
          throw InputError("--by: give allocation or parent, not both");
        grouping.owner = word;
        continue;
      }
      if (word == "model" || word == "namespace" || std::ranges::count(grouping.labels, word) > 0)
        continue;
      if (!IsQualifiedName(word))
        throw InputError("--by: " + Quote(word) + " is not a label's key");
      const std::string& label = grouping.labels.emplace_back(word);
      if (!kept.contains(label) && !IsKept(cluster, books, label)) {
        throw InputError(
            fmt::format("--by: no usage is kept by {}. Give model, namespace, allocation or "
                        "parent, or have an administrator add that pod label to usageLabels",
                        Quote(word)));
      }
    }
  }
  return grouping;
}

// Whose each namespace's usage is today. A team that is a parent, or has none, stands for itself.
std::map<std::string, std::string> OwnersOf(const Books& books, const Grouping& grouping) {
  std::set<std::string> parents;
  for (const BalanceView& team : books.teams) parents.insert(team.parent);
  std::map<std::string, std::string> owners;
  for (const BalanceView& team : books.teams) {
    const bool goes_up =
        grouping.owner == "parent" && !team.parent.empty() && !parents.contains(team.ns);
    for (const std::string& ns : team.namespaces)
      owners.emplace(ns, goes_up ? team.parent : team.ns);
  }
  return owners;
}

Rows Sum(const Books& books, const Grouping& grouping) {
  Rows rows;
  std::map<std::string, std::string> owners = OwnersOf(books, grouping);
  for (const UsageRecord& record : books.records) {
    const std::string& owner = grouping.owner == "namespace" ? record.ns : owners[record.ns];
    for (const auto& [key, usage] : record.lines) {
      const bool is_other = !key.labels.empty() && key.labels.begin()->second == kOtherValue;
      UsageKey coarser{grouping.model ? key.model : ""};
      for (const std::string& label : grouping.labels) {
        if (is_other) coarser.labels.emplace(label, kOtherValue);
        if (key.labels.contains(label)) coarser.labels.emplace(label, key.labels.at(label));
      }
      rows[{record.month, owner, std::move(coarser)}] += usage;
    }
  }
  return rows;
}

std::string AsJson(const Books& books, const Rows& rows, const Grouping& grouping) {
  JsonArray teams;
  for (const BalanceView& team : books.teams) teams.Add(ToJson(team));
  JsonArray lines;
  for (const auto& [row, usage] : rows) {
    const auto& [month, ns, key] = row;
    lines.Add(JsonObject{{"month", FormatMonth(month)},
                         {grouping.owner, ns},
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

// `headings` are those of the month, the owner, the model, the GPU-hours and the credits.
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
  const auto joined = [](const std::vector<std::string>& words) {
    return fmt::to_string(fmt::join(words, ", "));
  };
  std::string refills;
  for (const BalanceView& team : books.teams) {
    teams.push_back({team.ns, team.has_credits ? Rounded(team.balance) : "",
                     team.has_credits ? Rounded(team.reserved) : "", Rounded(team.used),
                     joined(team.words.guaranteed), joined(team.words.limit),
                     joined(team.words.in_use), joined(team.words.borrowed)});
    if (team.refill)
      refills += fmt::format("{} is refilled to {} each {}.\n", team.ns,
                             Rounded(team.refill->credits), team.refill->period_name());
  }
  std::string text =
      books.teams.empty() ? "No Allocation, so nothing is charged.\n" : AsColumns(teams);
  text += refills + '\n';
  std::string owner = grouping.owner;
  std::ranges::transform(owner, owner.begin(), ::toupper);
  text += rows.empty()
              ? "No usage in that time.\n"
              : AsColumns(AsRows(rows, grouping, {"MONTH", owner, "MODEL", "GPU-HOURS", "CREDITS"},
                                 Rounded));
  if (books.as_of && *books.as_of < WallClock() - kOldStatement)
    text += fmt::format("\nLast changed {} ago.\n", Roughly(WallClock() - *books.as_of));
  return text;
}

int ShowUsage(const UsageOptions& options) {
  const std::optional<Month> month = ReadMonth(options.month);
  LiveCluster cluster(options.cluster);
  const Books books = ReadBooks(cluster, month);
  const Grouping grouping = ReadGrouping(options.by, books, cluster);
  const Rows rows = Sum(books, grouping);
  if (options.output == "csv") {
    Print(AsCsv(AsRows(rows, grouping, {"month", grouping.owner, "model", "gpuHours", "credits"},
                       FormatCredits)));
  } else {
    Print(options.output == "json" ? AsJson(books, rows, grouping) : AsText(books, rows, grouping));
  }
  return kExitOk;
}

}  // namespace

Command UsageCommand() {
  const auto options = std::make_shared<UsageOptions>();
  return {"usage", "Show a team's balance and guarantee, and what has been used",
          "orslot usage -A --month last --by model,user -o csv",
          options->cluster.With(ClusterFlags::Scope::kNamespaceOrAll,
                                {{"--month", &options->month, "MONTH",
                                  "Such as 2030-01, last or all; by default this one, in UTC"},
                                 {"--by", &options->by, "model,LABEL",
                                  "Tell only these apart; namespace, allocation or parent gives "
                                  "totals. By default all that is kept"},
                                 {"-o,--output",
                                  &options->output,
                                  "FORMAT",
                                  "The output's format",
                                  false,
                                  {"table", "json", "csv"}}}),
          [options] { return ShowUsage(*options); }};
}

}  // namespace orslot
