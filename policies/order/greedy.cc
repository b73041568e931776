// `greedy`: by priority, then what has been bumped, then successors in running groups, then those
// that pay before those that do not, then by the teams' fair shares. Within a team, services go
// first, then the user who has lately used least, then the oldest. A workload that does not fit
// holds up nobody.
//
// Of namespaces that pay, the one with the fullest balance goes first, then work that is crowded
// out of its guarantee, and then the namespace that has lately used least against its rate, or with
// none, against the price of its guarantee. The others go by their recent use against their part of
// the unallocated share.

#include <algorithm>
#include <map>
#include <set>

#include "policies/order/registry.h"

namespace orslot {
namespace {

// Keeps a namespace with no rate, or no part, in order of use behind those that have one.
constexpr double kLeastShare = 1e-9;

// One team's contenders, which are of one Level.
class Lines {
 public:
  bool empty() const { return lines_.empty(); }

  void Push(Contender contender) {
    const auto [line, is_new] = lines_.try_emplace(contender.key.line);
    line->second.emplace(contender.key, std::move(contender));
    if (is_new) unranked_.push_back(line->first);
  }
  // These two require that it is not empty. A user's rank changes only when that user is served.
  const Contender& Front(const Users& users, Time now) {
    for (const Line line : std::exchange(unranked_, {})) {
      ranked_.emplace(line.batch, users.RecentUse(line.user, now), lines_.at(line).begin()->first);
    }
    return lines_.at(get<QueueKey>(*ranked_.begin()).line).begin()->second;
  }
  Contender Pop(const Users& users, Time now) {
    const auto line = lines_.find(Front(users, now).key.line);
    ranked_.erase(ranked_.begin());
    Contender first = std::move(line->second.extract(line->second.begin()).mapped());
    line->second.empty() ? void(lines_.erase(line)) : unranked_.push_back(line->first);
    return first;
  }

 private:
  std::map<Line, std::multimap<QueueKey, Contender>> lines_;
  std::multiset<std::tuple<bool, double, QueueKey>> ranked_;
  std::vector<Line> unranked_;
};

class Greedy : public QueueOrder {
 public:
  explicit Greedy(const ClusterState& cluster) : cluster_(cluster) {}

  void Push(Contender contender) override {
    const QueueKey key = contender.key;
    Level& level = levels_[{key.priority, key.bumped, key.rejoins, contender.funded}];
    Lane& lane = level.lanes[{&contender.tenant->team(), contender.crowded_out}];
    if (!lane.tenant) lane.tenant = contender.tenant;
    if (lane.waiting.empty() && !std::exchange(lane.listed, true)) level.unranked.push_back(&lane);
    lane.waiting.Push(std::move(contender));
  }

  std::optional<Contender> Pop() override {
    for (; !levels_.empty(); levels_.erase(levels_.begin())) {
      const bool funded = get<3>(levels_.begin()->first);
      Level& level = levels_.begin()->second;
      if (!std::exchange(level.open, true) && !funded) ShareOut(level);
      // A lane's rank changes only when it is served, so only then is it sorted in again.
      for (Lane* lane : level.unranked) {
        lane->listed = !lane->waiting.empty();
        if (!lane->listed) continue;
        const Contender& next = lane->waiting.Front(lane->tenant->team().users, cluster_.now());
        level.ranked.emplace(std::pair(RankOf(*lane, next), next.key), lane);
      }
      level.unranked.clear();
      if (level.ranked.empty()) continue;
      Lane& lane =
          *level.unranked.emplace_back(level.ranked.extract(level.ranked.begin()).mapped());
      return lane.waiting.Pop(lane.tenant->team().users, cluster_.now());
    }
    return std::nullopt;
  }

  bool MayOvertake(const QueueKey& /*workload*/, const QueueKey& /*foremost*/) const override {
    return true;
  }

 private:
  // Emptiness, whether it is not crowded out, and use. Lower goes first.
  using Rank = std::tuple<double, bool, double>;

  struct Lane {
    std::shared_ptr<const Tenant> tenant;
    Lines waiting;
    double part = 0;      // Of the unallocated share.
    bool listed = false;  // Among the ranked or the unranked.
  };
  // The lanes of one priority that pay, or that do not.
  struct Level {
    std::map<std::pair<const Team*, bool>, Lane> lanes;  // By Contender::crowded_out too.
    std::multimap<std::pair<Rank, QueueKey>, Lane*> ranked;
    std::vector<Lane*> unranked;
    bool open = false;
  };

  void ShareOut(Level& level) const {
    std::vector<std::span<const std::string>> keywords(level.unranked.size());
    for (size_t i = 0; i < keywords.size(); ++i) {
      const Allocation* allocation = level.unranked[i]->tenant->allocation();
      if (allocation != nullptr) keywords[i] = allocation->spec.keywords;
    }
    const std::vector<double> parts = UnallocatedParts(cluster_.throughput(), keywords);
    for (size_t i = 0; i < parts.size(); ++i) level.unranked[i]->part = parts[i];
  }

  Rank RankOf(const Lane& lane, const Contender& next) const {
    const Account& account = cluster_.AccountOf(*lane.tenant);
    // An Allocation can go between two slices of a pass.
    if (!next.funded || account.allocation() == nullptr) {
      return {0, true, account.recent_use() / std::max(lane.part, kLeastShare)};
    }
    const double share = RateToDouble(ShareOf(account.allocation()->spec));
    return {-account.fullness(), !next.crowded_out,
            account.recent_use() / std::max(share, kLeastShare)};
  }

  Rate ShareOf(const AllocationSpec& spec) const {
    if (spec.rate > 0) return spec.rate;
    Rate worth = 0;
    for (const auto& [selector, resources, period] : spec.team_quota.guaranteed) {
      if (period.Has(cluster_.now())) worth += cluster_.config().prices.RateOf(resources, selector);
    }
    return worth;
  }

  const ClusterState& cluster_;
  // By priority, bump, QueueKey::rejoins and funding.
  std::map<std::tuple<int32_t, Time, bool, bool>, Level, std::greater<>> levels_;
};

}  // namespace

std::unique_ptr<QueueOrder> MakeGreedyOrder(const ClusterState& cluster) {
  return std::make_unique<Greedy>(cluster);
}

}  // namespace orslot
