// The namespaces of one Allocation, with their account and their TeamQuota. A namespace that no
// Allocation has is a team by itself.

#pragma once

#include <algorithm>
#include <array>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "policies/balances/account.h"
#include "policies/state/reservations.h"
#include "policies/state/teams/users.h"

namespace orslot {

// The part of a workload's rank that lets it take the cover of work that runs. Higher goes first.
struct Tier {
  bool non_preemptible = false;
  int32_t priority = 0;
  bool service = false;

  // Those that cannot be evicted are all equal, since none of them could give its room back.
  static Tier Of(bool non_preemptible, int32_t priority, bool service) {
    return non_preemptible ? Tier{true} : Tier{false, priority, service};
  }
  auto operator<=>(const Tier&) const = default;
};

// Amounts that a guarantee protects.
class ByTier {
 public:
  void Add(Tier tier, Amount amount) {
    if ((amounts_[tier] += amount) == 0) amounts_.erase(tier);
  }
  Amount Below(Tier tier) const {
    Amount sum = 0;
    for (auto each = amounts_.begin(); each != amounts_.end() && each->first < tier; ++each)
      sum += each->second;
    return sum;
  }
  Amount non_preemptible() const {
    return !amounts_.empty() && amounts_.rbegin()->first.non_preemptible ? amounts_.rbegin()->second
                                                                         : 0;
  }

 private:
  std::map<Tier, Amount> amounts_;
};

// One resource of one rule in `guaranteed` or `limit`.
struct QuotaRule {
  Labels node_selector;
  std::string resource;
  Amount amount = 0;
  Amount used = 0;    // By the bookings of the team and of those below it.
  bool ends = false;  // A limit that holds only until some date.

  // Of a guarantee.
  const QuotaRule* within = nullptr;  // The ancestor's rule of which it is a part.
  Amount own = 0;                     // What the children's rules leave of `amount`.
  Amount covered = 0;                 // The part of `used` that this team or one below it protects.
  Amount kept = 0;                    // What its `lendingLimit` keeps from others.
  ByTier protects;                    // The part of `covered` that is this team's to protect.
  Amount overtook = 0;                // The part of that which has Grant::overtook.
  Amount apart = 0;                   // The part of `used` that is Booking::stays_apart.
  Amount on_home_nodes = 0;
  // By how much `own` will shrink, and when: a part of it ends, or a child's begins.
  std::map<Time, Amount> losses;

  // Whether all that `other` selects falls under this one.
  bool Holds(const QuotaRule& other) const {
    return other.resource == resource && HasAll(other.node_selector, node_selector);
  }
};

// The rule under which a resource falls on a node; null if there is none.
template <typename Rules>
auto* RuleFor(Rules& rules, std::string_view resource, const Labels& node_labels) {
  const auto rule = std::find_if(rules.begin(), rules.end(), [&](const QuotaRule& each) {
    return each.resource == resource && HasAll(node_labels, each.node_selector);
  });
  return rule != rules.end() ? &*rule : nullptr;
}

struct Team {
  Team(Duration renewal, Duration half_life) : account(renewal, half_life), users(half_life) {}

  // Null if it has none. ClusterState::AccountOf has the balance.
  const Allocation* allocation() const { return account.allocation(); }
  // These require one.
  const std::string& name() const { return allocation()->name; }
  const AllocationSpec& spec() const { return allocation()->spec; }

  // Whether it is `other`, or lies below it.
  bool IsWithin(const Team& other) const {
    return this == &other || (parent && parent->IsWithin(other));
  }
  // No rule of its own guarantee could cover more of the resource, for a workload of that tier.
  Amount Uncovered(std::string_view resource, Tier tier) const {
    Amount most = 0;
    for (const QuotaRule& rule : guarantees) {
      if (rule.resource != resource) continue;
      most = std::max(most, rule.amount - rule.covered + rule.protects.Below(tier) + rule.overtook);
    }
    return most;
  }
  const Team& root() const { return parent ? parent->root() : *this; }

  mutable Account account;  // Reading it brings it up to the present.
  Resources held;           // By its own bookings.
  mutable Users users;      // Naming and saving them changes no decision.
  // By TeamReservation::Of.
  std::array<std::optional<TeamReservation>, 2> reservations;
  // What keeps a waiting workload from its guarantee; empty if nothing does.
  std::string obstruction;

  // The rest is as of the last Guarantees that ClusterState has given out.
  std::shared_ptr<Team> parent;
  std::vector<QuotaRule> guarantees;
  std::vector<QuotaRule> limits;
  bool bounded = false;  // It or an ancestor has a rule.
  std::string mistake;   // One that spans objects. Nobody is then evicted for it, nor from it.
};
using TeamPtr = std::shared_ptr<Team>;

}  // namespace orslot
