// Usage is counted once, by month, whatever becomes of the Scheduler.

#include <gmock/gmock.h>

#include <random>

#include "codec/usage_object.h"
#include "policies/scheduler.h"

namespace orslot {
namespace {

using namespace std::chrono_literals;

const std::string kGpu = "nvidia.com/gpu";

// The API server's objects, and a Scheduler that can be killed.
class Metered : public testing::Test {
 protected:
  Metered() { Restart(); }

  void Restart(Duration down = {}) {
    now_ += down;
    scheduler_.emplace(SchedulerConfig());
    scheduler_->SetTime(now_);
    for (const auto& [name, pod] : pods_) scheduler_->SetPod(pod);
    for (const char* model : {"A100", "H100"}) {
      scheduler_->SetNode({model,
                           {{"nvidia.com/gpu.product", model}},
                           {},
                           {{"cpu", 999 * kUnit}, {kGpu, 999 * kUnit}, {"pods", 999 * kUnit}}});
    }
    scheduler_->SetAllocation(allocation_);
    for (const auto& [name, text] : records_)
      scheduler_->SetUsage(ReadUsageRecord(Document::ParseJson(text).root()));
    scheduler_->Start();
  }

  void RunFor(Duration time) {
    for (const Time end = now_ + time;; now_ = std::min(scheduler_->next_run(), end)) {
      scheduler_->SetTime(now_);
      for (const Action& action : scheduler_->RunToRest()) Perform(action);
      if (now_ == end) return;
    }
  }

  void Perform(const Action& action) {
    if (const auto* save = std::get_if<action::SaveAllocation>(&action)) {
      if (save->name == allocation_.name) allocation_.status = save->status;
      balances_saved_[save->name].push_back(now_);
    }
    if (const auto* save = std::get_if<action::SaveUsage>(&action)) {
      const UsageRecord& record = save->record;
      records_[NameOfUsageRecord(record.ns, record.month)] =
          JsonObject{{"asOf", FormatTime(record.as_of)}, {"usage", ToJson(record)}}.text();
      ++saves_;
    }
    if (const auto* expired = std::get_if<action::DeleteUsage>(&action))
      records_.erase(NameOfUsageRecord(expired->ns, expired->month));
  }

  void Start(const std::string& name, const std::string& model, const std::string& user = "",
             const std::string& ns = "team", const Resources& holds = {{kGpu, kUnit}}) {
    pods_[name] = {
        .ref = {ns, name, name},
        .node = model,
        .requests = holds,
        .created = now_,
        .started = now_,
        .usage_labels = user.empty() ? nullptr : std::make_shared<Labels>(Labels{{"user", user}})};
    scheduler_->SetPod(pods_[name]);
  }

  void End(const std::string& name) {
    pods_[name].phase = Pod::Phase::kSucceeded;
    pods_[name].finished = now_;
    scheduler_->SetPod(pods_[name]);
  }

  // GPU-hours, by "month model user".
  std::map<std::string, double> Hours(const std::string& ns = "team") {
    std::map<std::string, double> hours;
    for (const UsageRecord& record : scheduler_->StatementOf(ns).usage) {
      for (const auto& [key, usage] : record.lines) {
        const std::string user = key.labels.empty() ? "" : ' ' + key.labels.at("user");
        hours[FormatMonth(record.month) + ' ' + key.model + user] =
            std::round(CreditsToDouble(usage.gpu_hours) * 1e4) / 1e4;
      }
    }
    return hours;
  }

  double Credits(const std::string& ns = "team") {
    Usage sum;
    for (const UsageRecord& record : scheduler_->StatementOf(ns).usage) {
      for (const auto& [key, usage] : record.lines) sum += usage;
    }
    return CreditsToDouble(sum.credits);
  }

  double Used() { return CreditsToDouble(scheduler_->StatementOf("team").balance->used); }

  Time now_ = ParseTime("2030-01-31T23:00:00Z");
  Allocation allocation_{"team", "uid", now_, {.initial = 1'000'000 * kCredit}};
  std::map<std::string, Pod> pods_;
  std::map<std::string, std::string> records_;
  int saves_ = 0;
  std::map<std::string, std::vector<Time>> balances_saved_;
  std::optional<Scheduler> scheduler_;
};

using HoursBy = std::map<std::string, double>;

TEST_F(Metered, SplitsARunAtTheMonthsEndEvenIfItIsDownThen) {
  Start("a", "A100", "ada");
  Start("b", "H100");
  RunFor(30min);
  End("b");
  RunFor(1min);
  Restart(89min);
  RunFor(1h);
  End("a");
  Restart();

  EXPECT_EQ(Hours(),
            (HoursBy{{"2030-01 A100 ada", 1}, {"2030-02 A100 ada", 2}, {"2030-01 H100", 0.5}}));
  EXPECT_NEAR(Credits(), 70, 1e-5);
  EXPECT_NEAR(Used(), 70, 1e-5);
}

TEST_F(Metered, AddsUpToTheAllocationsUseAcrossAnyKills) {
  std::mt19937 random(1);
  std::vector<std::string> running;
  for (int step = 0; step < 600; ++step) {
    const uint32_t draw = random() % 10;
    if (draw < 4)
      Start(running.emplace_back(std::to_string(step)), draw == 0 ? "H100" : "A100",
            draw < 2 ? "ada" : "bo");
    if (draw >= 4 && draw < 8 && !running.empty()) {
      End(running.front());
      running.erase(running.begin());
    }
    if (draw == 8) Restart(Duration(random() % 100'000));
    RunFor(Duration(random() % 8000));
    ASSERT_NEAR(Credits(), Used(), 1e-3) << "step " << step;
  }
  EXPECT_EQ(records_.size(), 2);
  EXPECT_GT(Used(), 10);
}

TEST_F(Metered, CountsGpusButNoCreditsWithoutAnAllocation) {
  Start("slice", "A100", "", "free", {{"nvidia.com/mig-1g.5gb", 7 * kUnit}});
  Start("cores", "A100", "", "system", {{"cpu", kUnit}});
  RunFor(30min);

  EXPECT_EQ(Hours("free"), (HoursBy{{"2030-01 A100", 0.5}}));
  EXPECT_EQ(Credits("free"), 0);
  EXPECT_THAT(records_, testing::ElementsAre(testing::Key("free.2030-01")));
}

TEST_F(Metered, ChargesOnlyWhileTheAllocationExists) {
  Start("a", "A100");
  RunFor(15min);
  scheduler_->RemoveAllocation("team");
  RunFor(15min);

  EXPECT_EQ(Hours(), (HoursBy{{"2030-01 A100", 0.5}}));
  EXPECT_EQ(Credits(), 5);
}

TEST_F(Metered, ARestartDoesNotChargeForPodsFromBeforeTheAllocation) {
  scheduler_->RemoveAllocation("team");
  Start("a", "A100", "", "team", {{"cpu", kUnit}});
  RunFor(15min);
  End("a");
  RunFor(1min);
  allocation_ = {"team", "another", now_, allocation_.spec};
  scheduler_->SetAllocation(allocation_);
  RunFor(1min);
  Restart();
  RunFor(1min);

  EXPECT_EQ(Used(), 0);
  EXPECT_EQ(Credits(), 0);
}

TEST_F(Metered, IdleBalancesShareOnePaceWhichDelaysNoRunningTeam) {
  for (int i = 0; i < 200; ++i) {
    const std::string name = "idle" + std::to_string(i);
    scheduler_->SetAllocation({name, name, now_, {.rate = kCredit}});
  }
  Start("a", "A100");
  RunFor(10s);
  balances_saved_.clear();
  RunFor(300s);

  EXPECT_EQ(balances_saved_.extract("team").mapped().size(), 60);
  EXPECT_EQ(balances_saved_.size(), 200);
  size_t idle_saves = 0;
  for (const auto& [name, times] : balances_saved_) idle_saves += times.size();
  EXPECT_THAT(idle_saves, testing::AllOf(testing::Ge(3 * 200), testing::Le(50 + 1000)));
}

TEST_F(Metered, FoldsLabelsPastTheLimitAndLosesNothing) {
  for (size_t i = 0; i < kMostUsageKeys + 50; ++i)
    Start(std::to_string(i), "A100", "u" + std::to_string(i));
  RunFor(36s);

  EXPECT_EQ(Hours().size(), kMostUsageKeys + 1);
  EXPECT_EQ(Hours()["2030-01 A100 (other)"], 0.5);
  EXPECT_NEAR(Credits(), Used(), 1e-9);
}

TEST_F(Metered, KeepsThirteenMonthsAndDoesNotCountAnOlderOneAgain) {
  Start("a", "A100");
  RunFor(30min);
  End("a");
  RunFor(1s);
  Restart(ParseTime("2031-02-28T23:59:00Z") - now_);
  RunFor(1s);
  EXPECT_EQ(records_.size(), 1);
  RunFor(1min);
  EXPECT_EQ(records_.size(), 0);
  Restart();
  EXPECT_THAT(Hours(), testing::IsEmpty());
}

TEST_F(Metered, TheCounterNeverFallsForAnEndThatIsHeardOfLate) {
  Start("a", "A100");
  RunFor(30min);
  const Usage before = scheduler_->UsageCounts().at(0).usage;
  now_ -= 15min;
  End("a");

  EXPECT_EQ(Hours(), (HoursBy{{"2030-01 A100", 0.25}}));
  EXPECT_EQ(scheduler_->UsageCounts().at(0).usage, before);
}

TEST_F(Metered, SavesAtOnePaceHoweverManyNamespacesRun) {
  for (int i = 0; i < 300; ++i) Start(std::to_string(i), "A100", "", "ns" + std::to_string(i));
  RunFor(200s);

  EXPECT_EQ(records_.size(), 300);
  EXPECT_LE(saves_, 50 + 2 * 200);
}

}  // namespace
}  // namespace orslot
