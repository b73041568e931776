// The Scheduler on simulated time: who gets the work, and what a restart charges.

#include <fmt/format.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <random>

#include "codec/pod_reader.h"
#include "policies/scheduler.h"
#include "tests/unit/balances/support.h"

namespace orslot {
namespace {

constexpr int kCores = 40;

NodeSpec NodeOf(const std::string& name, int cores, Keywords keywords = {}) {
  return {.name = name,
          .allocatable = {{"cpu", cores * kUnit}, {"pods", 110 * kUnit}},
          .keywords = std::move(keywords)};
}

// It costs 1 credit an hour.
Pod OneCorePod(const std::string& ns) {
  const Document object = Document::Parse(R"({
    metadata: {annotations: {orslot.io/or_slot: "[{label: one, resources: {cpu: 1}}]"}},
    spec: {containers: [{name: main}]}})");
  return PodReader({"nvidia.com/gpu"}).ReadNew(object.root(), ns);
}

// Namespaces that always have pods waiting, each of which runs for 5 to 15 minutes.
class Contention {
 public:
  explicit Contention(const std::vector<NodeSpec>& nodes = {NodeOf("n1", kCores)}) {
    scheduler_.SetTime(now_);
    for (const NodeSpec& node : nodes) {
      scheduler_.SetNode(node);
      names_.push_back(node.name);
    }
    scheduler_.Start();
  }

  // With no `spec`, it has no Allocation.
  void Join(const std::string& ns, const std::string& spec = "") {
    if (!spec.empty()) scheduler_.SetAllocation(AllocationOf(ns, spec));
    templates_[ns] = OneCorePod(ns);
    for (int i = 0; i < 2; ++i) Submit(ns);
    Settle();
  }

  // Returns the cores that each namespace held, on average, over 4 hours once 2 have passed.
  std::map<std::string, double> Measure() {
    RunFor(2h);
    std::map<std::string, double> cores;
    for (const auto& [ns, pod] : templates_) cores[ns] = -Used(ns) / 4;
    RunFor(4h);
    for (const auto& [ns, pod] : templates_) cores[ns] += Used(ns) / 4;
    return cores;
  }

  BalanceView AccountOf(const std::string& ns) const {
    const std::vector<BalanceView> balances = scheduler_.Balances();
    return *std::ranges::find(balances, ns, &BalanceView::ns);
  }

 private:
  double Used(const std::string& ns) { return used_[ns] - Unused(ns); }

  // The hours that its running pods have yet to go. They cost a credit each.
  double Unused(const std::string& ns) const {
    double hours = 0;
    for (const auto& [end, pod] : ends_) hours += pod.ns == ns ? Seconds(end - now_) / 3600 : 0;
    return hours;
  }

  void RunFor(Duration time) {
    for (const Time end = now_ + time; now_ < end;) {
      now_ = std::min({end, scheduler_.next_run(), ends_.empty() ? kNever : ends_.begin()->first});
      scheduler_.SetTime(now_);
      while (!ends_.empty() && ends_.begin()->first <= now_) {
        scheduler_.RemovePod(ends_.extract(ends_.begin()).mapped().uid);
      }
      Settle();
    }
  }

  void Settle() {
    do {
      while (!ticketed_.empty()) {
        const Pod pod = ticketed_.back();
        ticketed_.pop_back();
        Run(pod);
        Submit(pod.ref.ns);
      }
      for (const Action& action : scheduler_.RunToRest()) {
        if (const auto* ungate = std::get_if<action::Ungate>(&action)) {
          scheduler_.Changed(ungate->pod.uid, ungate->id, Outcome::kDone);
          ticketed_.push_back(gated_.extract(ungate->pod.uid).mapped());
        }
      }
    } while (!ticketed_.empty());
  }

  void Submit(const std::string& ns) {
    Pod pod = templates_.at(ns);
    const std::string id = std::to_string(++serial_);
    const AdmissionResponse admission = scheduler_.Admit(pod, {id});
    ASSERT_EQ(admission.refusal, "");
    Pending pending = *pod.pending;
    pending.record = admission.record;
    pending.gated = admission.gated;
    pod.pending = std::make_shared<Pending>(pending);
    pod.ref = {ns, id, id};
    scheduler_.SetPod(pod);
    if (admission.gated) {
      gated_[id] = pod;
    } else {
      ticketed_.push_back(pod);
    }
  }

  void Run(const Pod& pod) {
    const std::vector<std::string_view> offered(names_.begin(), names_.end());
    const std::vector<int> scores = scheduler_.Prioritize(pod, offered);
    const std::string& node = names_[std::ranges::max_element(scores) - scores.begin()];
    const BindDecision decision = scheduler_.Bind(pod.ref.uid, node);
    ASSERT_EQ(decision.kind, BindDecision::Kind::kBind) << decision.why;
    scheduler_.SetPod({.ref = pod.ref, .node = node, .started = now_, .grant = decision.grant});
    const Duration run = 5min + Duration(random_() % 600'000);
    used_[pod.ref.ns] += Seconds(run) / 3600;
    ends_.emplace(now_ + run, pod.ref);
  }

  Scheduler scheduler_{{.explain_waits = false, .save_balances = false}};
  Time now_ = kStart;
  std::vector<std::string> names_;
  std::map<std::string, Pod> templates_;
  std::map<std::string, Pod> gated_;
  std::vector<Pod> ticketed_;
  std::multimap<Time, PodRef> ends_;
  std::map<std::string, double> used_;  // Hours, to the end of the pods that have started.
  std::mt19937 random_{1};
  int serial_ = 0;
};

struct Regime {
  const char* name;
  const char* spec;  // Of both, but for the rate.
  int rate;          // Of the smaller.
  double least_balance;
  double most_balance;
};

class ThreeToOne : public testing::TestWithParam<Regime> {};

TEST_P(ThreeToOne, RatesDivideTheWork) {
  const Regime& regime = GetParam();
  Contention cluster;
  cluster.Join("b", fmt::format("{{rate: {}, {}}}", regime.rate, regime.spec));
  cluster.Join("a", fmt::format("{{rate: {}, {}}}", 3 * regime.rate, regime.spec));

  std::map<std::string, double> cores = cluster.Measure();

  EXPECT_NEAR(cores["a"] / cores["b"], 3, 0.15);
  EXPECT_NEAR(cores["a"] + cores["b"], std::min(4 * regime.rate, kCores), 0.5);
  for (const char* ns : {"a", "b"}) {
    const double balance = CreditsToDouble(cluster.AccountOf(ns).balance);
    EXPECT_GE(balance, regime.least_balance) << ns;
    EXPECT_LE(balance, regime.most_balance) << ns;
  }
}

INSTANTIATE_TEST_SUITE_P(
    Balances, ThreeToOne,
    testing::Values(Regime{"BetweenTheLimits", "initial: 50, max: 100", 10, 20, 80},
                    Regime{"AtTheCap", "initial: 100, max: 100", 50, 99, 100},
                    Regime{"JustAtTheCap", "initial: 100, max: 100", 11, 90, 100},
                    Regime{"AtASmallCap", "initial: 10, max: 10", 50, 9, 10},
                    Regime{"AtZero", "max: 100", 5, -1, 4},
                    Regime{"AtZeroAndYielding", "max: 100, whenEmpty: Yield", 10, -10, 10},
                    Regime{"WithoutACap", "initial: 0", 50, 100, 1e4}),
    [](const auto& test) { return test.param.name; });

TEST(Contention, OthersTakeAllThatTheFundedLeaveAndNoMore) {
  Contention cluster;
  cluster.Join("plain");
  cluster.Join("yielding", "{whenEmpty: Yield}");
  cluster.Join("funded", "{rate: 10, max: 100}");

  std::map<std::string, double> cores = cluster.Measure();

  EXPECT_NEAR(cores["funded"], 10, 0.5);
  EXPECT_NEAR(cores["plain"], 15, 0.75);
  EXPECT_NEAR(cores["funded"] + cores["plain"] + cores["yielding"], kCores, 1e-6);
}

TEST(Contention, KeywordsDivideTheUnallocatedShare) {
  Contention cluster(
      {NodeOf("n1", 30, {{"biology", true}}), NodeOf("n2", 10, {{"physics", true}})});
  cluster.Join("physics", "{whenEmpty: Yield, keywords: [physics]}");
  cluster.Join("biology", "{whenEmpty: Yield, keywords: [biology]}");

  std::map<std::string, double> cores = cluster.Measure();

  EXPECT_NEAR(cores["biology"] / cores["physics"], 3, 0.15);
}

TEST(Contention, AVetoKeepsANamespaceOffAnIdleNode) {
  Contention cluster({NodeOf("n1", 30, {{"crypto", false}}), NodeOf("n2", 4)});
  cluster.Join("miners", "{rate: 100, keywords: [crypto]}");
  EXPECT_NEAR(cluster.Measure()["miners"], 4, 1e-6);
}

Pod Ran(const std::string& uid, Time from, std::optional<Time> to) {
  return {.ref = {"team", uid, uid},
          .node = "n1",
          .phase = to ? Pod::Phase::kSucceeded : Pod::Phase::kLive,
          .requests = {{"cpu", kUnit}},
          .created = from,
          .started = from,
          .finished = to};
}

TEST(Restart, ChargesTheSameHoweverTheListsAndAnAdmissionInterleave) {
  Allocation saved = AllocationOf("team", "{initial: 100, max: 100}");
  saved.status = {.balance = 20 * kCredit, .used = 80 * kCredit, .as_of = kStart + 10h};
  const std::array<std::function<void(Scheduler&)>, 5> events = {
      [&](Scheduler& scheduler) { scheduler.SetAllocation(saved); },
      [](Scheduler& scheduler) { scheduler.SetNode(NodeOf("n1", kCores)); },
      [](Scheduler& scheduler) { scheduler.Admit(OneCorePod("team"), {"id"}); },
      [](Scheduler& scheduler) { scheduler.SetPod(Ran("running", kStart, std::nullopt)); },
      [](Scheduler& scheduler) {
        scheduler.SetPod(Ran("paid", kStart, kStart + 9h));
        scheduler.SetPod(Ran("ended", kStart + 8h, kStart + 12h));
      }};

  std::array order = {0, 1, 2, 3, 4};
  do {
    Scheduler scheduler({});
    scheduler.SetTime(kStart + 13h);
    for (const int event : order) events.at(event)(scheduler);
    scheduler.Start();
    for (const int repeated : {0, 3, 4}) events.at(repeated)(scheduler);
    ASSERT_EQ(FormatCredits(scheduler.Balances().at(0).balance), "15")
        << fmt::format("order {}", fmt::join(order, " "));
  } while (std::next_permutation(order.begin(), order.end()));
}

TEST(Charges, TheLogLeavesOutTheTimeBeforeTheAllocation) {
  Scheduler scheduler({});
  scheduler.SetTime(kStart);
  scheduler.SetNode(NodeOf("n1", kCores));
  scheduler.SetPod(Ran("pod", kStart - 5h, std::nullopt));
  scheduler.Start();
  scheduler.SetAllocation(AllocationOf("team", "{initial: 10}"));
  scheduler.SetTime(kStart + 2h);
  scheduler.RemovePod("pod");

  Credits logged = 0;
  for (const Action& action : scheduler.Run()) {
    if (const auto* charged = std::get_if<action::Charged>(&action)) {
      logged += CostOf(charged->rate, charged->to - charged->from);
    }
  }
  EXPECT_EQ(FormatCredits(logged), "2");
  EXPECT_EQ(FormatCredits(scheduler.Balances().at(0).balance), "8");
}

}  // namespace
}  // namespace orslot
