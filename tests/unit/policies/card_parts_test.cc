// Every way of splitting a card costs one card.

#include <gtest/gtest.h>

#include "policies/balances/prices.h"

namespace orslot {
namespace {

const std::string kWhole = "nvidia.com/gpu";

// Of all that the node offers, in cards.
double PriceOfNode(const Labels& labels, const std::map<std::string, int>& offered,
                   const Labels& selector = {}) {
  NodeSpec node{"n", labels};
  for (const auto& [name, count] : offered) node.allocatable.Set(name, count * kUnit);
  GraphOptions options;
  options.gpu_resource = kWhole;
  NodeKind kind = KindOf(node, {}, StocksOf(node, {}, kWhole), options);
  kind.labels = labels;
  const Prices prices{{{selector, {{kWhole, kCreditAnHour}, {"amd.com/gpu", kCreditAnHour}}}}};
  return RateToDouble(prices.RateOn(kind, node.allocatable)) / RateToDouble(kCreditAnHour);
}

TEST(CardParts, AddUpToTheirCards) {
  const Labels h100 = {{"nvidia.com/gpu.memory", "81559"}};
  const auto product = [](const char* name) { return Labels{{"nvidia.com/gpu.product", name}}; };
  const auto mig = [](const char* profile) { return std::string(kMigPrefix) + profile; };
  struct Split {
    Labels labels;
    std::map<std::string, int> offered;
    int cards;
  };
  const std::vector<Split> splits = {
      {{{"nvidia.com/gpu.replicas", "1"}}, {{kWhole, 2}}, 2},
      {{{"nvidia.com/gpu.replicas", "4"}}, {{kWhole, 8}}, 2},
      {{{"nvidia.com/gpu.replicas", "3"}}, {{"nvidia.com/gpu.shared", 3}}, 1},
      {{{"cloud.google.com/gke-max-shared-clients-per-gpu", "6"}}, {{kWhole, 6}}, 1},
      {h100, {{mig("1g.10gb"), 7}}, 1},
      {h100, {{mig("1g.10gb"), 56}}, 8},
      {h100, {{mig("1g.20gb"), 4}}, 1},
      {h100, {{mig("2g.20gb"), 24}}, 8},
      {h100, {{mig("3g.40gb"), 1}, {mig("4g.40gb"), 1}, {kWhole, 1}}, 2},
      {h100, {{mig("1g.10gb"), 2}, {mig("2g.20gb"), 1}, {mig("3g.40gb"), 1}}, 1},
      {h100, {{mig("1g.10gb"), 7}, {mig("3g.40gb"), 2}}, 2},
      {{}, {{mig("3g.20gb"), 2}}, 1},
      {{{"nvidia.com/mig-1g.5gb.replicas", "2"}}, {{mig("1g.5gb"), 14}}, 1},
      {product("NVIDIA-H100-80GB-HBM3-MIG-1g.10gb"), {{kWhole, 7}}, 1},
      {product("NVIDIA-H100-80GB-HBM3-MIG-1g.20gb"), {{kWhole, 4}}, 1},
      {product("A100-SXM4-40GB-MIG-3g.20gb"), {{kWhole, 4}}, 2},
      {{{"cloud.google.com/gke-gpu-partition-size", "2g.10gb"}}, {{kWhole, 3}}, 1},
      {{{"amd.com/compute-memory-partition", "cpx_nps4"}}, {{"amd.com/gpu", 64}}, 8},
      {{}, {{"amd.com/dpx_nps2", 2}, {"amd.com/spx_nps1", 1}}, 2},
  };
  for (const Split& split : splits) {
    EXPECT_NEAR(PriceOfNode(split.labels, split.offered), split.cards, 1e-6)
        << &split - splits.data();
  }
}

TEST(CardParts, ASliceOfACardThatIsLeftHalfEmptyIsItsOwnPart) {
  EXPECT_DOUBLE_EQ(
      PriceOfNode({{"nvidia.com/gpu.memory", "81920"}}, {{"nvidia.com/mig-2g.20gb", 2}}), 0.5);
}

TEST(CardParts, ALabelThatIsNoCountSplitsNothing) {
  for (const char* replicas : {"0", "-4", "many", ""})
    EXPECT_DOUBLE_EQ(PriceOfNode({{"nvidia.com/gpu.replicas", replicas}}, {{kWhole, 1}}), 1);
}

TEST(CardParts, APriceThatIsWrittenForTimeSlicesIsThatOfOne) {
  const Labels sliced = {
      {"nvidia.com/gpu.replicas", "4"}, {"pool", "a"}, {"nvidia.com/gpu.product", "L4"}};
  EXPECT_DOUBLE_EQ(PriceOfNode(sliced, {{kWhole, 4}}, {{"pool", "a"}}), 4);
  EXPECT_DOUBLE_EQ(PriceOfNode(sliced, {{kWhole, 4}}, {{"nvidia.com/gpu.product", "L4"}}), 1);
}

}  // namespace
}  // namespace orslot
