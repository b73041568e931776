#include "policies/state/teams/home_nodes.h"

#include <algorithm>

namespace orslot {
namespace {

template <typename Index>
auto FindHome(Index& by_node, const QuotaRule& rule, NodeId node) {
  const auto [first, last] = by_node.equal_range(node);
  const auto home =
      std::find_if(first, last, [&](const auto& entry) { return entry.second.rule == &rule; });
  return home != last ? home : by_node.end();
}

}  // namespace

HomeNodes::Nearness HomeNodes::Judge(const QuotaRule& rule, const std::map<NodeId, Amount>& amounts,
                                     Amount given_up) const {
  Nearness farthest = Nearness::kOwnHome;
  Amount unplaced = rule.own - rule.on_home_nodes + given_up;
  for (const auto& [node, amount] : amounts) {
    if (const auto own = FindHome(by_node_, rule, node); own != by_node_.end()) {
      if (own->second.used + amount > own->second.size) return Nearness::kAway;
      continue;
    }
    const Amount size = std::min(Capacity(rule, node), unplaced);
    if (amount > size || size > Vacant(rule, node)) return Nearness::kAway;
    unplaced -= size;
    farthest = Nearness::kNewHome;
  }
  return farthest;
}

void HomeNodes::Enter(QuotaRule& rule, NodeId node, Amount amount, Amount most) {
  auto home = FindHome(by_node_, rule, node);
  if (home == by_node_.end()) {
    home = by_node_.emplace(
        node,
        HomeNode{&rule, std::min({Capacity(rule, node), rule.own - rule.on_home_nodes, most})});
    rule.on_home_nodes += home->second.size;
  }
  home->second.used += amount;
  ++home->second.pods;
}

int HomeNodes::PodsOn(const QuotaRule& rule, NodeId node) const {
  const auto home = FindHome(by_node_, rule, node);
  return home != by_node_.end() ? home->second.pods : 0;
}

Amount HomeNodes::SizeOf(const QuotaRule& rule, NodeId node) const {
  return FindHome(by_node_, rule, node)->second.size;
}

Amount HomeNodes::SizeFor(const QuotaRule& rule, NodeId node) const {
  if (const auto own = FindHome(by_node_, rule, node); own != by_node_.end())
    return own->second.size;
  const Amount size = std::min(Capacity(rule, node), rule.own - rule.on_home_nodes);
  return size > 0 && size <= Vacant(rule, node) ? size : 0;
}

bool HomeNodes::Leave(QuotaRule& rule, NodeId node, Amount amount) {
  const auto home = FindHome(by_node_, rule, node);
  home->second.used -= amount;
  if (--home->second.pods > 0) return false;
  rule.on_home_nodes -= home->second.size;
  by_node_.erase(home);
  return true;
}

Amount HomeNodes::Vacant(const QuotaRule& rule, NodeId node) const {
  Amount vacant = Capacity(rule, node);
  for (auto [home, last] = by_node_.equal_range(node); home != last; ++home) {
    if (home->second.rule->resource == rule.resource) vacant -= home->second.size;
  }
  return vacant;
}

}  // namespace orslot
