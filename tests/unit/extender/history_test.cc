// The record of runs: how pods become runs, what is kept, and how it is stored.

#include <gmock/gmock.h>

#include "codec/history_object.h"
#include "codec/report_object.h"
#include "model/text/error.h"
#include "policies/history/run_book.h"
#include "policies/scheduler.h"
#include "policies/state/run_times.h"

namespace orslot {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;

const Time kMidnight = ParseTime("2030-01-01");

// It costs a credit.
RunRecord Ran(uint64_t id, int from, int to, const std::string& reason = "Succeeded",
              uint64_t group = 0) {
  const Time start = kMidnight + std::chrono::seconds(from);
  const Time end = kMidnight + std::chrono::seconds(to);
  return {.members = {id},
          .ns = "team",
          .name = {"Job", "train"},
          .pod = "train-" + std::to_string(id),
          .group = group,
          .shape = "gpu",
          .nodes = {"n" + std::to_string(id)},
          .since = start,
          .start = start,
          .end = end,
          .ending = {reason},
          .ending_at = end,
          .usage = {0, kCredit},
          .run_time_key = {7}};
}

// Each as "pods reason".
std::vector<std::string> Joined(const std::vector<RunRecord>& pods) {
  RunBook book;
  for (const RunRecord& pod : pods) book.Add(pod);
  std::vector<std::string> runs;
  for (const RunRecord& run : book.runs()) {
    EXPECT_TRUE(run.usage.credits == kCredit * run.members.size());
    runs.push_back(std::to_string(run.members.size()) + " " + run.ending.reason);
  }
  return runs;
}

std::vector<RunRecord> Stored(const std::string& lines, int version = kHistoryVersion) {
  return ReadHistory(
      Document::ParseJson(JsonObject{{"v", version}, {"runs", lines}}.text()).root());
}

TEST(RunBook, CountsAPodOnceAlsoAfterItHasBeenStored) {
  RunBook book;
  book.Add(Ran(1, 0, 10, "Succeeded", 9));
  book.Add(Ran(2, 0, 10, "Succeeded", 9));
  RunBook again(Stored(LineOf(book.runs().at(0))));
  EXPECT_EQ(again.Add(Ran(2, 0, 10, "Succeeded", 9)), nullptr);
  EXPECT_EQ(again.Add(Ran(3, 0, 11, "Succeeded", 9))->nodes,
            std::vector<std::string>({"n1", "n2", "n3"}));
}

TEST(RunBook, JoinsAGroupAndGivesItTheEndingThatMatters) {
  EXPECT_THAT(Joined({Ran(1, 0, 10), Ran(2, 0, 10)}), ElementsAre("1 Succeeded", "1 Succeeded"));
  EXPECT_THAT(Joined({Ran(1, 0, 10, "Succeeded", 9), Ran(2, 0, 12, "Deleted", 9)}),
              ElementsAre("2 Succeeded"));
  EXPECT_THAT(Joined({Ran(1, 0, 10, "Failed", 9), Ran(2, 0, 12, "Succeeded", 9)}),
              ElementsAre("2 Failed"));
  EXPECT_THAT(Joined({Ran(1, 0, 10, "Failed", 9), Ran(2, 0, 12, "Reclaimed", 9)}),
              ElementsAre("2 Reclaimed"));
}

TEST(RunBook, TakesAReplacedMemberForPartOfTheRunAndAReturnForAnother) {
  EXPECT_THAT(Joined({Ran(1, 0, 10, "Failed", 9), Ran(2, 0, 99, "Succeeded", 9),
                      Ran(3, 12, 99, "Succeeded", 9)}),
              ElementsAre("3 Succeeded"));
  EXPECT_THAT(Joined({Ran(1, 0, 10, "Reclaimed", 9), Ran(2, 0, 40, "Reclaimed", 9),
                      Ran(3, 20, 99, "Succeeded", 9), Ran(4, 20, 99, "Succeeded", 9)}),
              ElementsAre("2 Reclaimed", "2 Succeeded"));
}

TEST(RunBook, KeepsTheLastThousandForThirtyDays) {
  RunBook book;
  for (int i = 1200; i > 0; --i) book.Add(Ran(i, 0, i));
  const std::vector<RunRecord> kept = book.Kept(kMidnight + 1h);
  ASSERT_EQ(kept.size(), 1000);
  EXPECT_EQ(kept.back().members[0], 201);
  EXPECT_EQ(book.Kept(kMidnight + kRunsKeptFor + 1195s).size(), 5);
}

TEST(History, ReadsBackWhatItWroteAndKeepsUsersTextInItsCell) {
  RunRecord run = Ran(1, 0, 10, "Failed");
  run.name.name = "a\tb\nc";
  run.ending.message = "x\ty\n" + std::string(5000, 'z');
  const std::vector<RunRecord> read = Stored(LineOf(run) + "not a run\n" + LineOf(Ran(2, 0, 10)));
  ASSERT_EQ(read.size(), 2);
  EXPECT_EQ(read[0].end, run.end);
  EXPECT_EQ(read[0].ending.reason, "Failed");
  EXPECT_THAT(read[0].name.name, testing::AllOf(testing::StartsWith("a"), testing::EndsWith("c")));
  EXPECT_EQ(LineOf(read[1]), LineOf(Ran(2, 0, 10)));
  EXPECT_THROW(Stored("", kHistoryVersion + 1), InputError);
}

TEST(History, OfTheLargestRunsFitsAnObject) {
  std::vector<RunRecord> runs(kMostRuns, Ran(1, 0, 10));
  for (RunRecord& run : runs) {
    run.name.name = run.ending.message = std::string(1000, '<');
    run.nodes.assign(kMostNodesOfARun, std::string(253, 'n'));
  }
  const std::string lines = LinesThatFit(runs);
  EXPECT_LT(lines.size() + 5 * std::ranges::count(lines, '<'), 1 << 20);
  EXPECT_EQ(Stored(lines).size(), runs.size());
  EXPECT_GT(runs.size(), 0);
}

TEST(History, TeachesDurationsOnceAndNeverPushesOutNewerOnes) {
  RunTimes times;
  for (int i = 1; i <= 20; ++i) times.Learn(Ran(100 + i, 1000, 1060));
  for (int i = 1; i <= 20; ++i) times.Learn(Ran(i, 0, 500));
  for (int i = 1; i <= 20; ++i) times.Learn(Ran(200, 2000, 9000));
  times.Learn(Ran(300, 2000, 9000, "Failed"));
  EXPECT_EQ(times.Guess({7}, "gpu"), 60s);
}

TEST(History, OutdatesExpectedStartsThatWereWorkedOutBeforeItLoaded) {
  Scheduler scheduler({}, Scheduler::Role::kLeader);
  scheduler.SetTime(kMidnight + 1h);
  scheduler.Start();
  const uint64_t before = scheduler.snapshot_version();

  scheduler.Learn(std::vector{Ran(1, 0, 60)});

  EXPECT_GT(scheduler.snapshot_version(), before);
}

TEST(UsageReport, OfFourteenFullMonthsIsPagedAndReadWhole) {
  Statement statement{kMidnight};
  for (int month = 0; month < 14; ++month) {
    UsageRecord& record = statement.usage.emplace_back(
        UsageRecord{"team", MonthOf(kMidnight) - std::chrono::months(month)});
    for (size_t key = 0; key < kMostUsageKeys; ++key) {
      Labels labels;
      for (char label = 'a'; label < 'i'; ++label)
        labels[std::string(317, label)] = std::string(60, 'v') + std::to_string(key);
      record.lines[{"H100", labels}] = {kCredit, kCredit};
    }
  }
  Statement read;
  for (const std::string& page : StatementPages(statement)) {
    EXPECT_LT(page.size(), 1 << 20);
    ReadStatementPage(
        Document::ParseJson(JsonObject{{"asOf", "2030-01-01"}, {"usage", Json::Raw(page)}}.text())
            .root(),
        read);
  }
  ASSERT_EQ(read.usage.size(), 14);
  EXPECT_TRUE(read.usage.back().lines == statement.usage.back().lines);
}

}  // namespace
}  // namespace orslot
