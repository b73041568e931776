// Volumes and the rules about other pods, in placing, evicting, reserving and explaining.

#include "tests/unit/cluster/teams.h"

namespace orslot {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

class Surroundings : public TeamsTest {
 protected:
  // Two nodes to a zone.
  void BuildZones(int nodes, int gpus) {
    world_.emplace();
    for (int i = 0; i < nodes; ++i) {
      NodeSpec node = NodeWith("n" + std::to_string(i), 8, gpus);
      node.labels = {{"node", node.name}, {"zone", std::to_string(i / 2)}};
      world_->SetNode(node);
    }
  }

  static PodTemplate With(PodTemplate pod, const std::string& app, const std::string& spec = "") {
    pod.labels = {{"app", app}};
    pod.spec = "{" + spec + "}";
    return pod;
  }
  static std::string On(const std::string& node) { return "nodeSelector: {node: " + node + "}"; }
  static std::string Term(const std::string& kind, const std::string& app, const std::string& key) {
    return fmt::format(
        "affinity: {{{}: {{requiredDuringSchedulingIgnoredDuringExecution: [{{labelSelector: "
        "{{matchLabels: {{app: {}}}}}, namespaceSelector: {{}}, topologyKey: {}}}]}}}}",
        kind, app, key);
  }
  static std::string Shuns(const std::string& app, const std::string& key = "node") {
    return Term("podAntiAffinity", app, key);
  }
  static std::string Seeks(const std::string& app, const std::string& key = "node") {
    return Term("podAffinity", app, key);
  }
  static std::string Mounts(const std::string& claim) {
    return "volumes: [{name: v, persistentVolumeClaim: {claimName: " + claim + "}}]";
  }
  const std::string& NodeOf(const std::string& work) const { return world_->PodOf(work).node; }
  std::set<std::string> NodesOf(const std::string& group, int workers) const {
    std::set<std::string> nodes;
    for (int i = 0; i < workers; ++i) nodes.insert(NodeOf(group + "-" + std::to_string(i)));
    return nodes;
  }
};

TEST_F(Surroundings, AVictimIsTakenWhereTheVolumeIs) {
  BuildZones(3, 1);
  Team("a", "guaranteed: {gpu: 1}");
  for (const std::string node : {"n0", "n1", "n2"})
    world_->Apply(With(Gpus("guest-" + node, 1), "guest", On(node)));
  world_->Apply(With(Gpus("a-book", 1), "book", Mounts("home")));
  EXPECT_THAT(world_->Why("a-book"), HasSubstr(R"(PersistentVolumeClaim "home" does not exist)"));
  EXPECT_THAT(Victims(), IsEmpty());

  world_->AddVolume("a", "home", "n0");
  world_->Settle();
  EXPECT_EQ(NodeOf("a-book"), "n0");
  EXPECT_THAT(Victims(), ElementsAre("guest-n0"));
}

TEST_F(Surroundings, AStarvingPodReservesTheNodeOfItsVolume) {
  BuildZones(2, 2);
  world_->AddVolume("a", "home", "n0");
  world_->Apply(With(Gpus("b-old", 1), "b", On("n0")));
  world_->Apply(With(Gpus("a-book", 2), "book", Mounts("home")));
  world_->RunFor(11min);
  world_->Apply(With(Gpus("b-young", 1), "b", On("n0")));
  EXPECT_FALSE(Runs("b-young"));
  world_->Cancel("b-old");
  world_->Settle();
  EXPECT_EQ(NodeOf("a-book"), "n0");
}

TEST_F(Surroundings, AGroupThatKeepsApartHasOneVictimOnEachNode) {
  BuildZones(3, 3);
  Team("a", "guaranteed: {gpu: 3}");
  for (int i = 0; i < 9; ++i)
    world_->Apply(
        With(Gpus("guest-" + std::to_string(i), 1), "guest", On("n" + std::to_string(i / 3))));
  SubmitGroup(*world_, With(Gpus("a-w", 1), "w", Shuns("w")), 3);
  world_->RunFor(10min);
  EXPECT_THAT(NodesOf("a-w", 3), ElementsAre("n0", "n1", "n2"));
  EXPECT_THAT(Victims(), ElementsAre("guest-2", "guest-5", "guest-8"));
}

TEST_F(Surroundings, AGroupThatCannotKeepApartHoldsNothingAndSaysSo) {
  BuildZones(2, 4);
  world_->Apply(With(Gpus("a-old", 1), "w", On("n0")));
  SubmitGroup(*world_, With(Gpus("a-w", 1), "w", Shuns("w")), 2);
  world_->Settle();
  EXPECT_THAT(world_->Why("a-w-0"), HasSubstr("1 would fit, with their affinities"));
  EXPECT_EQ(world_->tickets(), 0);
  world_->Cancel("a-old");
  world_->Settle();
  EXPECT_THAT(NodesOf("a-w", 2), ElementsAre("n0", "n1"));
}

TEST_F(Surroundings, ABorrowerThatRepelsTheOwnerFromItsZoneIsReclaimed) {
  BuildZones(2, 2);
  Team("a", "guaranteed: {gpu: 2}");
  world_->Apply(With(Gpus("guest-shy", 1), "shy", Shuns("book", "zone")));
  world_->Apply(With(Gpus("a-book", 2), "book"));
  EXPECT_TRUE(Runs("a-book"));
  EXPECT_THAT(Victims(), ElementsAre("guest-shy"));
  EXPECT_THAT(world_->Why("guest-shy"), HasSubstr("its pod anti-affinity"));
}

TEST_F(Surroundings, APodsOwnAntiAffinityEvictsNobodyOnOtherNodes) {
  BuildZones(2, 2);
  Team("a", "guaranteed: {gpu: 1}");
  for (const std::string node : {"n0", "n1"})
    world_->Apply(With(Gpus("guest-" + node, 1), "guest", On(node)));
  world_->Apply(With(Gpus("a-greedy", 1), "greedy", Shuns("guest", "zone")));
  EXPECT_THAT(Victims(), IsEmpty());
}

TEST_F(Surroundings, MembersThatDifferOnlyInTheirLabelsAreToldApart) {
  BuildZones(2, 2);
  for (const std::string app : {"ps", "chief", "worker"}) {
    PodTemplate member =
        With(Gpus("a-" + app, 1), app, app == "worker" ? Seeks("chief", "zone") : "");
    member.group = "g";
    member.workers = 3;
    world_->Apply(member);
  }
  EXPECT_TRUE(Runs("a-worker"));
}

TEST_F(Surroundings, APodThatIsRepelledDoesNotSpeakForItsClass) {
  BuildZones(1, 3);
  world_->Apply(With(Gpus("b-shy", 1), "shy", Shuns("loud")));
  world_->Apply(Gpus("b-filler", 2));
  world_->Apply(With(Gpus("a-loud", 1), "loud"));
  world_->Apply(With(Gpus("a-quiet", 1), "quiet"));
  world_->Cancel("b-filler");
  world_->RunFor(5s);
  EXPECT_TRUE(Runs("a-quiet"));
  EXPECT_THAT(world_->Why("a-loud"), HasSubstr("another pod's anti-affinity"));
  world_->Cancel("b-shy");
  world_->Settle();
  EXPECT_TRUE(Runs("a-loud"));
}

TEST_F(Surroundings, APodStartsWhenTheOneThatItSeeksDoesAndNeverEvictsThat) {
  BuildZones(2, 2);
  Team("a", "guaranteed: {gpu: 2}");
  world_->Apply(With(Gpus("a-first", 1), "client", Seeks("cache")));
  EXPECT_THAT(world_->Why("a-first"), HasSubstr("pod affinity"));
  world_->Apply(With(Gpus("guest-cache", 1), "cache", On("n1")));
  EXPECT_EQ(NodeOf("a-first"), "n1");
  world_->Apply(With(Gpus("a-second", 1), "client", Seeks("cache")));
  world_->RunFor(10min);
  EXPECT_THAT(Victims(), IsEmpty());
}

TEST_F(Surroundings, AGroupIsSpreadOverTheZones) {
  BuildZones(4, 4);
  SubmitGroup(*world_,
              With(Gpus("a-w", 1), "w",
                   "topologySpreadConstraints: [{maxSkew: 1, topologyKey: zone, whenUnsatisfiable: "
                   "DoNotSchedule, labelSelector: {matchLabels: {app: w}}}]"),
              4);
  world_->Settle();
  int in_first_zone = 0;
  for (int i = 0; i < 4; ++i) {
    ASSERT_TRUE(Runs("a-w-" + std::to_string(i)));
    in_first_zone += NodeOf("a-w-" + std::to_string(i)) < "n2" ? 1 : 0;
  }
  EXPECT_EQ(in_first_zone, 2);
}

TEST_F(Surroundings, AnUrgentPodPreemptsTheHolderOfItsHostPortAlone) {
  BuildZones(1, 4);
  const std::string port = "containers: [{name: main, ports: [{hostPort: 80}]}]";
  world_->Apply(With(Gpus("a-web", 1), "web", port));
  world_->Apply(Gpus("a-other", 1));
  PodTemplate urgent = With(Gpus("a-urgent", 1), "web", port);
  urgent.priority = 1;
  world_->Apply(urgent);
  EXPECT_TRUE(Runs("a-urgent"));
  EXPECT_THAT(Victims(), ElementsAre("a-web"));
  EXPECT_THAT(world_->Why("a-web"), HasSubstr("host port"));
}

}  // namespace
}  // namespace orslot
