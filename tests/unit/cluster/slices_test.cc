// A pass, a plan or an explanation lets the verbs in, and is none the worse for it.

#include "tests/unit/cluster/teams.h"

namespace orslot {
namespace {

class Slices : public testing::Test {
 protected:
  // Returns how many slices it took.
  int RunToRest() {
    int slices = 0;
    for (; scheduler_.next_run() <= scheduler_.now(); ++slices) scheduler_.Run();
    return slices;
  }
  bool HasTicket(const std::string& work) {
    return scheduler_.TicketOf(world_.PodOf(work).ref.uid).has_value();
  }

  Scenario world_{{.steps_per_slice = 1}};
  Scheduler& scheduler_ = world_.scheduler();
};

TEST_F(Slices, ANewcomerDoesNotTakeRoomThatThePassIsStillOffering) {
  const std::string busy = world_.AddFullNode("n", 4);
  world_.AddFullNode("large", 20);
  for (int cores = 5; cores < 15; ++cores) {
    world_.Apply({std::to_string(cores), Only("cpu: " + std::to_string(cores))});
  }
  world_.Apply({"last", Only("cpu: 4")});
  scheduler_.RemovePod(busy);

  EXPECT_TRUE(world_.TryInVain({"newcomer", Only("cpu: 4")}, /*dry_run=*/false).gated);
  EXPECT_GT(RunToRest(), 5);
  EXPECT_TRUE(HasTicket("last"));
}

TEST_F(Slices, RoomThatFreesDuringAPassGoesToTheFrontOfTheQueue) {
  const std::string small = world_.AddFullNode("small", 1);
  const std::string large = world_.AddFullNode("large", 8);
  world_.Apply({"first", Only("cpu: 8")});
  world_.Apply({"second", "[{label: a, resources: {cpu: 8}}, {label: b, resources: {cpu: 7}}]"});
  world_.Apply({"third", Only("cpu: 6")});
  scheduler_.RemovePod(small);
  scheduler_.Run();
  scheduler_.RemovePod(large);
  RunToRest();
  EXPECT_TRUE(HasTicket("first"));
}

TEST_F(Slices, APlanWhoseNodeFillsMeanwhileIsMadeAgain) {
  const std::string busy = world_.AddFullNode("n", 8);
  world_.Submit(Member("w0", Only("cpu: 4"), 2));
  world_.Apply(Member("w1", Only("cpu: 3"), 2));
  scheduler_.RemovePod(busy);
  scheduler_.Run();
  scheduler_.Run();
  scheduler_.SetPod(
      {.ref = {"other", "late", "late"}, .node = "n", .requests = {{"cpu", 2 * kUnit}}});
  EXPECT_GT(RunToRest(), 0);
  EXPECT_EQ(world_.tickets(), 0);
}

// The newcomer takes another node than the plan does, at each of the plan's pauses in turn.
TEST(APlanThatHasPaused, NeverCommitsPastALimitAQuotaOrABalance) {
  for (const std::string bound : {"limit: {cpu: 12}", "initial: 2", "quota"}) {
    for (int slices = 0, tickets = 0; tickets == 0; ++slices) {
      Scenario world({.steps_per_slice = 1});
      Scheduler& scheduler = world.scheduler();
      const std::string busy = world.AddFullNode("n", 10);
      world.AddFullNode("gpus", 1, 2);
      world.SetNode(NodeWith("other", 4));
      bound == "quota" ? world.SetQuota("team", {{"cpu", 12 * kUnit}})
                       : SetTeam(world, "team", bound);
      for (const char* name : {"w0", "w1"}) {
        PodTemplate member = Member(name,
                                    "{select: cheapest, slots: [{label: cpu, resources: {cpu: 5}},"
                                    " {label: gpu, resources: {gpu: 1}, duration: 1m}]}",
                                    2, kJob);
        member.annotations["orslot.io/group-mix"] = "false";
        world.Apply(member);
      }

      scheduler.RemovePod(busy);
      for (int i = 0; i < slices; ++i) scheduler.Run();
      tickets = static_cast<int>(world.tickets());
      const bool admitted = !world.TryInVain({"newcomer", Only("cpu: 4")}, /*dry_run=*/false).gated;
      scheduler.RunToRest();
      ASSERT_EQ(world.tickets(), admitted ? 1 : 2) << bound << ", after " << slices;
    }
  }
}

// Has `act` happen at each pause in turn, up to the first ticket, of the pass that `arrange`
// begins.
template <typename Arrange, typename Act>
void AtEachPause(Arrange arrange, Act act) {
  for (int slices = 0, ended = 0; ended == 0; ++slices) {
    SCOPED_TRACE(slices);
    Scenario world({.steps_per_slice = 1});
    arrange(world);
    Scheduler& scheduler = world.scheduler();
    for (int i = 0; i < slices; ++i) scheduler.Run();
    ended = scheduler.next_run() > scheduler.now() || world.tickets() > 0;
    if (ended == 0) act(world);
  }
}

TEST(APassThatHasPaused, ServesAnOlderWorkloadWhoseQuotaIsRaisedMeanwhile) {
  AtEachPause(
      [](Scenario& world) {
        const std::string busy = world.AddFullNode("n", 8, 2);
        SetTeam(world, "a", "limit: {gpu: 2}");
        world.Apply(Gpus("a-older", 2));
        SetTeam(world, "a", "limit: {gpu: 1}");
        world.Apply(Gpus("b-younger", 2));
        world.scheduler().RemovePod(busy);
      },
      [](Scenario& world) {
        Allocation raised = world.allocations().at("a");
        raised.spec.team_quota.limit.clear();
        world.scheduler().SetAllocation(raised);
        world.scheduler().RunToRest();
        EXPECT_TRUE(world.scheduler().TicketOf(world.PodOf("a-older").ref.uid));
      });
}

class AnUrgentPod : public testing::Test {
 protected:
  // It waits, since the pod "high" is in its way. A pod of low priority has `low` of that node's
  // 8 cores, and the node "other" is full too. The pass that follows the end of "high" then begins.
  void Arrange(Scenario& world, int low, int cores) {
    world.SetNode(NodeWith("n", 8));
    world.Apply({.name = "low", .request = Only(fmt::format("cpu: {}", low)), .owner = kJob});
    for (const char* name : {"high", "higher"}) {
      world.Apply(
          {.name = name, .request = Only(fmt::format("cpu: {}", (8 - low) / 2)), .priority = 9});
    }
    world.SetNode(NodeWith("other", 8));
    world.Apply({.name = "elsewhere", .request = Only("cpu: 8"), .priority = 9});
    world.Apply({.name = "urgent", .request = Only(fmt::format("cpu: {}", cores)), .priority = 5});
    world.scheduler().RemovePod(world.PodOf("high").ref.uid);
  }
  static int EvictionsAfterTheEndOf(Scenario& world, const std::string& work) {
    world.scheduler().RemovePod(world.PodOf(work).ref.uid);
    return static_cast<int>(std::ranges::count_if(
        world.scheduler().RunToRest(),
        [](const Action& it) { return std::holds_alternative<action::Evict>(it); }));
  }
};

TEST_F(AnUrgentPod, EvictsNobodyIfRoomComesWhileItLooksForVictims) {
  AtEachPause([&](Scenario& world) { Arrange(world, 4, 6); },
              [](Scenario& world) {
                EXPECT_EQ(EvictionsAfterTheEndOf(world, "elsewhere"), 0);
                EXPECT_EQ(world.tickets(), 1);
              });
}

TEST_F(AnUrgentPod, LooksAgainIfAnEndComesWhileItLooksInVain) {
  AtEachPause([&](Scenario& world) { Arrange(world, 4, 8); },
              [](Scenario& world) { EXPECT_EQ(EvictionsAfterTheEndOf(world, "higher"), 1); });
}

}  // namespace
}  // namespace orslot
