#include "codec/report_object.h"

#include <fmt/format.h>
#include <algorithm>
#include <map>
#include "codec/allocation_object.h"
#include "codec/fields.h"
#include "codec/text_page.h"
#include "codec/usage_object.h"
#include "model/text/error.h"
#include "model/text/text.h"

namespace orslot {
namespace {

// etcd takes 1.5 MB, and escapes may double the text.
constexpr size_t kPageBytes = size_t{512} << 10;
constexpr size_t kLongestMessage = 16'000;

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
          .end = ReadTime(balance["end"]).value_or(kNever),
          .refill = balance["refill"] ? std::optional(ReadRefill(balance["refill"])) : std::nullopt,
          .words = ReadRoomInWords(balance["shown"])};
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
    Cells line(text);
    QueueEntry& entry = entries.emplace_back(QueueEntry{line.Number<size_t>()});
    WaitingWorkload& workload = entry.workload;
    workload = {ns, {line.Text(), line.Text()}, {line.Text(), line.Text()}, {{line.Text()}}};
    entry.pods = line.Number<size_t>();
    workload.key.priority = line.Number<int32_t>();
    workload.key.since = workload.pods[0].since = line.Stamp(Time());
    workload.key.bumped = line.Stamp(Time());
    const auto answer = line.Number<size_t>();
    if (answer >= answers.size()) throw InputError("a report lacks one of its answers");
    workload.explanation = answers[answer];
    workload.reason = answers[answer]->reason;
    workload.start = {line.Stamp(kNever), !line.Next().empty()};
  }
}

std::vector<std::string> RunningPages(std::span<const RunningWorkload> workloads) {
  std::vector<std::string> pages;
  std::string lines;
  for (const RunningWorkload& it : workloads) {
    fmt::format_to(std::back_inserter(lines), "{}\t{}\t{}\t{}\t{}\t{}\t{}\t{}\t{}\n",
                   Cut(it.name.kind), Cut(it.name.name), Cut(it.pod), it.pods, Cut(it.shape),
                   fmt::join(it.nodes, ","), it.covered ? "covered" : "", Stamp(it.since),
                   Stamp(it.end));
    if (lines.size() >= kPageBytes || &it == &workloads.back())
      pages.push_back(JsonObject{{"workloads", std::exchange(lines, {})}}.text());
  }
  return pages;
}

void ReadRunningPage(Value report, std::vector<RunningWorkload>& workloads) {
  const std::string ns = ReadNamespace(report);
  for (const std::string_view text : Split(report["running"]["workloads"].text(), '\n')) {
    Cells line(text);
    workloads.push_back({.ns = ns,
                         .name = {line.Text(), line.Text()},
                         .pod = line.Text(),
                         .pods = line.Number<size_t>(),
                         .shape = line.Text(),
                         .nodes = line.List(),
                         .covered = !line.Next().empty(),
                         .since = line.Stamp(Time()),
                         .end = line.Stamp(kNever)});
  }
}

void SortRunning(std::vector<RunningWorkload>& workloads) {
  const auto key = [](const RunningWorkload& it) { return std::tie(it.ns, it.name, it.pod); };
  if (!std::ranges::is_sorted(workloads, {}, key)) std::ranges::sort(workloads, {}, key);
  const auto is_same = [&](const RunningWorkload& a, const RunningWorkload& b) {
    return key(a) == key(b);
  };
  workloads.erase(std::unique(workloads.begin(), workloads.end(), is_same), workloads.end());
}

JsonObject ToJson(const RunningWorkload& workload) {
  return {{"namespace", workload.ns},
          {"kind", workload.name.kind},
          {"name", workload.name.name},
          {"pod", workload.pod},
          {"pods", workload.pods},
          {"shape", workload.shape},
          {"nodes", JsonArray::Of(workload.nodes)},
          {"standing", StandingOf(workload)},
          {"since", FormatTime(workload.since)},
          {"end", TimeOrNull(workload.end)}};
}

Json ToJson(const std::optional<Refill>& refill) {
  if (!refill) return {};
  return JsonObject{{"credits", AsNumber(refill->credits)}, {"every", refill->period_name()}};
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
          {"borrowed", ToJson(balance.borrowed)},
          {"refill", ToJson(balance.refill)},
          {"shown", ToJson(balance.words)}};
}

// A month with the most keys and the longest labels is larger than a page, and still fits an
// object.
std::vector<std::string> StatementPages(const Statement& statement) {
  std::vector<std::string> pages;
  JsonArray months;
  size_t bytes = 0;
  const auto turn_page = [&] {
    JsonObject page{{"months", std::exchange(months, {})}};
    if (pages.empty()) {
      page.Add("allocation", statement.balance ? ToJson(*statement.balance) : Json());
      page.Add("labels", JsonArray::Of(statement.labels));
    }
    pages.push_back(page.text());
    bytes = 0;
  };
  for (const UsageRecord& record : statement.usage) {
    const JsonObject month = ToJson(record);
    if (bytes > 0 && bytes + month.text().size() > kPageBytes) turn_page();
    months.Add(month);
    bytes += month.text().size();
  }
  turn_page();
  return pages;
}

void ReadStatementPage(Value report, Statement& statement) {
  const Value page = report["usage"];
  statement.now = std::max(statement.now, report.Require("asOf").As(ParseTime));
  if (page["allocation"]) statement.balance = ReadBalance(page["allocation"]);
  if (page["labels"]) statement.labels = ReadStrings(page["labels"]);
  for (const Value month : page["months"]) {
    UsageRecord record = ReadUsageRecord(month, statement.now);
    // While the pages are being rewritten, a month can be on two.
    if (std::ranges::count(statement.usage, record.month, &UsageRecord::month) == 0)
      statement.usage.push_back(std::move(record));
  }
}

}  // namespace orslot
