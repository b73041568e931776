// `greedy`: by priority, then what has been bumped, then successors in running groups, then those
// that pay before those that do not, then by the namespaces' fair shares, then by age. A workload
// that does not fit holds up nobody.
//
// Of namespaces that pay, the one with the fullest balance goes first, and then the one that has
// lately used least against its rate, or with none, against the price of its guarantee. The others
// go by their recent use against their part of the unallocated share.

#include <algorithm>
#include <map>

#include "policies/order/registry.h"

namespace orslot {
namespace {

// Keeps a namespace with no rate, or no part, in order of use behind those that have one.
constexpr double kLeastShare = 1e-9;

class Greedy : public QueueOrder {
 public:
  explicit Greedy(const ClusterState& cluster) : cluster_(cluster) {}

  void Push(Contender contender) override {
    const QueueKey key = contender.key;
    Tier& tier = tiers_[{key.priority, key.bumped, key.rejoins, contender.funded}];
    Lane& lane = tier.lanes[&contender.tenant->team()];
    if (!lane.tenant) lane.tenant = contender.tenant;
    if (lane.waiting.empty() && !std::exchange(lane.listed, true)) tier.unranked.push_back(&lane);
    lane.waiting.emplace(key, std::move(contender));
  }

  std::optional<Contender> Pop() override {
    for (; !tiers_.empty(); tiers_.erase(tiers_.begin())) {
      const bool funded = get<3>(tiers_.begin()->first);
      Tier& tier = tiers_.begin()->second;
      if (!std::exchange(tier.open, true) && !funded) ShareOut(tier);
      // A lane's rank changes only when it is served, so only then is it sorted in again.
      for (Lane* lane : tier.unranked) {
        lane->listed = !lane->waiting.empty();
        if (!lane->listed) continue;
        tier.ranked.emplace(std::pair(RankOf(*lane, funded), lane->waiting.begin()->first), lane);
      }
      tier.unranked.clear();
      if (tier.ranked.empty()) continue;
      Lane& lane = *tier.unranked.emplace_back(tier.ranked.extract(tier.ranked.begin()).mapped());
      return std::move(lane.waiting.extract(lane.waiting.begin()).mapped());
    }
    return std::nullopt;
  }

  bool MayOvertake(const QueueKey& /*workload*/, const QueueKey& /*foremost*/) const override {
    return true;
  }

 private:
  using Rank = std::pair<double, double>;  // Emptiness, then use. Lower goes first.

  // One team's contenders.
  struct Lane {
    std::shared_ptr<const Tenant> tenant;
    std::multimap<QueueKey, Contender> waiting;
    double part = 0;      // Of the unallocated share.
    bool listed = false;  // Among the ranked or the unranked.
  };
  // The lanes of one priority that pay, or that do not.
  struct Tier {
    std::map<const Team*, Lane> lanes;
    std::multimap<std::pair<Rank, QueueKey>, Lane*> ranked;
    std::vector<Lane*> unranked;
    bool open = false;
  };

  void ShareOut(Tier& tier) const {
    std::vector<std::span<const std::string>> keywords(tier.unranked.size());
    for (size_t i = 0; i < keywords.size(); ++i) {
      const Allocation* allocation = tier.unranked[i]->tenant->allocation();
      if (allocation != nullptr) keywords[i] = allocation->spec.keywords;
    }
    const std::vector<double> parts = UnallocatedParts(cluster_.throughput(), keywords);
    for (size_t i = 0; i < parts.size(); ++i) tier.unranked[i]->part = parts[i];
  }

  Rank RankOf(const Lane& lane, bool funded) const {
    const Account& account = cluster_.AccountOf(*lane.tenant);
    // An Allocation can go between two slices of a pass.
    if (!funded || account.allocation() == nullptr) {
      return {0, account.recent_use() / std::max(lane.part, kLeastShare)};
    }
    const double share = RateToDouble(ShareOf(account.allocation()->spec));
    return {-account.fullness(), account.recent_use() / std::max(share, kLeastShare)};
  }

  Rate ShareOf(const AllocationSpec& spec) const {
    if (spec.rate > 0) return spec.rate;
    Rate worth = 0;
    for (const auto& [selector, resources] : spec.team_quota.guaranteed) {
      worth += cluster_.config().prices.RateOf(resources, selector);
    }
    return worth;
  }

  const ClusterState& cluster_;
  // By priority, bump, QueueKey::rejoins and funding.
  std::map<std::tuple<int32_t, Time, bool, bool>, Tier, std::greater<>> tiers_;
};

}  // namespace

std::unique_ptr<QueueOrder> MakeGreedyOrder(const ClusterState& cluster) {
  return std::make_unique<Greedy>(cluster);
}

}  // namespace orslot
