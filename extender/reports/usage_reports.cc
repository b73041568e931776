#include "extender/reports/usage_reports.h"

#include <set>
#include <tuple>
#include "codec/report_object.h"

namespace orslot {
namespace {

using namespace std::chrono_literals;

constexpr Duration kBetweenStatements = 1s;
constexpr int kStatementsAtOnce = 30;
constexpr Duration kBetweenLooks = 500ms;
constexpr Duration kBetweenComparisons = 5s;
constexpr int kComparisonsPerLook = 20;
constexpr Duration kStatementRenewal = 1h;  // In case it has been deleted.
// One whose usage has been saved goes before those that have waited up to so much longer.
constexpr Duration kHeadStart = 10s;

}  // namespace

UsageReports::UsageReports(Engine& engine, ReportWriter& writer)
    : engine_(engine), writer_(writer), pace_(kBetweenStatements, kStatementsAtOnce) {}

void UsageReports::Run(Time now) {
  if (std::max(pace_.next(), next_look_) > now) return;
  next_look_ = now + kBetweenLooks;
  const auto revisions = engine_.Ask([](Scheduler& scheduler) {
    return scheduler.granting() ? std::optional(scheduler.Statements()) : std::nullopt;
  });
  if (!revisions) return;

  for (auto each = published_.begin(); each != published_.end();) {
    auto& [ns, published] = *each;
    const bool has_gone = !revisions->contains(ns) && pace_.next() <= now;
    if (has_gone)
      pace_.Spend(now, published.pages.Publish(writer_, ns, kUsageReport, {}, now, false).writes);
    each = has_gone && published.pages.empty() ? published_.erase(each) : std::next(each);
  }

  std::multimap<Time, std::string_view> due;
  for (const auto& [ns, revision] : *revisions) {
    const Published& published = published_[ns];
    if (published.revision != revision) {
      due.emplace(published.compared_at - kHeadStart, ns);
    } else if (published.compared_at + kBetweenComparisons <= now) {
      due.emplace(published.compared_at, ns);
    }
  }
  int compared = 0;
  for (const auto& [since, ns] : due) {
    if (pace_.next() > now || ++compared > kComparisonsPerLook) break;
    Publish(std::string(ns), revisions->at(std::string(ns)), now);
  }
}

void UsageReports::Publish(const std::string& ns, uint64_t revision, Time now) {
  const std::optional<Statement> statement = engine_.Ask([&](Scheduler& scheduler) {
    return scheduler.granting() ? std::optional(scheduler.StatementOf(ns)) : std::nullopt;
  });
  if (!statement) return;
  Published& published = published_[ns];
  published.compared_at = now;
  const PagedReport::Cost cost =
      published.pages.Publish(writer_, ns, kUsageReport, StatementPages(*statement), statement->now,
                              published.written_at + kStatementRenewal <= now);
  if (cost.writes > 0) pace_.Spend(now, cost.weight);
  if (!cost.done) return;
  if (cost.writes > 0) published.written_at = now;
  published.revision = revision;
}

}  // namespace orslot
