#include "simulator/own_nodes.h"

#include <algorithm>
#include <set>

#include "model/graph/device_type.h"
#include "model/text/error.h"
#include "simulator/simulation.h"

namespace orslot {

namespace {

bool Names(const ResourceRule& rule, const Labels& selector, std::string_view resource) {
  return rule.resources.Has(resource) && HasAll(selector, rule.node_selector);
}

// What its children's guarantees leave of its own.
std::vector<ResourceRule> OwnPartOf(const Allocation& team, const Cluster& cluster) {
  std::vector<ResourceRule> rules = team.spec.team_quota.guaranteed;
  // Nodes are dealt out once, so only by what holds for good.
  std::erase_if(rules, [](const ResourceRule& rule) { return rule.period != Period(); });
  std::ranges::stable_sort(rules, {},
                           [](const ResourceRule& rule) { return rule.node_selector.empty(); });
  for (const Allocation& child : cluster.allocations) {
    if (child.spec.team_quota.parent != team.name) continue;
    for (const ResourceRule& part : child.spec.team_quota.guaranteed) {
      for (const Resources::Entry& entry : part.resources) {
        const auto whole = std::ranges::find_if(rules, [&](const ResourceRule& it) {
          return Names(it, part.node_selector, entry.name);
        });
        if (whole != rules.end() && part.period == Period())
          whole->resources.Consume({{entry.name, entry.amount}});
      }
    }
  }
  return rules;
}

class Dealer {
 public:
  Dealer(const Cluster& cluster, const SchedulerConfig& config) : cluster_(cluster) {
    const NodesView view = Simulation(cluster, config).Nodes();
    for (const NodesView::Node& node : view.nodes)
      sizes_[node.name] = view.loads[node.load].empty->free;
    for (const NodeSpec& node : cluster.nodes) left_.push_back(sizes_[node.name]);
  }

  // What the team gets of each node, by index. Resources that no rule names come along whole.
  std::map<size_t, Resources> Deal(const std::vector<ResourceRule>& rules) {
    std::map<size_t, Resources> hand;
    for (const ResourceRule& rule : rules) {
      // Devices first, since cores are best had on the same nodes.
      for (const bool devices : {true, false}) {
        for (const auto& [name, amount] : rule.resources) {
          if (IsExtended(name) == devices) Take(rule.node_selector, name, amount, hand);
        }
      }
    }
    return hand;
  }

  // The nodes of which nobody has all of any resource, with what is left of them.
  std::map<size_t, Resources> Rest() const {
    std::map<size_t, Resources> hand;
    for (size_t i = 0; i < left_.size(); ++i) {
      const auto is_used_up = [&](const Resources::Entry& it) {
        return it.amount > 0 && left_[i][it.name] == 0;
      };
      if (std::ranges::none_of(SizeOf(i), is_used_up)) hand[i] = left_[i];
    }
    return hand;
  }

  // A pod that never ends holds the part of a node that is not the team's.
  Cluster ClusterOf(const std::map<size_t, Resources>& hand) const {
    Cluster own = cluster_;
    own.nodes.clear();
    std::set<std::string> names;
    for (const auto& [node, part] : hand)
      names.insert(own.nodes.emplace_back(cluster_.nodes[node]).name);
    std::erase_if(own.pods,
                  [&](const Pod& pod) { return !pod.daemon || !names.contains(pod.node); });
    own.claims.clear();
    for (const auto& [node, part] : hand) {
      const std::string& name = cluster_.nodes[node].name;
      Pod others{
          .ref = {"", name, "others/" + name}, .node = name, .daemon = true, .priority = INT32_MAX};
      for (const auto& [resource, amount] : part) {
        if (amount < SizeOf(node)[resource])
          others.requests.Set(resource, SizeOf(node)[resource] - amount);
      }
      if (!others.requests.empty()) own.pods.push_back(std::move(others));
    }
    for (Allocation& allocation : own.allocations) {
      allocation.spec.team_quota.guaranteed.clear();
      allocation.spec.team_quota.lending_limit.clear();
    }
    return own;
  }

 private:
  const Resources& SizeOf(size_t node) const { return sizes_.at(cluster_.nodes[node].name); }

  // A selector may name the node's labels, and its devices' attributes.
  bool IsSelected(size_t node, const Labels& written) const {
    const NodeSpec& spec = cluster_.nodes[node];
    Labels selector;
    for (const auto& [key, value] : written) {
      if (key.starts_with(kAttributeLabel)) {
        selector[key.substr(kAttributeLabel.size())] = value;
      } else if (!HasAll(spec.labels, {{key, value}})) {
        return false;
      }
    }
    const auto matches = [&](const ResourceSlice::Device& it) {
      return it.traits->Matches(selector);
    };
    return selector.empty() ||
           std::ranges::any_of(cluster_.slices, [&](const ResourceSlice& slice) {
             return slice.node == spec.name && std::ranges::any_of(slice.devices, matches);
           });
  }

  // From the nodes that it has, then whole ones, then parts, and at last from others' if the
  // guarantees exceed the nodes.
  void Take(const Labels& selector, const std::string& resource, Amount wanted,
            std::map<size_t, Resources>& hand) {
    enum Round : uint8_t { kOwn, kWhole, kPart, kOthers };
    for (const Round round : {kOwn, kWhole, kPart, kOthers}) {
      for (size_t node = 0; node < left_.size() && wanted > 0; ++node) {
        const Amount size = SizeOf(node)[resource];
        const Amount has = hand.contains(node) ? hand[node][resource] : 0;
        const Amount free = round == kOthers ? size - has : left_[node][resource];
        const bool serves = round == kOwn     ? hand.contains(node)
                            : round == kWhole ? free == size && size <= wanted
                                              : true;
        if (free <= 0 || !serves || !IsSelected(node, selector)) continue;
        const Amount taken = std::min(free, wanted);
        hand[node].Add(resource, taken);
        left_[node].Consume({{resource, taken}});
        wanted -= taken;
      }
    }
  }

  const Cluster& cluster_;
  std::map<std::string, Resources> sizes_;
  std::vector<Resources> left_;
};

}  // namespace

OwnNodes DealOutNodes(const Cluster& cluster, const SchedulerConfig& config) {
  OwnNodes own;
  Dealer dealer(cluster, config);
  std::map<std::string, size_t> by_team;
  std::map<std::string, std::string> parents;
  for (const Allocation& team : cluster.allocations) {
    parents[team.name] = team.spec.team_quota.parent;
    const std::map<size_t, Resources> hand = dealer.Deal(OwnPartOf(team, cluster));
    if (hand.empty()) continue;
    by_team[team.name] = own.clusters.size();
    own.clusters.push_back(dealer.ClusterOf(hand));
  }
  if (own.clusters.empty())
    throw InputError(
        "sharing=off needs an Allocation that is guaranteed something that the nodes have");
  own.clusters.push_back(dealer.ClusterOf(dealer.Rest()));

  for (const Allocation& team : cluster.allocations) {
    std::string name = team.name;
    // Parents may form a cycle.
    for (size_t steps = 0; steps < cluster.allocations.size() && !by_team.contains(name); ++steps)
      name = parents[name];
    if (!by_team.contains(name)) continue;
    for (const std::string& ns : team.namespaces()) own.by_namespace.emplace(ns, by_team[name]);
  }
  return own;
}

}  // namespace orslot
