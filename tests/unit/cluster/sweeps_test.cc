// Pods that are alike share out a fast shape and a slow one.

#include <fmt/format.h>

#include "tests/unit/cluster/scenario.h"

namespace orslot {
namespace {

// Three runs on the GPU take less time than one on cores, and four take more.
constexpr const char* kTrial =
    "[{label: gpu, speed: 1, resources: {gpu: 1}, duration: 1h}, "
    "{label: cpu, speed: 0.3, resources: {cpu: 2}, duration: 210m}]";

TEST(Sweep, CountsItsWaitingPodsWhicheverShapeEachIsWrittenIn) {
  Scenario world;
  const auto submit = [&](int from, int to) {
    for (int i = from; i < to; ++i)
      world.Apply({.name = fmt::format("p{}", i), .request = kTrial, .owner = kJob});
  };
  const auto where = [&] {
    std::vector<std::string> all;
    for (const auto& [name, work] : world.works()) all.push_back(world.Where(name));
    return all;
  };
  const std::string filler = world.AddFullNode("cores", 64);
  submit(0, 3);  // With no GPU in the cluster, these wait in the slow shape.
  world.SetNode(NodeWith("card", 1, 1));
  world.Settle();
  world.Free(filler);
  ASSERT_THAT(where(), testing::ElementsAre("gpu on card", "", ""));

  submit(3, 5);

  EXPECT_THAT(where(),
              testing::UnorderedElementsAre("gpu on card", "", "", "cpu on cores", "cpu on cores"));
}

}  // namespace
}  // namespace orslot
