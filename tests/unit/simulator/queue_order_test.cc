// Who starts first, where the queue is not simply tried from end to end.

#include "tests/unit/simulator/support.h"

namespace orslot {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

TEST(QueueOrder, APodDoesNotInheritThePlaceOfItsLikeThatHasStarted) {
  const std::string cluster = NodeYaml("n", 8) +
                              "---\n{apiVersion: orslot.io/v1alpha1, kind: Allocation, metadata: "
                              "{name: default}, spec: {initial: 5, whenEmpty: Yield}}";
  const Simulated run(cluster, JobLine("filler", 0, Cores(8, 100), R"("namespace": "other")") +
                                   JobLine("paid", 1, Cores(4, 3600)) +
                                   JobLine("older", 2, Cores(4, 7200)) +
                                   JobLine("like-paid", 3, Cores(4, 3600)));
  EXPECT_THAT(run.Grants(),
              ElementsAre("cpu n 0-100", "cpu n 100-3700", "cpu n 100-7300", "cpu n 3700-7300"));
}

TEST(QueueOrder, OutlastsRoomThatLiesInPieces) {
  const auto share = [](double gpu, int seconds) {
    return fmt::format("[{{label: s, resources: {{gpu: {}}}, duration: {}}}]", gpu, seconds);
  };
  std::string jobs = JobLine("a", 0, share(0.7, 9000)) + JobLine("b", 0, share(0.7, 9000)) +
                     JobLine("c", 0, share(0.4, 9000)) + JobLine("d", 0, share(0.31, 100)) +
                     JobLine("frees-no-card", 0, Cores(1, 20)) +
                     JobLine("large1", 1, share(0.8, 61)) + JobLine("large2", 1, share(0.8, 62));
  for (int i = 0; i < 140; ++i) jobs += JobLine(std::to_string(i), 2, share(0.5, 100 + i));

  const std::vector<std::string> grants =
      Simulated(R"({kind: Node, metadata: {name: n, labels: {orslot.io/shared-gpus: "3"}},
                    status: {allocatable: {cpu: 8, pods: 110}}})",
                jobs)
          .Grants();
  EXPECT_THAT(grants[7], HasSubstr(" 100-200"));
  EXPECT_THAT(grants[8], HasSubstr(" 200-301"));
}

}  // namespace
}  // namespace orslot
