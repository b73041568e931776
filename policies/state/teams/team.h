// The namespaces of one Allocation, with their account and their TeamQuota. A namespace that no
// Allocation has is a team by itself.

#pragma once

#include <algorithm>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "policies/balances/account.h"

namespace orslot {

// One resource of one rule in `guaranteed` or `limit`.
struct QuotaRule {
  Labels node_selector;
  std::string resource;
  Amount amount = 0;
  Amount used = 0;  // By the bookings of the team and of those below it.

  // Of a guarantee.
  const QuotaRule* within = nullptr;  // The ancestor's rule of which it is a part.
  Amount own = 0;                     // What the children's rules leave of `amount`.
  Amount covered = 0;                 // The part of `used` that this team or one below it protects.
  Amount non_preemptible = 0;         // What this team protects and could not take back.
  Amount on_home_nodes = 0;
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
  Team(Duration renewal, Duration half_life) : account(renewal, half_life) {}

  // Null if it has none. ClusterState::AccountOf has the balance.
  const Allocation* allocation() const { return account.allocation(); }
  // These require one.
  const std::string& name() const { return allocation()->name; }
  const AllocationSpec& spec() const { return allocation()->spec; }

  // Whether it is `other`, or lies below it.
  bool IsWithin(const Team& other) const {
    return this == &other || (parent && parent->IsWithin(other));
  }
  // The most of the resource that any rule of its own guarantee could still cover.
  Amount Uncovered(std::string_view resource) const {
    Amount most = 0;
    for (const QuotaRule& rule : guarantees) {
      if (rule.resource == resource) most = std::max(most, rule.amount - rule.covered);
    }
    return most;
  }
  const Team& root() const { return parent ? parent->root() : *this; }

  mutable Account account;  // Reading it brings it up to the present.
  Resources held;           // By its own bookings.

  // The rest is as of the last Guarantees that ClusterState has given out.
  std::shared_ptr<Team> parent;
  std::vector<QuotaRule> guarantees;
  std::vector<QuotaRule> limits;
  bool bounded = false;  // It or an ancestor has a rule.
  std::string mistake;   // One that spans objects. Nobody is then evicted for it, nor from it.
};
using TeamPtr = std::shared_ptr<Team>;

}  // namespace orslot
