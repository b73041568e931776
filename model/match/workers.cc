// The plan is made in two steps. First each site takes as many as it can of the first choice, then
// of the second, and so on. Nothing can prefer the earlier choices more, so if that places
// everyone it is the answer. Otherwise some sites must trade early choices for more workers: each
// lists its best filling for every number of workers, and a dynamic program picks one for each
// site.

#include "model/match/workers.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <set>
#include <utility>

#include "model/match/arrange.h"
#include "model/match/fit.h"
#include "model/match/knapsack.h"

namespace orslot {
namespace {

int Sum(const KindCounts& counts) { return std::accumulate(counts.begin(), counts.end(), 0); }

class WorkerPlanner {
 public:
  WorkerPlanner(std::span<const Demand> choices, std::span<const WorkerSite> sites, int workers,
                Effort* effort)
      : choices_(choices),
        sites_(sites),
        workers_(workers),
        effort_(Effort::kPerDecision, effort),
        filling_(sites.size()) {}

  WorkerPlan Plan() {
    int seated = FillGreedily();
    if (seated < workers_) seated += Trade(workers_ - seated);
    if (seated < workers_) return {.most = seated, .exact = effort_.exact()};
    return Assign();
  }

 private:
  using Key = std::pair<const Room*, uint64_t>;

  Key KeyOf(size_t site) const { return {sites_[site].room, sites_[site].allowed}; }

  bool Allows(size_t site, size_t choice) const {
    return (sites_[site].allowed >> choice & 1U) != 0;
  }

  std::vector<Batch> Batches(const KindCounts& counts) const {
    std::vector<Batch> batches;
    for (size_t c = 0; c < counts.size(); ++c) {
      if (counts[c] > 0) batches.push_back({&choices_[c], counts[c]});
    }
    return batches;
  }

  // How many of `choice` fit beside what the site has, up to `most`.
  int RoomFor(size_t site, size_t choice, int most) {
    const Room& room = *sites_[site].room;
    std::vector<Batch> batches = Batches(filling_[site]);
    Resources left = room.free;
    for (const auto& [demand, count] : batches) {
      for (const auto& [name, amount] : demand->total) left.Add(name, -amount * count);
    }
    batches.push_back({&choices_[choice], 0});
    return LargestPassing(TimesCovered(choices_[choice].total, left, most), [&](int n) {
      batches.back().count = n;
      return FitTogether(batches, room, effort_);
    });
  }

  // Returns how many workers it assigned.
  int FillGreedily() {
    int wanted = workers_;
    for (size_t choice = 0; choice < choices_.size() && wanted > 0; ++choice) {
      std::map<Key, int> known;
      for (size_t site = 0; site < sites_.size() && wanted > 0; ++site) {
        if (!Allows(site, choice) || !Fits(choices_[choice], *sites_[site].room)) continue;
        if (!filling_[site].empty() && !effort_.Spend(0)) continue;
        const auto [room, fresh] = known.try_emplace(KeyOf(site));
        if (fresh) room->second = RoomFor(site, choice, wanted);
        filling_[site].resize(choices_.size());
        filling_[site][choice] = std::min(room->second, wanted);
        wanted -= filling_[site][choice];
      }
    }
    return workers_ - wanted;
  }

  // The filling of at least `least` workers with the most of the earlier choices, or else simply
  // with the most workers.
  std::optional<KindCounts> Search(size_t site, int least, bool prefer_earlier) {
    if (!effort_.Spend(std::ssize(choices_))) return std::nullopt;
    Effort effort(Effort::kPerNode, &effort_);
    std::vector<const Demand*> kinds;
    for (size_t c = 0; c < choices_.size(); ++c) {
      kinds.push_back(Allows(site, c) ? &choices_[c] : nullptr);
    }
    Knapsack knapsack(kinds, *sites_[site].room, workers_, effort);
    IntegerProgram& program = knapsack.program();
    program.AtLeast(knapsack.CountAll(), least);
    program.AtMost(knapsack.CountAll(), workers_);
    for (size_t c = 0; c < (prefer_earlier ? kinds.size() : 1); ++c) {
      const LinearSum goal = prefer_earlier ? knapsack.Count(c) : knapsack.CountAll();
      if (!program.Maximise(goal, effort)) return std::nullopt;
    }
    return knapsack.CountsAt(program.best());
  }

  // Fillings of one site that take more workers than the greedy one, the fullest last.
  using Trades = std::vector<KindCounts>;
  using Traders = std::vector<std::pair<size_t, Trades*>>;  // With their sites.

  // Makes room for `missing` more workers if it can. Returns for how many there is room.
  int Trade(int missing) {
    std::map<Key, Trades> known;
    Traders traders;
    int64_t gain = 0;
    for (size_t site = 0; site < sites_.size(); ++site) {
      if (filling_[site].empty()) continue;  // No choice fits there.
      const int seated = Sum(filling_[site]);
      const auto [trades, fresh] = known.try_emplace(KeyOf(site));
      if (fresh) {
        if (auto fullest = Search(site, seated + 1, /*prefer_earlier=*/false)) {
          trades->second.push_back(std::move(*fullest));
        }
      }
      if (trades->second.empty()) continue;
      traders.emplace_back(site, &trades->second);
      gain += Sum(trades->second.back()) - seated;
    }
    if (gain < missing) return static_cast<int>(gain);

    std::set<Key> listed;
    for (const auto& [site, trades] : traders) {
      if (listed.insert(KeyOf(site)).second) ListTrades(site, missing, *trades);
    }
    if (!TradeBest(traders, missing)) TradeFirst(traders, missing);
    return missing;
  }

  void ListTrades(size_t site, int missing, Trades& trades) {
    const int seated = Sum(filling_[site]);
    const int most = std::min(Sum(trades.back()), seated + missing);
    for (int least = seated + 1; least <= most;) {
      std::optional<KindCounts> filling = Search(site, least, /*prefer_earlier=*/true);
      if (!filling) return;
      least = Sum(*filling) + 1;
      trades.insert(trades.end() - 1, std::move(*filling));
    }
  }

  // A multiple-choice knapsack. best[n] is the best change in each choice's total, compared in
  // listed order, with which the sites so far take at least n more workers.
  bool TradeBest(const Traders& traders, int missing) {
    int64_t steps = 0;
    for (const auto& [site, trades] : traders) steps += std::ssize(*trades);
    steps *= (missing + 1) * std::ssize(choices_);
    if (steps > Effort::kPerDecision || !effort_.Spend(steps)) return false;

    std::vector<KindCounts> best(missing + 1);  // Empty where out of reach.
    best[0].resize(choices_.size());
    std::vector<std::vector<int>> picks(traders.size(), std::vector<int>(missing + 1, -1));
    KindCounts change(choices_.size());
    for (size_t t = 0; t < traders.size(); ++t) {
      const KindCounts& greedy = filling_[traders[t].first];
      const Trades& trades = *traders[t].second;
      std::vector<int> gains;
      for (const KindCounts& trade : trades) gains.push_back(Sum(trade) - Sum(greedy));
      for (int n = missing; n > 0; --n) {
        for (int pick = 0; pick < std::ssize(trades); ++pick) {
          const KindCounts& before = best[std::max(0, n - gains[pick])];
          if (before.empty()) continue;
          for (size_t c = 0; c < change.size(); ++c) {
            change[c] = before[c] + trades[pick][c] - greedy[c];
          }
          if (change <= best[n]) continue;
          best[n] = change;
          picks[t][n] = pick;
        }
      }
    }
    for (size_t t = traders.size(); t-- > 0 && missing > 0;) {
      if (picks[t][missing] < 0) continue;
      missing -= Adopt(traders[t].first, (*traders[t].second)[picks[t][missing]]);
    }
    return true;
  }

  // For a table that is too much effort: a plan, though perhaps not the best.
  void TradeFirst(const Traders& traders, int missing) {
    for (const auto& [site, trades] : traders) {
      if (missing > 0) missing -= Adopt(site, trades->back());
    }
  }

  // Returns how many more workers the site now takes.
  int Adopt(size_t site, const KindCounts& filling) {
    return Sum(filling) - Sum(std::exchange(filling_[site], filling));
  }

  // Where there is room to spare, that of the latest choices and sites stays empty.
  WorkerPlan Assign() {
    int wanted = workers_;
    for (size_t choice = 0; choice < choices_.size(); ++choice) {
      for (KindCounts& filling : filling_) {
        if (filling.empty()) continue;
        filling[choice] = std::min(filling[choice], wanted);
        wanted -= filling[choice];
      }
    }
    WorkerPlan plan{.most = workers_};
    for (size_t site = 0; site < sites_.size(); ++site) {
      const std::vector<Batch> batches = Batches(filling_[site]);
      auto footprints = PlaceTogether(batches, *sites_[site].room, effort_);
      if (!footprints) return {.exact = false};  // It fits, but the search for sockets gave up.
      auto footprint = footprints->begin();
      for (const auto& [demand, count] : batches) {
        const auto choice = static_cast<size_t>(demand - choices_.data());
        for (int i = 0; i < count; ++i)
          plan.assignments.push_back({site, choice, std::move(*footprint++)});
      }
    }
    std::ranges::stable_sort(plan.assignments, {}, &WorkerPlan::Assignment::choice);
    return plan;
  }

  std::span<const Demand> choices_;
  std::span<const WorkerSite> sites_;
  int workers_;
  Effort effort_;
  std::vector<KindCounts> filling_;  // By site; empty where nothing has been assigned.
};

}  // namespace

WorkerPlan PlanWorkers(std::span<const Demand> choices, std::span<const WorkerSite> sites,
                       int workers, Effort* effort) {
  return WorkerPlanner(choices, sites, workers, effort).Plan();
}

}  // namespace orslot
