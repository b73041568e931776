// Which workloads the teams' guarantees protect, and which borrow.
//
// A workload is covered whole or not at all, by its own team or else by the nearest ancestor that
// has room for it. It stays covered until it ends, and then the oldest borrowers that fit take its
// place. Reclaim only ever moves room to a workload that stands higher than its victims, which is
// why it cannot go round in a loop.

#pragma once

#include <map>
#include <optional>
#include <set>
#include <span>
#include <tuple>
#include <unordered_map>
#include <vector>

#include "policies/state/booking.h"
#include "policies/state/teams/home_nodes.h"
#include "policies/state/teams/pools.h"

namespace orslot {

inline Use UseOf(const Booking& booking) {
  return {booking.node, &booking.footprint.total, booking.non_preemptible()};
}

// What bookings that are taken to have ended would give back to each rule.
struct Refund {
  Amount used = 0;
  Amount covered = 0;
  Amount non_preemptible = 0;
};
using Refunds = std::map<const QuotaRule*, Refund>;

class Guarantees {
 public:
  // What a guarantee must have room for, besides a newcomer.
  enum class Basis { kCovered, kAllInUse };

  Guarantees(const Graph& graph, const Teams& teams) : graph_(graph), teams_(teams) {}

  // Forgets every booking. Those that are added again keep their standing if they can.
  void Reset();
  // A booking must not change between these, nor its node's kind.
  void Add(Booking& booking);
  void Remove(Booking& booking);
  // Gives a standing to the workloads that have changed.
  void CoverArrivals();
  // And then to the borrowers that now fit. The questions below require that.
  void Settle();

  // With their parents, rules and mistakes.
  const Teams& teams() const { return teams_; }
  const Standing& StandingOf(const Booking& booking) const { return booking.standing; }
  const Pools& pools() const { return pools_; }
  bool Covers(const Team& guarantor, std::span<const Use> uses, Basis basis = Basis::kCovered,
              const Refunds& refunds = {}) const;
  // As Team::Uncovered, at the best of the team and its ancestors.
  Amount Uncovered(const Team& team, std::string_view resource) const {
    return std::max(team.Uncovered(resource), team.parent ? Uncovered(*team.parent, resource) : 0);
  }
  // The team or its nearest ancestor that Covers them; null if none does.
  const Team* GuarantorFor(const Team& team, std::span<const Use> uses,
                           const Refunds& refunds = {}) const;
  HomeNodes::Nearness NearnessOf(const Team& guarantor, std::span<const Use> uses) const;
  // Whether no rule of any team tells the two nodes apart.
  bool AreAlike(NodeId a, NodeId b) const;
  // The limit of the team or an ancestor that they would break: with what is in use, given
  // `refunds`, or with null, by themselves.
  std::optional<Breach> OverLimit(const Team& team, std::span<const Use> uses,
                                  const Refunds* refunds) const;
  void AddRefund(const Booking& booking, Refunds& refunds) const;

  // A standing depends on who came first, so a snapshot cannot work it out again.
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
  // Who is covered first: what is not preemptible, then tickets, then by priority and age.
  using Rank = std::tuple<bool, bool, int64_t, Time, uint64_t>;

  // The bookings of one workload that are not leaving.
  struct Holding {
    Team* team = nullptr;
    uint64_t serial = 0;
    std::vector<Booking*> members;
    Standing standing;
    int precedence = 0;        // Among arrivals, by the standing that it had.
    std::optional<Rank> rank;  // While it is among the `aspiring_`.
  };

  static Rank RankOf(const Holding& holding);
  void CountUse(const Booking& booking, int times);
  void Unsettle(Holding& holding);
  void Promote(Holding& holding);
  void Demote(Holding& holding);
  void CountCover(Holding& holding, int times);
  void MoveIn(Holding& holding, const Memories& memories = {});
  void MoveOut(const Holding& holding);
  void File(Holding& holding, bool aspires);
  void Review(const Team& root);

  const Graph& graph_;
  const Teams& teams_;
  Pools pools_{graph_};
  HomeNodes homes_{graph_};
  std::set<Labels> selectors_;
  std::unordered_map<const void*, Holding> holdings_;  // By gang, or lone booking.
  uint64_t last_serial_ = 0;
  std::map<uint64_t, Holding*> arrivals_;  // By serial.
  // Those that are not at home under their own team's guarantee, by their team's root.
  std::map<const Team*, std::map<Rank, Holding*>> aspiring_;
  std::set<const Team*> changed_roots_;
};

}  // namespace orslot
