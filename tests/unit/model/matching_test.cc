// Sockets, cards, mixes and workers, by example.

#include <fmt/format.h>

#include "model/match/fit.h"
#include "model/match/workers.h"
#include "model/request/mixer.h"
#include "policies/selection/selection.h"
#include "tests/unit/model/support.h"

namespace orslot {
namespace {

using Scope = Shortfall::Scope;
using Tenancy = Demand::Tenancy;
using testing::ElementsAre;
using testing::FieldsAre;
using testing::HasSubstr;
using testing::Optional;

Demand Anywhere(std::string_view amounts) { return {.total = Amounts(amounts)}; }

Demand OnSocket(std::string_view amounts, Tenancy tenancy = Tenancy::kShared) {
  return Demand::Anywhere(Amounts(amounts), kGpu).InOneSocket(tenancy);
}

Footprint Placed(const Demand& demand, const Room& room) {
  const std::optional<Footprint> footprint = Place(demand, room);
  EXPECT_TRUE(footprint);
  return footprint.value_or(Footprint());
}

TEST(Cards, AFractionTakesTheTightestCardThatFits) {
  EXPECT_THAT(Placed(Anywhere("gpu: 0.4"), CardRoom({1000, 300, 500, 700})).cards,
              ElementsAre(FieldsAre(2, 400)));
}

TEST(Cards, AFractionNeverSpansTwo) {
  EXPECT_THAT(FindShortfall(Anywhere("gpu: 0.6"), CardRoom({500, 400})),
              Optional(FieldsAre(Scope::kCard, kGpu, 600, 500)));
}

TEST(Cards, WholeAmountsTakeWhollyFreeCards) {
  const Room room = CardRoom({900, 1000, 900, 1000});
  EXPECT_THAT(Placed(Anywhere("gpu: 2"), room).cards,
              ElementsAre(FieldsAre(1, 1000), FieldsAre(3, 1000)));
  EXPECT_FALSE(Fits(Anywhere("gpu: 3"), room));
}

TEST(Cards, FractionsNeedSharedCardsEvenWhenTheySumToOne) {
  const Request halves = Parsed("{count: 2, slots: [{label: half, resources: {gpu: 0.5}}]}");
  EXPECT_FALSE(Fits(halves.listed[0].demand, FlatRoom("gpu: 8")));
  EXPECT_TRUE(Fits(halves.listed[0].demand, CardRoom({500, 500})));
}

TEST(Cards, FollowTheConfiguredResource) {
  const Request request =
      ParseRequest("[{label: a, resources: {gpu: 0.5}}]", {.gpu_resource = "amd.com/gpu"});
  const Room room{.free = Amounts("amd.com/gpu: 1"), .sockets = {{}}, .cards = {{}}};
  EXPECT_THAT(Placed(request.listed[0].demand, room).cards, ElementsAre(FieldsAre(0, 500)));
}

TEST(Sockets, APartMustFitInOne) {
  const Room room = SocketRoom({"cpu: 18", "cpu: 16"});
  EXPECT_TRUE(Fits(Anywhere("cpu: 20"), room));
  EXPECT_THAT(FindShortfall(OnSocket("cpu: 20"), room),
              Optional(FieldsAre(Scope::kSocket, "cpu", 20'000, 18'000)));
}

TEST(Sockets, APartWithoutAGpuLeavesTheGpusSocketAlone) {
  const Room room = SocketRoom({"cpu: 10, gpu: 1", "cpu: 18"});
  EXPECT_EQ(Placed(OnSocket("cpu: 10"), room).sockets[0].socket, 1);
}

TEST(Sockets, AWholeSocketHoldsAllThatItContains) {
  Room room = SocketRoom({"cpu: 18, gpu: 1", "cpu: 4"});
  const Footprint held = Placed(OnSocket("cpu: 8", Tenancy::kWhole), room);
  EXPECT_EQ(held.total, Amounts("cpu: 18, gpu: 1"));
  Occupy(held, room);
  EXPECT_FALSE(Fits(Anywhere("gpu: 1"), room));
  Occupy(Placed(OnSocket("cpu: 1"), room), room);
  EXPECT_EQ(FindShortfall(OnSocket("cpu: 1", Tenancy::kWhole), room)->scope, Scope::kWholeSocket);
}

TEST(Sockets, OverheadLeavesEverySocketToBeHeldWholeButAnUnplacedPodDoesNot) {
  const Demand whole = OnSocket("cpu: 8", Tenancy::kWhole);
  Room room = SocketRoom({"cpu: 18", "cpu: 18"});
  room.free = Amounts("cpu: 35.5");
  Occupy(Placed(whole, room), room);
  EXPECT_EQ(Placed(whole, room).total, Amounts("cpu: 17.5"));
  Occupy(Placed(Anywhere("cpu: 1"), room), room);
  EXPECT_FALSE(Fits(whole, room));
}

TEST(Sockets, APodFromBeforeTheyWereKnownMayLieOnAny) {
  Room room = SocketRoom({"cpu: 18", "cpu: 18"});
  Occupy(Placed(OnSocket("cpu: 20"), FlatRoom("cpu: 36")), room);
  EXPECT_FALSE(Fits(OnSocket("cpu: 8", Tenancy::kWhole), room));
}

TEST(Nodes, AWholeNodeMustBeIdle) {
  Room room = FlatRoom("cpu: 8, pods: 110");
  const Demand whole{.total = Amounts("cpu: 1, pods: 1"), .whole_node = true};
  EXPECT_EQ(Placed(whole, room).total, Amounts("cpu: 8, pods: 1"));
  room.idle = false;
  EXPECT_EQ(FindShortfall(whole, room)->scope, Scope::kWholeNode);
}

TEST(Nodes, TheShortfallNamesTheScarcestResource) {
  EXPECT_THAT(FindShortfall(Anywhere("cpu: 70, gpu: 16"), FlatRoom("cpu: 64, gpu: 8")),
              Optional(FieldsAre(Scope::kNode, kGpu, 16'000, 8000)));
}

TEST(Mixes, GiveUpEarlierShapesOnlyAsFarAsTheCountNeeds) {
  const Request request = Parsed(R"({count: 3, slots: [
      {label: big, resources: {cpu: 8}, duration: 1h},
      {label: small, resources: {cpu: 2}, duration: 3h}]})");
  const std::optional<Counts> counts = PreferredMix(request, kAllShapes, FlatRoom("cpu: 17"));
  ASSERT_THAT(counts, Optional(ElementsAre(1, 2)));
  const Mix mix = MakeMix(request, *counts);
  EXPECT_EQ(mix.label, "big=1,small=2");
  EXPECT_EQ(mix.demand.total, Amounts("cpu: 12"));
  EXPECT_EQ(mix.duration, std::chrono::hours(3));
}

TEST(Mixes, StoredCountsAreChecked) {
  const Request request = Parsed(R"({count: 2, slots: [{label: a, resources: {cpu: 1}},
      {label: b, resources: {cpu: 2}}, {label: c, resources: {cpu: 3}, image: other}]})");
  EXPECT_TRUE(IsMixOf(request, {1, 1, 0}));
  EXPECT_TRUE(IsMixOf(request, {0, 0, 2}));
  for (const Counts& counts :
       std::vector<Counts>{{1, 0, 1}, {1, 0, 0}, {3, -1, 0}, {2}, {}, {INT32_MAX, INT32_MAX, 4}}) {
    EXPECT_FALSE(IsMixOf(request, counts));
  }
}

TEST(Mixes, TheLargestRequestStaysWithinItsEffortAndStillFits) {
  std::string slots;
  for (int i = 0; i < 64; ++i) {
    slots += fmt::format("{{label: s{}, resources: {{cpu: {}m, memory: {}Mi, gpu: {}m}}}},", i,
                         100 + i * 37 % 401, 700 + i * 91 % 997, 11 + i * 53 % 89);
  }
  const Request request = Parsed("{count: {min: 1}, within: socket, slots: [" + slots + "]}");
  Room room = SocketRoom({"cpu: 31, memory: 99Gi, gpu: 4", "cpu: 29, memory: 97Gi, gpu: 4"});
  for (int card = 0; card < 8; ++card) room.cards.push_back({kUnit, card / 4});
  Effort effort(1'000'000);
  const std::optional<Counts> counts = DensestMix(request, kAllShapes, room, &effort);
  ASSERT_TRUE(counts);
  EXPECT_TRUE(Fits(DemandOf(request, *counts), room));
  EXPECT_FALSE(effort.exact());
  EXPECT_LT(effort.used(), 5'000'000);
}

TEST(Selection, AnUnknownNameSuggestsTheNearest) {
  EXPECT_THAT(ErrorOf([] { SelectionNamed("denset"); }), HasSubstr("did you mean \"densest\""));
}

TEST(Workers, GiveUpANodesBestChoiceToSeatEveryone) {
  const std::vector<Demand> choices = {Anywhere("cpu: 10"), Anywhere("cpu: 6")};
  const Room room = FlatRoom("cpu: 18");
  const std::vector<WorkerSite> sites(2, {&room, kAllShapes});
  std::vector<size_t> taken;
  for (const WorkerPlan::Assignment& assignment : PlanWorkers(choices, sites, 5).assignments) {
    taken.push_back(assignment.choice);
  }
  EXPECT_THAT(taken, ElementsAre(0, 1, 1, 1, 1));
  EXPECT_EQ(PlanWorkers(choices, sites, 7).most, 6);
}

TEST(Workers, TakeTheEarliestSites) {
  const Room room = FlatRoom("cpu: 2");
  const std::vector<WorkerSite> sites(5, {&room, kAllShapes});
  const std::vector<Demand> choices = {Anywhere("cpu: 1")};
  std::vector<size_t> taken;
  for (const WorkerPlan::Assignment& assignment : PlanWorkers(choices, sites, 3).assignments) {
    taken.push_back(assignment.site);
  }
  EXPECT_THAT(taken, ElementsAre(0, 0, 1));
}

}  // namespace
}  // namespace orslot
