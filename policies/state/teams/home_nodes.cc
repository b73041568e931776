#include "policies/state/teams/home_nodes.h"

#include <algorithm>

namespace orslot {
namespace {

template <typename Index>
auto FindLot(Index& by_node, const Line& line, NodeId node) {
  const auto [first, last] = by_node.equal_range(node);
  const auto lot =
      std::find_if(first, last, [&](const auto& entry) { return entry.second.line == &line; });
  return lot != last ? lot : by_node.end();
}

}  // namespace

Lots::Nearness Lots::Judge(const Line& line, const std::map<NodeId, Amount>& amounts) const {
  Nearness farthest = Nearness::kOwnLot;
  Amount unplaced = line.own - line.in_lots;
  for (const auto& [node, amount] : amounts) {
    if (const auto own = FindLot(by_node_, line, node); own != by_node_.end()) {
      if (own->second.used + amount > own->second.size) return Nearness::kAway;
      continue;
    }
    const Amount size = std::min(Capacity(line, node), unplaced);
    if (amount > size || size > Vacant(line, node)) return Nearness::kAway;
    unplaced -= size;
    farthest = Nearness::kNewLot;
  }
  return farthest;
}

void Lots::Enter(Line& line, NodeId node, Amount amount) {
  auto lot = FindLot(by_node_, line, node);
  if (lot == by_node_.end()) {
    lot =
        by_node_.emplace(node, Lot{&line, std::min(Capacity(line, node), line.own - line.in_lots)});
    line.in_lots += lot->second.size;
  }
  lot->second.used += amount;
}

bool Lots::Leave(Line& line, NodeId node, Amount amount) {
  const auto lot = FindLot(by_node_, line, node);
  if ((lot->second.used -= amount) > 0) return false;
  line.in_lots -= lot->second.size;
  by_node_.erase(lot);
  return true;
}

Amount Lots::Vacant(const Line& line, NodeId node) const {
  Amount vacant = Capacity(line, node);
  for (auto [lot, last] = by_node_.equal_range(node); lot != last; ++lot) {
    if (lot->second.line->resource == line.resource) vacant -= lot->second.size;
  }
  return vacant;
}

}  // namespace orslot
