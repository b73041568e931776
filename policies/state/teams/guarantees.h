// Which workloads the teams' guarantees protect, and which borrow.
//
// A workload is covered whole or not at all, by its own team or else by the nearest ancestor that
// has room for it. Cover goes by rank: see Rank. A waiting workload counts only on the cover of a
// lower Tier, and reclaim only ever moves room to a workload that stands higher than its victims,
// which is why it cannot go round in a loop.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <span>
#include <tuple>
#include <unordered_map>
#include <vector>

#include "policies/state/booking.h"
#include "policies/state/teams/crowding.h"
#include "policies/state/teams/home_nodes.h"
#include "policies/state/teams/pools.h"

namespace orslot {

inline Use UseOf(const Booking& booking) {
  return {booking.node, &booking.held(),
          Tier::Of(booking.non_preemptible(), booking.priority, booking.endless)};
}

class Guarantees {
 public:
  // What a guarantee must have room for, besides a newcomer.
  enum class Basis {
    kNothing,
    kCovered,   // What it covers, but for the lower tiers.
    kNoGrowth,  // The same, and the team may not come to hold more beyond its guarantee.
    kAllInUse,
    kAllCovered,
  };

  Guarantees(const Graph& graph, const Teams& teams) : graph_(graph), teams_(teams) {}

  // Forgets every booking. Those that are added again keep their standing if they can.
  void Reset(Time now);
  // A booking must not change between these, nor its node's kind.
  void Add(Booking& booking);
  void Remove(Booking& booking);
  // Gives a standing to the workloads that have changed.
  void CoverArrivals();
  // And then to the borrowers that now fit. The questions below require that.
  void Settle();
  void NoteNewReservation() { reserved_.clear(); }
  // The root teams in which a workload has lost its cover. That can leave more than it was lost
  // for.
  std::set<std::string> TakeDisplaced() { return std::exchange(displaced_, {}); }
  bool has_displaced() const { return !displaced_.empty(); }

  // With their parents, rules and mistakes.
  const Teams& teams() const { return teams_; }
  const Standing& StandingOf(const Booking& booking) const { return booking.standing; }
  const Pools& pools() const { return pools_; }
  const RuleSelectors& selectors() const { return selectors_; }
  // With `barred`, they must also leave what the guarantor's TeamReservation has gathered.
  bool Covers(const Team& guarantor, std::span<const Use> uses, Basis basis = Basis::kCovered,
              const Refunds& refunds = {}, bool barred = false) const;
  // For what can never be reclaimed, and is covered now. Whether it would lose that cover before
  // `until`, and then be in the way of a guarantee that begins.
  bool OutstaysCover(const Team& guarantor, std::span<const Use> uses, Time until) const;
  // As Team::Uncovered, at the best of the team and its ancestors.
  Amount Uncovered(const Team& team, std::string_view resource, Tier tier) const {
    return std::max(team.Uncovered(resource, tier),
                    team.parent ? Uncovered(*team.parent, resource, tier) : 0);
  }
  // Whether a waiting workload of so many such pods would be Booking::fits_by_size.
  bool WouldFitBySize(const Team& team, const Resources& each, int pods, Tier tier,
                      Time waited_since) const;
  // Pods that have overtaken the workload of age `overtaken` leave their part of a home node to it.
  HomeNodes::Nearness NearnessOf(const Team& guarantor, std::span<const Use> uses,
                                 Time overtaken = kNever) const;
  bool IsHomeOf(const Team& team, NodeId node) const {
    return std::ranges::any_of(
        team.guarantees, [&](const QuotaRule& rule) { return homes_.PodsOn(rule, node) > 0; });
  }
  // Whether a pod of the team that is never reclaimed would be in a home node large enough for it.
  bool HasHomeFor(const TeamPtr& team, const Use& use) const {
    return HomeFor(*team, use) != nullptr;
  }
  // Whether no rule of any team tells the two nodes apart.
  bool AreAlike(NodeId a, NodeId b) const {
    return selectors_.Of(graph_.kind(a)) == selectors_.Of(graph_.kind(b));
  }
  // The rule of the team's own limit that they would break: with what is in use, given `refunds`,
  // or with null, by themselves and for good. `barred` is as above.
  const QuotaRule* OverLimit(const Team& team, std::span<const Use> uses, const Refunds* refunds,
                             bool barred = false) const;
  void AddRefund(const Booking& booking, Refunds& refunds) const;

  // A home node depends on who came first, so a snapshot cannot work it out again.
  struct Memory {
    std::string guarantor;
    std::optional<Amount> home_size;  // If it is at home.
  };
  using Memories =
      std::map<std::string, Memory, std::less<>>;  // By UID, of those that are covered.
  // Requires that it is covered.
  Memory MemoryOf(const Booking& booking) const;
  void Recall(const Memories& memories);

 private:
  // Who is covered first: by Tier, and then by age. What cannot be evicted keeps the cover that it
  // has, since its room could not be had back.
  struct Rank {
    Tier tier;
    Time waited_since;
    Time started;
    std::string_view name;  // Of a member, so that a restart breaks ties the same way.
    uint64_t serial = 0;

    bool operator<(const Rank& other) const {
      return std::tie(other.tier, waited_since, started, name, serial) <
             std::tie(tier, other.waited_since, other.started, other.name, other.serial);
    }
  };
  // The bookings of one workload that are not leaving.
  struct Holding {
    Team* team = nullptr;
    Rank rank;  // But for its serial, as of its last arrival.
    std::vector<Booking*> members;
    Standing standing;
    int precedence = 0;  // Among arrivals, by the standing that it had.
    bool aspires = false;
    Crowding::Lane* lane = nullptr;  // Null while it is among the arrivals.
    Amount size = 0;                 // In that lane.

    Crowding::Key key() const {
      return {rank.tier, size, rank.waited_since, rank.name, rank.serial};
    }
  };
  using ByRank = std::map<Rank, Holding*>;

  QuotaRule* HomeFor(Team& team, const Use& use) const;
  const std::vector<Amount>& ReservedOf(const Team& guarantor) const;

  static void Rerank(Holding& holding);
  void FileBySize(Holding& holding);
  void CountUse(const Booking& booking, int times);
  void CountSquatter(const Booking& booking, int times);
  void Unsettle(Holding& holding);
  void Promote(Holding& holding);
  bool MakeRoom(const Team& guarantor, const Holding& holding, std::span<const Use> uses);
  void MakeHome(const Holding& holding, std::span<const Use> uses);
  void Displace(Holding& holding);
  void Aspire(Holding& holding);
  void Demote(Holding& holding);
  void CountCover(Holding& holding, int times);
  void MoveIn(Holding& holding, const Memories& memories = {});
  void MoveOut(const Holding& holding);
  void EnterHome(const Team& team, QuotaRule& rule, NodeId node, Amount amount, Amount most);
  void LeaveHome(QuotaRule& rule, NodeId node, Amount amount);
  void File(Holding& holding, bool aspires);
  void Review(const Team& root);

  const Graph& graph_;
  const Teams& teams_;
  RuleSelectors selectors_{graph_};
  Pools pools_{graph_, selectors_};
  HomeNodes homes_{graph_};
  Crowding crowding_;
  std::map<const Team*, std::map<std::string, const Team*>> parents_;  // By root and name.
  std::unordered_map<const void*, Holding> holdings_;                  // By gang, or lone booking.
  uint64_t last_serial_ = 0;
  std::map<uint64_t, Holding*> arrivals_;  // By serial.
  std::unordered_map<const QuotaRule*, ByRank> protected_;
  // Those that are not at home under their own team's guarantee, by their team's root.
  std::map<const Team*, ByRank> aspiring_;
  std::set<const Team*> changed_roots_;
  std::set<std::string> displaced_;
  // Those that keep a home node by the cores or the memory that they take there.
  std::unordered_map<const Booking*, QuotaRule*> anchors_;
  mutable std::map<const Team*, std::vector<Amount>> reserved_;  // Until any cover changes.
};

}  // namespace orslot
