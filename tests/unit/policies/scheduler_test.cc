// What the Scheduler remembers so as to look at less must never hide a change.

#include "policies/scheduler.h"

#include <fmt/format.h>
#include <gmock/gmock.h>

#include <algorithm>
#include <array>
#include <random>
#include <set>

#include "codec/config_file.h"
#include "codec/pod_reader.h"

namespace orslot {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::IsEmpty;

class SchedulerTest : public testing::Test {
 protected:
  SchedulerTest() {
    scheduler_.SetTime(ParseTime("2030-01-01"));
    scheduler_.Start();
  }

  void AddNode(const std::string& name, Labels labels = {}) {
    scheduler_.SetNode({name, std::move(labels), {}, {{"cpu", 8 * kUnit}, {"pods", kKubeletPods}}});
  }

  void Bind(const std::string& name, const std::string& node, int cores, int priority = 0) {
    scheduler_.SetPod({.ref = {"team", name, name},
                       .node = node,
                       .priority = priority,
                       .requests = {{"cpu", cores * kUnit}},
                       .started = scheduler_.now()});
  }

  void Wait(const std::string& name, int cores, int priority) {
    const Document object = Document::Parse(fmt::format(R"(
      metadata: {{annotations: {{or_slot: "[{{label: a, resources: {{cpu: {}}}}}]"}}}}
      spec: {{priority: {}, containers: [{{name: main}}]}})",
                                                        cores, priority));
    Pod pod = PodReader({"nvidia.com/gpu"}).ReadNew(object.root(), "team");
    pod.ref = {"team", name, name};
    Pending pending = *pod.pending;
    pending.gated = true;
    pending.record = {name, {{1}}, {scheduler_.now()}};
    pod.pending = std::make_shared<Pending>(std::move(pending));
    scheduler_.SetPod(pod);
  }

  // Such actions, within the next minute.
  template <typename Kind>
  std::vector<Kind> Next() {
    std::vector<Kind> actions;
    const Time end = scheduler_.now() + 1min;
    do {
      for (const Action& action : scheduler_.Run()) {
        if (const auto* wanted = std::get_if<Kind>(&action)) actions.push_back(*wanted);
      }
      scheduler_.SetTime(std::min(scheduler_.next_run(), end));
    } while (scheduler_.now() < end);
    return actions;
  }

  template <typename Kind>
  std::multiset<std::string> PodsThatGet() {
    std::multiset<std::string> names;
    for (const Kind& action : Next<Kind>()) names.insert(action.pod.name);
    return names;
  }

  static auto IsFor(const std::string& pod) {
    return testing::Field(
        &action::Evict::pods,
        testing::Each(testing::Field(&action::Evict::Victim::message,
                                     testing::StartsWith("team/" + pod + " takes"))));
  }

  Amount FreeCores(const std::string& node) const {
    const NodesView view = scheduler_.Nodes();
    const size_t load = std::ranges::find(view.nodes, node, &NodesView::Node::name)->load;
    return view.loads.at(load).room.free[kCpu] / kUnit;
  }

  Scheduler scheduler_{
      ParseConfig("prices: [{nodeSelector: {tier: dear}, resources: {cpu: 5}}]").scheduler};
};

TEST_F(SchedulerTest, APodPreemptsOnceANodeHasChangedSoThatItHelps) {
  AddNode("n");
  Bind("equal", "n", 4, 1);
  Bind("low", "n", 4);
  Wait("urgent", 8, 1);
  EXPECT_THAT(Next<action::Evict>(), IsEmpty());

  scheduler_.RemovePod("equal");
  EXPECT_THAT(Next<action::Evict>(), ElementsAre(IsFor("urgent")));
}

TEST_F(SchedulerTest, APodPreemptsOnceItCanPay) {
  AddNode("n");
  Bind("low", "n", 8);
  Allocation allocation{"team", "uid"};
  scheduler_.SetAllocation(allocation);
  Wait("urgent", 8, 1);
  EXPECT_THAT(Next<action::Evict>(), IsEmpty());

  allocation.spec.top_ups = {{"more", 100 * kCredit}};
  scheduler_.SetAllocation(allocation);
  EXPECT_THAT(Next<action::Evict>(), ElementsAre(IsFor("urgent")));
}

TEST_F(SchedulerTest, EveryKindOfPodGetsItsTurnToPreemptInALargeCluster) {
  for (int i = 0; i < 2500; ++i) {
    const std::string node = fmt::format("n{}", i);
    AddNode(node);
    Bind("equal on " + node, node, 7, 20);
    Bind("low on " + node, node, 1);
  }
  for (int priority = 20; priority > 1; --priority) Wait(std::to_string(priority), 2, priority);
  Wait("last", 1, 1);
  EXPECT_THAT(Next<action::Evict>(), ElementsAre(IsFor("last")));
}

TEST_F(SchedulerTest, EachPodOfALongLineIsToldOnceWhyItWaits) {
  AddNode("n");
  Bind("running", "n", 8);
  std::multiset<std::string> names;
  for (int i = 0; i < 1000; ++i) Wait(*names.insert(std::to_string(i)), 1, 0);
  EXPECT_EQ(PodsThatGet<action::Report>(), names);

  Wait("late", 1, 0);
  EXPECT_THAT(PodsThatGet<action::Report>(), ElementsAre("late"));

  names.insert("late");
  scheduler_.RemoveNode("n");
  std::multiset<std::string> told;
  for (int minute = 0; minute < 10; ++minute) told.merge(PodsThatGet<action::Report>());
  EXPECT_EQ(told, names);
}

TEST_F(SchedulerTest, AListRemovesExactlyThePodsThatItLeavesOut) {
  AddNode("n");
  for (const char* name : {"a", "b", "c", "d"}) Bind(name, "n", 2);
  scheduler_.RemovePod("a");
  scheduler_.BeginPodList();
  Bind("d", "n", 2);
  Bind("e", "n", 1);
  scheduler_.EndPodList();
  EXPECT_EQ(FreeCores("n"), 5);
}

TEST_F(SchedulerTest, ANodesNewLabelsRepriceItsPodsAlone) {
  scheduler_.SetAllocation({"team", "uid"});
  AddNode("changes");
  AddNode("stays");
  Bind("gone", "stays", 1);
  Bind("a", "stays", 1);
  Bind("b", "changes", 2);
  scheduler_.RemovePod("gone");
  AddNode("changes", {{"tier", "dear"}});
  EXPECT_EQ(RateToDouble(scheduler_.Balances().at(0).burn), 1 + 2 * 5);
}

TEST_F(SchedulerTest, NodesShareAStateExactlyWhenTheyAreEquallyFull) {
  for (const char* name : {"0", "1", "2", "3"}) AddNode(name);
  std::mt19937 random(1);
  std::array<int, 12> runs{};
  const auto pods_on = [&](size_t node) { return runs[node] + runs[node + 4] + runs[node + 8]; };
  for (int step = 0; step < 2000; ++step) {
    const size_t pod = random() % runs.size();
    scheduler_.RemovePod(std::to_string(pod));
    runs[pod] = static_cast<int>(random() % 2);
    if (runs[pod] > 0) Bind(std::to_string(pod), std::to_string(pod % 4), 1);
    const std::vector<NodesView::Node> nodes = scheduler_.Nodes().nodes;
    for (size_t a = 0; a < nodes.size(); ++a) {
      for (size_t b = 0; b < nodes.size(); ++b) {
        ASSERT_EQ(nodes[a].load == nodes[b].load, pods_on(a) == pods_on(b));
      }
    }
  }
}

}  // namespace
}  // namespace orslot
