#include "codec/report_object.h"

#include <fmt/format.h>
#include <array>
#include <charconv>
#include <map>
#include "codec/allocation_object.h"
#include "codec/fields.h"
#include "codec/usage_object.h"
#include "model/text/error.h"
#include "model/text/text.h"

namespace orslot {
namespace {

// etcd takes 1.5 MB, and escapes may double the text.
constexpr size_t kPageBytes = size_t{512} << 10;
constexpr size_t kLongestCell = 253;  // As the longest name of an object.
constexpr size_t kLongestMessage = 16'000;

// The API server would take seconds over 50,000 small objects, so a page is text, with a line for
// each workload and these cells between tabs.
enum Cell : uint8_t {
  kPosition,
  kKind,
  kName,
  kGroupKind,
  kGroupName,
  kPod,
  kPodCount,
  kPriority,
  kSince,
  kBumped,
  kAnswer,
  kStart,
  kGuess,
  kCells
};

std::string Cut(std::string_view text, size_t most) {
  while (most < text.size() && (static_cast<unsigned char>(text[most]) & 0xC0) == 0x80) --most;
  return Printable(text.substr(0, most));
}

// Empty for the epoch and for kNever.
std::string Stamp(Time time) {
  if (time == Time() || time == kNever) return "";
  return std::to_string(std::chrono::floor<std::chrono::seconds>(time).time_since_epoch().count());
}

class Page {
 public:
  void Add(size_t position, const WaitingWorkload& workload) {
    const Explanation unknown{workload.reason};
    const Explanation& why = workload.explanation ? *workload.explanation : unknown;
    const auto [answer, is_new] =
        index_of_.try_emplace({why.reason, why.message}, index_of_.size());
    if (is_new) {
      const JsonObject written{{"reason", NameOf(why.reason)},
                               {"message", Cut(why.message, kLongestMessage)},
                               {"remedy", why.remedy}};
      answers_.Add(written);
      answer_bytes_ += written.text().size();
    }
    fmt::format_to(std::back_inserter(lines_),
                   "{}\t{}\t{}\t{}\t{}\t{}\t{}\t{}\t{}\t{}\t{}\t{}\t{}\n", position,
                   Cut(workload.top_owner.kind, kLongestCell),
                   Cut(workload.top_owner.name, kLongestCell), workload.group_name.kind,
                   Cut(workload.group_name.name, kLongestCell),
                   Cut(workload.pods[0].name, kLongestCell), workload.pods.size(),
                   workload.key.priority, Stamp(workload.pods[0].since), Stamp(workload.key.bumped),
                   answer->second, Stamp(workload.start.at), workload.start.guess ? "guess" : "");
  }

  size_t bytes() const { return lines_.size() + answer_bytes_; }
  std::string text() const {
    return JsonObject{{"answers", answers_}, {"workloads", lines_}}.text();
  }

 private:
  std::string lines_;
  JsonArray answers_;
  size_t answer_bytes_ = 0;
  std::map<std::pair<WaitReason, std::string>, size_t> index_of_;
};

// One that a later release has added reads as Capacity, with its own message.
WaitReason ReadReason(Value name) {
  using enum WaitReason;
  for (const WaitReason reason : {kBalance, kGroup, kUnsatisfiable, kBlocked, kHeld}) {
    if (name.text() == NameOf(reason)) return reason;
  }
  return kCapacity;
}

class Row {
 public:
  // A later release may add cells.
  explicit Row(std::string_view text) {
    for (std::string_view& cell : cells_) {
      cell = text.substr(0, text.find('\t'));
      text.remove_prefix(std::min(cell.size() + 1, text.size()));
    }
  }

  std::string Text(Cell cell) const { return std::string(cells_[cell]); }
  template <typename Integer>
  Integer Number(Cell cell) const {
    Integer number = 0;
    if (std::from_chars(cells_[cell].begin(), cells_[cell].end(), number).ec != std::errc()) {
      throw InputError("a report has " + Quote(cells_[cell]) + " in place of a number");
    }
    return number;
  }
  Time Stamp(Cell cell, Time if_empty) const {
    return cells_[cell].empty() ? if_empty : Time(std::chrono::seconds(Number<uint32_t>(cell)));
  }

 private:
  std::array<std::string_view, kCells> cells_;
};

BalanceView ReadBalance(Value balance) {
  return {.ns = balance["name"].str(),
          .balance = ReadTotal(balance["balance"]),
          .reserved = ReadTotal(balance["reserved"]),
          .used = ReadTotal(balance["used"]),
          .max = balance["max"] ? std::optional(ReadTotal(balance["max"])) : std::nullopt,
          .rate = balance["rate"] ? balance["rate"].As(ParseRate) : 0,
          .has_credits = bool(balance["balance"]),
          .in_use = ReadResources(balance["inUse"]),
          .borrowed = ReadResources(balance["borrowed"]),
          .guaranteed = ReadResources(balance["guaranteed"]),
          .limit = ReadResources(balance["limit"]),
          .namespaces = ReadStrings(balance["namespaces"]),
          .parent = balance["parent"].str(),
          .start = ReadTime(balance["start"]).value_or(Time()),
          .end = ReadTime(balance["end"]).value_or(kNever)};
}

}  // namespace

std::vector<std::string> QueuePages(const QueueListing& listing, std::span<const size_t> indexes) {
  std::vector<std::string> pages;
  Page page;
  for (const size_t index : indexes) {
    page.Add(index + 1, listing.workloads[index]);
    if (page.bytes() >= kPageBytes || index == indexes.back())
      pages.push_back(std::exchange(page, {}).text());
  }
  return pages;
}

void ReadQueuePage(Value report, std::vector<QueueEntry>& entries) {
  const std::string ns = ReadNamespace(report);
  std::vector<std::shared_ptr<const Explanation>> answers;
  for (const Value answer : report["queue"]["answers"]) {
    answers.push_back(std::make_shared<Explanation>(Explanation{
        ReadReason(answer["reason"]), answer["message"].str(), answer["remedy"].str()}));
  }
  for (const std::string_view text : Split(report["queue"]["workloads"].text(), '\n')) {
    const Row line(text);
    const auto answer = line.Number<size_t>(kAnswer);
    if (answer >= answers.size()) throw InputError("a report lacks one of its answers");
    const Time since = line.Stamp(kSince, Time());
    entries.push_back({line.Number<size_t>(kPosition),
                       {.ns = ns,
                        .top_owner = {line.Text(kKind), line.Text(kName)},
                        .group_name = {line.Text(kGroupKind), line.Text(kGroupName)},
                        .pods = {{line.Text(kPod), since}},
                        .key = {.priority = line.Number<int32_t>(kPriority),
                                .since = since,
                                .bumped = line.Stamp(kBumped, Time())},
                        .reason = answers[answer]->reason,
                        .explanation = answers[answer],
                        .start = {line.Stamp(kStart, kNever), !line.Text(kGuess).empty()}},
                       line.Number<size_t>(kPodCount)});
  }
}

JsonObject ToJson(const BalanceView& balance) {
  const auto if_budgeted = [&](const Json& value) { return balance.has_credits ? value : Json(); };
  return {{"name", balance.ns},
          {"parent", balance.parent},
          {"namespaces", JsonArray::Of(balance.namespaces)},
          {"balance", if_budgeted(AsNumber(balance.balance))},
          {"reserved", if_budgeted(AsNumber(balance.reserved))},
          {"used", AsNumber(balance.used)},
          {"max", balance.max ? AsNumber(*balance.max) : Json()},
          {"rate", Json::Raw(FormatRate(balance.rate))},
          {"start", TimeOrNull(balance.start)},
          {"end", TimeOrNull(balance.end)},
          {"guaranteed", ToJson(balance.guaranteed)},
          {"limit", ToJson(balance.limit)},
          {"inUse", ToJson(balance.in_use)},
          {"borrowed", ToJson(balance.borrowed)}};
}

JsonObject ToJson(const Statement& statement) {
  JsonArray months;
  for (const UsageRecord& record : statement.usage) months.Add(ToJson(record));
  return {{"allocation", statement.balance ? ToJson(*statement.balance) : Json()},
          {"months", months}};
}

Statement ReadStatement(Value report) {
  Statement statement{report.Require("asOf").As(ParseTime)};
  if (const Value balance = report["usage"]["allocation"]) statement.balance = ReadBalance(balance);
  for (const Value month : report["usage"]["months"])
    statement.usage.push_back(ReadUsageRecord(month, statement.now));
  return statement;
}

}  // namespace orslot
