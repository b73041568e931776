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

  std::erase_if(published_, [&](const auto& published) {
    if (revisions->contains(published.first) || pace_.next() > now) return false;
    pace_.Spend(now);
    return writer_.Delete(published.first, std::string(kUsageReport));
  });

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
  std::string content = ToJson(*statement).text();
  const size_t hash = std::hash<std::string>()(content);
  Published& published = published_[ns];
  published.compared_at = now;
  if (hash != published.hash || published.written_at + kStatementRenewal <= now) {
    pace_.Spend(now, ReportWriter::WeightOf(content));
    if (!writer_.Write(ns, std::string(kUsageReport), kUsageReport, std::move(content),
                       statement->now))
      return;
    published.written_at = now;
  }
  published.hash = hash;
  published.revision = revision;
}

}  // namespace orslot
