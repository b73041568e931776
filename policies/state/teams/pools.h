// How much of the cluster is guaranteed to nobody, and how much is kept from borrowers. A pool is a
// resource on the nodes that some guarantee selects.
#pragma once

#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "policies/state/teams/rule_selectors.h"
#include "policies/state/teams/teams.h"
#include "policies/state/teams/use.h"

namespace orslot {

class Pools {
 public:
  // Keeps both.
  Pools(const Graph& graph, const RuleSelectors& selectors)
      : graph_(graph), selectors_(selectors) {}

  // With nothing counted. In the next three, -1 takes the count back.
  void Reset(const Teams& teams, Time now);
  // Every booking.
  void CountUse(const Use& use, int times);
  // What can never be reclaimed and no guarantee protects.
  void CountNonPreemptible(const Use& use, int times);
  // A pod of ours that can never be reclaimed, outside its team's home nodes. The cores, memory and
  // pod slots that it takes can strand devices: each needs its share of what its node has.
  void CountSquatter(const Use& use, int times);
  void AddRefund(const Use& use, Refunds& refunds) const;

  bool empty() const { return pools_.empty(); }
  bool IsGuaranteed(std::string_view resource) const { return guaranteed_.contains(resource); }
  // Whether as squatters they would strand one more guaranteed device.
  bool WouldStrand(std::span<const Use> uses) const;
  // Whether every guarantee would keep its room beside these, none of which is ever reclaimed.
  // That goes for those that begin before `until` too.
  bool HasRoomFor(std::span<const Use> uncovered, std::span<const Use> squatters,
                  Time until = {}) const;
  // Whether some guarantee is still to begin.
  bool has_coming() const { return has_coming_; }
  // Whether those that begin in `period` would keep their room beside so much more of what `rule`
  // selects, which is never reclaimed.
  bool HasRoomLater(const QuotaRule& rule, Amount more, Period period) const;
  // How many of the node's devices of this rule `held` is worth, whole ones or those that it holds.
  Amount DevicesWorth(const QuotaRule& rule, NodeId node, const Resources& held) const;

  bool has_lending_limits() const { return !keepers_.empty(); }
  // The resource of which `team` would take what others' lending limits keep idle; null if none.
  const std::string* TakesKept(const Team& team, std::span<const Use> uses,
                               const Refunds& refunds) const;

  // Why the team's guarantee, or its children's, cannot be kept; empty if it can.
  std::string Overcommitment(const Team& team) const;

 private:
  struct Pool : QuotaRule {
    __int128 promised = 0;
    std::map<Time, __int128> coming;  // What will be promised, each time that a guarantee begins.
    __int128 non_preemptible = 0;     // With the devices that are stranded.
    mutable __int128 capacity = 0;
  };
  // A rule with a lending limit.
  struct Keeper {
    const Team* team = nullptr;
    const QuotaRule* rule = nullptr;
  };

  // Indexes into `pools_`: of those with these selectors, and of those that may count any of
  // `uses`.
  std::vector<size_t> With(const RuleSelectors::Ids& selectors) const;
  std::vector<size_t> Under(std::span<const Use> uses) const;
  void Foresee(const Teams& teams, Time now);
  // The most that is promised as a guarantee begins in `period`; empty if none does.
  static std::optional<__int128> MostPromised(const Pool& pool, Period period);
  Amount StrandedBy(const Pool& pool, std::span<const Use> squatters) const;
  Amount Stranded(const Pool& pool, NodeId node, const Resources& held) const;
  Amount KeptIdle(const Pool& pool, const Team& asker, const Refunds& refunds) const;
  void Measure() const;

  const Graph& graph_;
  const RuleSelectors& selectors_;
  std::vector<Pool> pools_;
  std::vector<std::vector<size_t>> by_selector_;
  std::set<std::string, std::less<>> guaranteed_;  // Resources.
  bool has_coming_ = false;
  std::vector<Keeper> keepers_;  // Children before their parents.
  std::unordered_map<NodeId, Resources> squatting_;
  mutable std::optional<uint64_t> measured_at_;  // A Graph::kinds_version.
};

}  // namespace orslot
