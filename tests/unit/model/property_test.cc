// The matcher against brute force, on seeded random rooms and requests.

#include <map>
#include <set>

#include "model/match/arrange.h"
#include "model/match/fit.h"
#include "model/match/workers.h"
#include "model/request/mixer.h"
#include "model/solver/integer_program.h"
#include "policies/selection/selection.h"
#include "tests/unit/model/reference.h"

namespace orslot {
namespace {

using Tenancy = Demand::Tenancy;

TEST(Property, OnePodFitsExactlyWhenBruteForceSeatsIt) {
  int fitted = 0;
  for (unsigned seed = 0; seed < 4000; ++seed) {
    SCOPED_TRACE(seed);
    RandomCases random(seed);
    const Room room = random.AnyRoom();
    Demand demand = random.AnyLayout();
    if (random.OneIn(2)) demand.Add(Demand(demand), 1);
    if (random.OneIn(3)) demand.total.Add("cpu", kUnit);  // A sidecar.
    const bool fits = BruteForce({demand}, room).Fits();
    ASSERT_EQ(Fits(demand, room), fits);
    const std::optional<Footprint> footprint = Place(demand, room);
    const std::optional<Shortfall> shortfall = FindShortfall(demand, room);
    ASSERT_EQ(footprint.has_value(), fits);
    ASSERT_EQ(shortfall.has_value(), !fits);
    if (footprint) ExpectHonoured({demand}, {*footprint}, room);
    if (shortfall && !shortfall->resource.empty()) {
      EXPECT_LT(shortfall->available, shortfall->needed);
    }
    fitted += fits ? 1 : 0;
  }
  EXPECT_GT(fitted, 1000);
  EXPECT_LT(fitted, 3000);
}

TEST(Property, IntegerProgramsReachTheOptimum) {
  for (unsigned seed = 0; seed < 1000; ++seed) {
    SCOPED_TRACE(seed);
    RandomCases random(seed);
    const auto any_sum = [&](int low, double scale) {
      LinearSum sum;
      for (int i = 0; i < 4; ++i) sum.push_back({i, random.Between(low, 9) * scale});
      return sum;
    };
    const std::vector<LinearRule> rules = {{any_sum(0, 1), 0, 1.0 * random.Between(5, 40)},
                                           {any_sum(0, 1e12), 0, 1e12 * random.Between(5, 40) - 1},
                                           {any_sum(0, 1), 1.0 * random.Between(0, 20), 1000}};
    const LinearSum goal = any_sum(-3, random.OneIn(2) ? 1 : 1.0 / 7);
    IntegerProgram program;
    for (int i = 0; i < 4; ++i) program.AddVariable(3);
    for (const LinearRule& rule : rules) {
      program.AtMost(rule.sum, rule.most);
      program.AtLeast(rule.sum, rule.least);
    }
    std::optional<double> best;
    for (int code = 0; code < 256; ++code) {
      const IntegerProgram::Point point = {code & 3, code >> 2 & 3, code >> 4 & 3, code >> 6};
      if (std::ranges::all_of(rules, [&](const LinearRule& rule) {
            return Evaluate(rule.sum, point) >= rule.least &&
                   Evaluate(rule.sum, point) <= rule.most;
          })) {
        best = std::max(best, std::optional(Evaluate(goal, point)));
      }
    }
    Effort effort;
    ASSERT_EQ(program.Maximise(goal, effort), best.has_value());
    if (best) {
      ASSERT_NEAR(Evaluate(goal, program.best()), *best, 1e-9);
    }
  }
}

Request AnyRequest(RandomCases& random) {
  Request request{.min_slots = random.Between(1, 3), .mix = !random.OneIn(8)};
  request.max_slots = request.min_slots + (random.OneIn(3) ? 0 : random.Between(1, 5));
  const int layout = random.Between(0, 4);
  if (layout == 3) request.one_socket = Tenancy::kApart;
  for (int i = random.Between(2, 5); i > 0; --i) {
    Demand demand = random.AnySlot();
    if (layout == 2) demand = demand.InOneSocket(Tenancy::kShared);
    if (layout == 4 && random.OneIn(2)) demand = demand.InOneSocket(Tenancy::kApart);
    Shape shape{.label = std::to_string(i), .resources = demand.total, .demand = demand};
    if (!random.OneIn(8)) shape.duration = std::chrono::hours(random.Between(1, 4));
    if (random.OneIn(3)) shape.weight = random.Between(1, 6) / 2.0;
    if (random.OneIn(6)) shape.settings.Edit().image = "other";
    request.shapes.push_back(shape);
  }
  Finish(request);
  return request;
}

double Price(const Resources& held) {
  return ToUnits("cpu", held["cpu"]) + 3 * ToUnits(kGpu, held[kGpu]);
}

// Each policy's measure, worked out from its definition.
class Judge {
 public:
  Judge(const Request& request, ShapeSet allowed, const Room& room, std::string_view policy)
      : request_(request), allowed_(allowed), room_(room), policy_(policy) {
    if (policy != "densest") return;
    std::vector<Demand> kinds;
    for (const Shape& shape : request.shapes) {
      kinds.push_back(request.one_socket ? shape.demand.InOneSocket(Tenancy::kShared)
                                         : shape.demand);
    }
    ForEachCounts(kinds.size(), [&](const Counts& counts) {
      if (!Allowed(counts) || !BruteForce(Copies(kinds, counts), room).Fits()) return false;
      fills_.push_back(counts);
      return true;
    });
  }

  std::optional<Counts> Best() const {
    std::optional<Counts> best;
    const auto rank = [&](const Counts& c) { return std::tuple(SlotsIn(c), -Cost(c), c); };
    ForEachCounts(request_.shapes.size(), [&](const Counts& counts) {
      if (SlotsIn(counts) > request_.max_slots || !Allowed(counts) ||
          !BruteForce({DemandOf(request_, counts)}, room_).Fits()) {
        return false;
      }
      if (IsMixOf(request_, counts) && (!best || rank(counts) > rank(*best))) best = counts;
      return true;
    });
    return best;
  }

  double Cost(const Counts& counts) const {
    double hours = 0;
    bool all_known = true;
    for (size_t i = 0; i < counts.size(); ++i) {
      const std::optional<Duration>& duration = request_.shapes[i].duration;
      all_known = all_known && duration;
      if (duration && counts[i] > 0) hours = std::max(hours, Seconds(*duration) / 3600);
    }
    if (!all_known) hours = 1;
    if (policy_ == "fastest") return hours * 3600;
    if (policy_ == "densest") return Heaviest(Counts(counts.size())) - Heaviest(counts);
    if (policy_ == "preferred") return 0;
    return std::round(Price(DemandOf(request_, counts).total) * hours * 1e6) / 1e6;
  }

 private:
  bool Allowed(const Counts& counts) const {
    for (size_t i = 0; i < counts.size(); ++i) {
      if (counts[i] > 0 && (allowed_ & ShapeBit(i)) == 0) return false;
    }
    return true;
  }

  double Heaviest(const Counts& included) const {
    double heaviest = 0;
    for (const Counts& fill : fills_) {
      if (!std::ranges::equal(included, fill, std::less_equal())) continue;
      double weight = 0;
      for (size_t i = 0; i < fill.size(); ++i) weight += fill[i] * request_.shapes[i].weight;
      heaviest = std::max(heaviest, weight);
    }
    return heaviest;
  }

  const Request& request_;
  ShapeSet allowed_;
  const Room& room_;
  std::string_view policy_;
  std::vector<Counts> fills_;
};

// As the Scheduler chooses among listed mixes.
std::optional<Counts> BestListed(const Request& request, const Selection& policy,
                                 const Offer& offer) {
  std::optional<Counts> best;
  double best_cost = 0;
  for (const Mix& mix : request.listed) {
    if ((mix.shapes & ~offer.allowed) != 0 || !Fits(mix.demand, offer.room)) continue;
    const double cost = policy.Cost(request, mix, offer);
    if (!best || IsBetterMix(mix.counts, cost, *best, best_cost)) {
      best = mix.counts;
      best_cost = cost;
    }
  }
  return best;
}

class SelectionProperty : public testing::TestWithParam<std::string> {};

TEST_P(SelectionProperty, FindsTheBestMixOfBruteForce) {
  const Selection& policy = SelectionNamed(GetParam());
  int mixed = 0;
  int unmatched = 0;
  for (unsigned seed = 0; seed < 1200; ++seed) {
    SCOPED_TRACE(seed);
    RandomCases random(seed);
    const Room room = random.AnyRoom();
    const Request request = AnyRequest(random);
    Effort effort;
    const Offer offer{room, random.OneIn(4) ? ~ShapeBit(random.Between(0, 2)) : kAllShapes, Price,
                      &effort};
    const Judge judge(request, offer.allowed, room, GetParam());
    const std::optional<Counts> best = judge.Best();
    ASSERT_EQ(policy.BestMix(request, offer), best);
    if (!request.listed.empty()) {
      ASSERT_EQ(BestListed(request, policy, offer), best);
    }
    ASSERT_TRUE(effort.exact());
    if (!best) {
      ++unmatched;
      continue;
    }
    ASSERT_NEAR(policy.Cost(request, MakeMix(request, *best), offer), judge.Cost(*best), 1e-6);
    mixed += *std::ranges::max_element(*best) < SlotsIn(*best) ? 1 : 0;
  }
  EXPECT_GT(mixed, 50);
  EXPECT_GT(unmatched, 100);
}

INSTANTIATE_TEST_SUITE_P(Each, SelectionProperty,
                         testing::Values("preferred", "densest", "cheapest", "fastest"),
                         [](const auto& info) { return info.param; });

// Every total of workers by choice that the sites can take.
std::set<Counts> AllPlans(const std::vector<Demand>& choices,
                          const std::vector<WorkerSite>& sites) {
  std::set<Counts> plans = {Counts(choices.size())};
  for (const WorkerSite& site : sites) {
    const std::set<Counts> before = plans;
    ForEachCounts(choices.size(), [&](const Counts& counts) {
      for (size_t i = 0; i < counts.size(); ++i) {
        if (counts[i] > 0 && (site.allowed & ShapeBit(i)) == 0) return false;
      }
      if (!BruteForce(Copies(choices, counts), *site.room).Fits()) return false;
      for (Counts plan : before) {
        std::ranges::transform(plan, counts, plan.begin(), std::plus());
        plans.insert(plan);
      }
      return true;
    });
  }
  return plans;
}

TEST(Property, WorkersArePlannedAsBruteForceWould) {
  int beyond_greedy = 0;
  for (unsigned seed = 0; seed < 1200; ++seed) {
    SCOPED_TRACE(seed);
    RandomCases random(seed);
    std::vector<Demand> choices(random.Between(2, 4));
    const bool one_per_node = random.OneIn(10);
    for (Demand& choice : choices) {
      choice = random.AnyLayout();
      choice.one_per_node = one_per_node;
    }
    const std::vector<Room> rooms = {random.AnyRoom(), random.AnyRoom(), random.AnyRoom()};
    std::vector<WorkerSite> sites(random.Between(1, 4));
    for (WorkerSite& site : sites) {
      site = {&rooms[random.Between(0, 2)], random.OneIn(4) ? ~ShapeBit(0) : kAllShapes};
    }
    const std::set<Counts> plans = AllPlans(choices, sites);
    int most = 0;
    for (const Counts& plan : plans) most = std::max(most, SlotsIn(plan));
    const int workers = std::max(1, most + random.Between(-2, 1));

    const WorkerPlan plan = PlanWorkers(choices, sites, workers);
    ASSERT_TRUE(plan.exact);
    if (workers > most) {
      ASSERT_TRUE(plan.assignments.empty());
      ASSERT_EQ(plan.most, most);
      continue;
    }
    Counts seated(choices.size());
    std::map<size_t, std::pair<std::vector<Demand>, std::vector<Footprint>>> by_site;
    for (const WorkerPlan::Assignment& assignment : plan.assignments) {
      ++seated[assignment.choice];
      ASSERT_NE(sites[assignment.site].allowed & ShapeBit(assignment.choice), 0);
      by_site[assignment.site].first.push_back(choices[assignment.choice]);
      by_site[assignment.site].second.push_back(assignment.footprint);
    }
    ASSERT_EQ(seated, *std::find_if(plans.rbegin(), plans.rend(),
                                    [&](const Counts& c) { return SlotsIn(c) == workers; }));
    for (const auto& [site, pods] : by_site) {
      ExpectHonoured(pods.first, pods.second, *sites[site].room);
    }
    // The last plan is what taking each node's best choice first comes to.
    beyond_greedy += SlotsIn(*plans.rbegin()) < workers ? 1 : 0;
  }
  EXPECT_GT(beyond_greedy, 50);
}

}  // namespace
}  // namespace orslot
