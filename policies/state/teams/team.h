// The namespaces of one Allocation, with their account and their terms. A namespace that no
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
struct Line {
  Labels node_selector;
  std::string resource;
  Amount amount = 0;
  Amount used = 0;  // By the bookings of the team and of those below it.

  // Of a guarantee.
  const Line* within = nullptr;  // The ancestor's line of which it is a part.
  Amount own = 0;                // What the children's lines leave of `amount`.
  Amount covered = 0;            // The part of `used` that this team or one below it protects.
  Amount pinned = 0;             // What this team protects and could not take back.
  Amount in_lots = 0;
};

// The line under which a resource falls on a node; null if there is none.
template <typename Lines>
auto* LineFor(Lines& lines, std::string_view resource, const Labels& node_labels) {
  const auto line = std::find_if(lines.begin(), lines.end(), [&](const Line& each) {
    return each.resource == resource && HasAll(node_labels, each.node_selector);
  });
  return line != lines.end() ? &*line : nullptr;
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
  const Team& root() const { return parent ? parent->root() : *this; }

  mutable Account account;  // Reading it brings it up to the present.
  Resources held;           // By its own bookings.

  // The rest is current once ClusterState::guarantees() has been called.
  std::shared_ptr<Team> parent;
  std::vector<Line> guarantees;
  std::vector<Line> limits;
  bool bounded = false;  // It or an ancestor has a line.
  std::string mistake;   // One that spans objects. Nobody is then evicted for it, nor from it.
};
using TeamPtr = std::shared_ptr<Team>;

}  // namespace orslot
