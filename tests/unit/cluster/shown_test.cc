// What people are shown of a team.

#include "tests/unit/cluster/teams.h"

namespace orslot {
namespace {

using testing::ElementsAre;

class Shown : public TeamsTest {
 protected:
  // How long the balance lasts, at about 50 credits a day for each core.
  Duration Lasts(const std::string& spec, int cores) {
    SchedulerConfig config;
    config.prices = {{{.resources = {{"cpu", 2 * kCreditAnHour}}}}};
    Build(1, 0, config);
    Team("a", spec);
    world_->Apply({.name = "job", .request = Only("cpu: " + std::to_string(cores)), .ns = "a"});
    const Time runs_out = ViewOf(*world_, "a").runs_out;
    return runs_out == kNever ? Duration::max()
                              : std::chrono::round<std::chrono::hours>(runs_out - world_->now());
  }
};

TEST_F(Shown, ABalanceRunsOutOnlyIfItsRefillsDoNotLast) {
  const std::string daily = "refill: {credits: 96, every: day}";
  EXPECT_EQ(Lasts(daily, 1), Duration::max());
  EXPECT_EQ(Lasts(daily, 4), 12h);
  EXPECT_EQ(Lasts("initial: 200, " + daily, 4), 36h);
  EXPECT_EQ(Lasts("end: '2030-01-10T12:00:00Z', " + daily, 1), 11 * 24h);
}

TEST_F(Shown, APodThatHoldsOutNamesTheShapeThatItWaitsFor) {
  Build(1, 1);
  world_->Apply({.name = "first", .request = "[{label: a, resources: {gpu: 1}, duration: 1h}]"});
  world_->Apply({.name = "patient",
                 .request = "[{label: card, speed: 1, resources: {gpu: 1}, duration: 1h}, "
                            "{label: cores, speed: 0.1, resources: {cpu: 1}, duration: 10h}]",
                 .owner = kJob});
  EXPECT_THAT(world_->Why("patient"), testing::HasSubstr("It waits for a faster shape (card)"));
}

TEST_F(Shown, AShapeThatLacksCreditsSaysHowManyItNeeds) {
  SchedulerConfig config;
  config.prices = {{{.resources = {{"cpu", 2 * kCreditAnHour}}}}};
  Build(1, 0, config);
  Team("a", "initial: 10, rate: 1");
  world_->Apply(
      {.name = "job", .request = "[{label: a, resources: {cpu: 3}, duration: 2h}]", .ns = "a"});
  EXPECT_THAT(world_->Why("job"), testing::HasSubstr("does not cover it; it needs 12 credits"));
}

TEST_F(Shown, AGpuModelThatNoNodeHasGetsThoseThatThereAre) {
  Build(0, 0);
  for (const char* model : {"T4", "A100"}) {
    NodeSpec node = NodeWith(model, 8, 8);
    node.labels["nvidia.com/gpu.product"] = model;
    world_->SetNode(node);
  }
  const auto refusal = [&](const std::string& selector) {
    const std::string request =
        "[{label: a, resources: {gpu: 1}, nodeSelector: {" + selector + "}}]";
    return world_->TryInVain({.name = "job", .request = request}, true).refusal;
  };
  EXPECT_THAT(refusal("nvidia.com/gpu.product: a100"), testing::HasSubstr("models are A100, T4"));
  EXPECT_THAT(refusal("nvidia.com/gpu.product: A100, disk: ssd"),
              testing::AllOf(testing::HasSubstr("no node matches"),
                             testing::Not(testing::HasSubstr("models"))));
}

TEST_F(Shown, EachRuleHasItsModelAndWhatIsInUseIsToldApartByThem) {
  Build(0, 0);
  for (const char* model : {"H100", "T4"}) {
    NodeSpec node = NodeWith(model, 8, 8);
    node.labels["model"] = model;
    world_->SetNode(node);
  }
  const std::string rule = "[{nodeSelector: {model: H100}, resources: {gpu: 4}}]";
  Team("a", "guaranteed: " + rule + ", limit: " + rule);
  world_->Apply(Gpus("a-job", 6));
  const RoomInWords words = ViewOf(*world_, "a").words;
  EXPECT_THAT(words.guaranteed, ElementsAre("GPUs 4 (H100)"));
  EXPECT_THAT(words.limit, ElementsAre("GPUs 4 (H100)"));
  EXPECT_THAT(words.in_use, ElementsAre("GPUs 0 (H100)", "GPUs 6 (other)"));
}

}  // namespace
}  // namespace orslot
