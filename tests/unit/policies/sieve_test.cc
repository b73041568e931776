// Each quick check against the full one, on seeded random clusters and queues: it must never refuse
// what the full one accepts.

#include "policies/assign/sieve.h"

#include <fmt/format.h>

#include <random>

#include "policies/assign/place/search.h"
#include "policies/assign/preempt/eligibility.h"
#include "policies/assign/preempt/eviction_plan.h"
#include "tests/unit/policies/core.h"

namespace orslot {
namespace {

class QuickChecks : public CoreTest, public testing::WithParamInterface<int> {
 protected:
  QuickChecks() {
    for (int i = 0; i < 5; ++i) AddRandomNode(i);
    SetMeans();
    for (int i = 0; i < 8; ++i) AddRandomPod();
    for (const NodeId node : graph_.ids()) {
      if (Draw(2) == 0) gains_.push_back(node);
      if (Draw(5) > 0) continue;
      const QueueKey holder{0, now(), static_cast<PodSerial>(node + 5 * Draw(10))};
      cluster_.Reserve({holder, Draw(2) == 0 ? kNever : now() + 3h}, {node});
    }
    for (const TeamReservation::Of of : {TeamReservation::kGuarantee, TeamReservation::kLimit}) {
      if (Draw(3) > 0) continue;
      const QueueKey holder{0, now(), static_cast<PodSerial>(Draw(100))};
      cluster_.ReserveInTeam("team", of,
                             TeamReservation{holder,
                                             "team",
                                             Draw(2) == 0 ? kNever : now() + 3h,
                                             {{graph_.ids()[Draw(5)], {{kGpu, 2 * kUnit}}}}});
    }
  }

  int Draw(int below) { return static_cast<int>(random_() % below); }

  void AddRandomNode(int index) {
    NodeSpec spec =
        Draw(4) == 0 ? NodeWith("", 8, 0, 2) : NodeWith("", 8 + 4 * Draw(2), 2 * Draw(3));
    spec.name = fmt::format("n{}", index);
    spec.labels = {{"model", Draw(2) == 0 ? "a" : "b"},
                   {"orslot.io/rack", Draw(2) == 0 ? "r" : "s"}};
    spec.allocatable.Set("memory", (Amount{8} + Draw(8)) << 30);
    AddNode(spec);
    const Resources half{{"cpu", spec.allocatable["cpu"] / 2}};
    if (Draw(3) == 0) cluster_.SetTopology(spec.name, {half, half});
  }

  void SetMeans() {
    AllocationSpec spec{.initial = Draw(150) * kCredit, .when_empty = WhenEmpty(Draw(2))};
    spec.has_credits = Draw(2) == 0;
    const Labels where = Draw(2) == 0 ? Labels() : Labels{{"model", "a"}};
    if (Draw(2) == 0)
      spec.team_quota.limit = {{where, {{Draw(2) == 0 ? kGpu : "cpu", Draw(7) * kUnit}}}};
    if (Draw(2) == 0) spec.team_quota.guaranteed = {{where, {{kGpu, Draw(6) * kUnit}}}};
    Fund(spec);
    if (Draw(2) == 0) {
      TeamQuota others{.guaranteed = {{{}, {{kGpu, Draw(8) * kUnit}}}}};
      if (Draw(2) == 0) others.lending_limit = {{{}, {{kGpu, Draw(3) * kUnit}}}};
      cluster_.SetAllocation({.name = "other", .spec = {.team_quota = others}}, /*afresh=*/true);
    }
    if (Draw(3) == 0) {
      cluster_.SetQuota({"team", "quota", {{{kGpu, Draw(3) * kUnit}, {"cpu", Draw(20) * kUnit}}}});
    }
    if (Draw(6) == 0) cluster_.SetLimitRange({.ns = "team", .container_min = {{"cpu", 3 * kUnit}}});
  }

  void AddRandomPod() {
    Booking& booking = bookings_.emplace_back();
    booking.node = graph_.ids()[Draw(5)];
    booking.priority = Draw(3) - 1;
    booking.footprint.total = {{"cpu", Draw(4) * kUnit}, {"memory", Amount{Draw(4)} << 30}};
    if (graph_.kind(booking.node).empty.cards.empty())
      booking.footprint.total.Set(kGpu, Draw(2) * kUnit);
    booking.tenant = cluster_.TenantNamed(Draw(3) == 0 ? "team" : "other");
    booking.disruption.preemptible = Draw(4) > 0;
    cluster_.Book(booking);
  }

  std::string RandomShape(int index) {
    constexpr std::array kGpus = {"", "", ", gpu: 1", ", gpu: 2", ", gpu: 3", ", gpu: 0.6"};
    return fmt::format("{{label: s{}, resources: {{cpu: {}, memory: {}Gi{}}}{}{}}}", index,
                       1 + Draw(9), 1 + Draw(9), kGpus[Draw(6)],
                       Draw(4) > 0 ? fmt::format(", duration: {}h", 1 + Draw(6)) : "",
                       Draw(6) == 0 ? ", nodeSelector: {model: a}" : "");
  }

  WorkloadRequest RandomRequest(PodSerial serial) {
    constexpr std::array kOptions = {"within: socket,", "count: {min: 2, max: 900},"};
    const int option = Draw(10);
    PodTemplate pod{"pod", fmt::format("{{{} slots: [{}{}]}}", option < 2 ? kOptions[option] : "",
                                       RandomShape(0), Draw(3) == 0 ? ", " + RandomShape(1) : "")};
    pod.annotations["orslot.io/preemptible"] = Draw(8) > 0 ? "true" : "false";
    SearchQuery query{Prepare(pod), {}, {0, now(), serial}};
    query.key.line.batch = Draw(5) > 0;
    if (Draw(3) == 0) {
      const std::vector<CandidatePtr>& candidates = query.prepared->candidates();
      query.mutability = {.written = AppliedShape{candidates[Draw(candidates.size())]->mix.counts},
                          .gated = true,
                          .replaceable = Draw(2) == 0};
    }
    if (Draw(10) == 0) query.mutability.refused = {graph_.ids()[Draw(5)]};
    if (Draw(3) > 0) return {{{query}}};
    const int workers = 2 + Draw(3);
    return {{{query, workers}},
            {"group", workers, Draw(4) > 0,
             Draw(4) == 0 ? GroupSpec::Within::kRack : GroupSpec::Within::kCluster}};
  }

  WorkloadPlan Plan(const WorkloadRequest& request, std::span<const NodeId> among = {}) {
    Transaction what_if(cluster_);
    return PlanWorkload(what_if, request, among).Finish();
  }

  std::mt19937 random_{static_cast<unsigned>(GetParam())};
  const Graph& graph_ = cluster_.graph();
  const std::shared_ptr<Tenant> tenant_ = cluster_.TenantNamed("team");
  std::vector<NodeId> gains_;
};

TEST_P(QuickChecks, NeverRefuseWhatTheFullChecksAccept) {
  Sieve paying(cluster_, tenant_, gains_, Sieve::Aim::kPaying);
  Sieve yielding(cluster_, tenant_, gains_, Sieve::Aim::kYielding);
  Sieve guaranteed(cluster_, tenant_, gains_, Sieve::Aim::kGuarantee);
  int by_floors = 0;
  Needs last;
  for (PodSerial serial = 0; serial < 150; ++serial) {
    SCOPED_TRACE(serial);
    const WorkloadRequest request = RandomRequest(serial);
    const PreparedRequest& prepared = *request.roles[0].query.prepared;
    SCOPED_TRACE(prepared.requirements().source);
    const bool barred = request.size() > 1 || gains_.empty() || Draw(2) == 0;
    for (Sieve* sieve : {&paying, &yielding, &guaranteed}) {
      if (sieve == &guaranteed && tenant_->team().guarantees.empty()) continue;
      sieve->SetLine(request.roles[0].query.key.line);
      WorkloadRequest aimed = request;
      aimed.SetYielding(sieve == &yielding);
      if (sieve == &guaranteed) aimed.SetScope(GuaranteeScope{tenant_->shared_team()});
      const WorkloadPlan plan = Plan(aimed, barred ? std::span<const NodeId>() : gains_);
      const bool starts = !plan.assignments.empty();

      Needs needs = NeedsOf(cluster_, request);
      needs.barred = barred;
      bool asked = false;
      const bool passes = sieve->MayStart(needs, [&] { return asked = true, request; });
      by_floors += !passes && !asked;
      ASSERT_TRUE(passes || !starts);
      Needs least = last;
      least.LowerTo(needs);
      ASSERT_TRUE(!starts || !sieve->RulesOut(least));
      if (!passes) last = needs;
      if (!starts && sieve != &guaranteed) sieve->NoteRefusal(needs, aimed, plan);
      if (starts && sieve == &guaranteed) {
        ASSERT_TRUE(sieve->MayBeGuaranteed(needs) && sieve->MayBeGuaranteed(least) &&
                    MayBeGuaranteed(cluster_, prepared, request.roles[0].query.tier()));
      }
      ASSERT_TRUE(!starts || IsStillAllowed(cluster_, aimed, plan));
    }

    SearchQuery urgent = request.roles[0].query;
    urgent.key.priority = Draw(3) - 1;
    Eligibility eligibility(cluster_, urgent, Grounds::kOutranked);
    Transaction without_victims(cluster_);
    for (const Booking& booking : bookings_) {
      if (eligibility.Admits(booking)) without_victims.Vacate(booking);
    }
    ASSERT_TRUE(MayOutrank(cluster_, *tenant_, urgent.key.priority) ||
                !without_victims.changes_nodes());
    const Demand& demand = prepared.candidates()[0]->demand;
    for (const NodeId node : graph_.ids()) {
      ASSERT_TRUE(graph_.MayHaveRoom(node, graph_.GlanceAt(demand.total)) ||
                  !Fits(demand, graph_.room(node)));
      ASSERT_TRUE(eligibility.MayMakeRoom(node, demand.total) ||
                  !Fits(demand, without_victims.room(node)));
    }
  }
  EXPECT_GT(by_floors, 0);
}

INSTANTIATE_TEST_SUITE_P(Seeds, QuickChecks, testing::Range(0, 100));

}  // namespace
}  // namespace orslot
