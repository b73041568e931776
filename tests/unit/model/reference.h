// A matcher that tries everything, and small random cases for it to judge.

#pragma once

#include <algorithm>
#include <functional>
#include <random>
#include <span>
#include <vector>

#include "tests/unit/model/support.h"

namespace orslot {

// Whether `pods` fit together: tries each socket for each part, and each card for each share.
class BruteForce {
 public:
  BruteForce(const std::vector<Demand>& pods, const Room& room) : pods_(pods), room_(room) {
    for (size_t pod = 0; pod < pods.size(); ++pod) {
      for (const Demand::Part& part : pods[pod].parts) {
        parts_.insert(parts_.end(), part.count, {pod, &part});
      }
    }
  }

  bool Fits() {
    Resources total;
    int loners = 0;
    for (const Demand& pod : pods_) {
      total += pod.total;
      loners += pod.one_per_node ? 1 : 0;
      const bool whole_node = pod.whole_node || (pod.exclusive() && room_.sockets.size() == 1);
      if (whole_node && (pods_.size() > 1 || !room_.idle)) return false;
    }
    return loners <= 1 && room_.free.Covers(total) && Assignment(0);
  }

 private:
  using Tenancy = Demand::Tenancy;
  struct Assigned {
    size_t pod;
    const Demand::Part* part;
    int socket = 0;
  };
  struct Share {
    Amount size;
    int socket;  // -1 for any.
  };

  bool Assignment(size_t next) {
    if (next == parts_.size()) return NodeCovers() && CardsCover();
    for (int socket = 0; socket < std::ssize(room_.sockets); ++socket) {
      parts_[next].socket = socket;
      if (SocketAdmits(next) && Assignment(next + 1)) return true;
    }
    return false;
  }

  bool SocketAdmits(size_t last) const {
    const auto& [pod, part, socket] = parts_[last];
    Resources used = part->resources;
    for (const Assigned& other : std::span(parts_).first(last)) {
      if (other.socket != socket) continue;
      if (part->tenancy == Tenancy::kWhole || other.part->tenancy == Tenancy::kWhole) return false;
      if (part->tenancy == Tenancy::kApart && other.pod == pod) return false;
      used += other.part->resources;
    }
    for (const auto& [name, amount] : used) {
      if (room_.Divides(name) && amount > room_.sockets[socket].free[name]) return false;
    }
    if (part->tenancy != Tenancy::kWhole) return true;
    for (const Room::Card& card : room_.cards) {
      if (room_.Divides(kGpu) && card.socket == socket && card.free < kUnit) return false;
    }
    return room_.sockets[socket].idle;
  }

  bool NodeCovers() const {
    const auto unplaced = [](const Demand& pod) { return pod.parts.empty(); };
    if (!room_.unplaced && std::ranges::none_of(pods_, unplaced)) return true;
    std::vector<Resources> held(pods_.size());
    for (const auto& [pod, part, socket] : parts_) {
      if (room_.sockets.size() == 1) break;
      held[pod] += part->tenancy == Tenancy::kWhole ? room_.sockets[socket].free : part->resources;
    }
    Resources total;
    for (size_t pod = 0; pod < pods_.size(); ++pod) {
      held[pod].RaiseTo(pods_[pod].total);
      total += held[pod];
    }
    return room_.free.Covers(total);
  }

  bool CardsCover() {
    std::vector<Share> shares;
    const auto cut = [&](Amount gpus, const std::vector<Demand::Fraction>& fractions, int socket) {
      for (const auto& [size, count] : fractions) {
        shares.insert(shares.end(), count, {size, socket});
        gpus -= size * count;
      }
      for (; gpus > 0; gpus -= kUnit) shares.push_back({std::min(gpus, kUnit), socket});
    };
    std::vector<Amount> loose;
    for (const Demand& pod : pods_) loose.push_back(pod.total[kGpu]);
    for (const auto& [pod, part, socket] : parts_) {
      cut(part->resources[kGpu], part->fractions, room_.Divides(kGpu) ? socket : -1);
      loose[pod] -= part->resources[kGpu];
    }
    for (size_t pod = 0; pod < pods_.size(); ++pod) cut(loose[pod], pods_[pod].fractions, -1);
    if (room_.cards.empty()) {
      return std::ranges::all_of(shares, [](const Share& s) { return s.size == kUnit; });
    }
    std::vector<Room::Card> cards = room_.cards;
    return Deal(shares, cards);
  }

  bool Deal(std::span<const Share> shares, std::vector<Room::Card>& cards) const {
    if (shares.empty()) return true;
    const auto [size, socket] = shares[0];
    for (Room::Card& card : cards) {
      if (card.free < size || (socket < 0 ? IsHeldWhole(card) : card.socket != socket)) continue;
      card.free -= size;
      if (Deal(shares.subspan(1), cards)) return true;
      card.free += size;
    }
    return false;
  }

  bool IsHeldWhole(const Room::Card& card) const {
    return room_.Divides(kGpu) && std::ranges::any_of(parts_, [&](const Assigned& seated) {
             return seated.socket == card.socket && seated.part->tenancy == Tenancy::kWhole;
           });
  }

  const std::vector<Demand>& pods_;
  const Room& room_;
  std::vector<Assigned> parts_;
};

// Calls `visit` for the counts of `kinds` things that `visit` itself passes, and one step beyond.
inline void ForEachCounts(size_t kinds, const std::function<bool(const Counts&)>& visit) {
  Counts counts(kinds);
  const std::function<void(size_t)> grow = [&](size_t first) {
    for (size_t kind = first; kind < kinds; ++kind) {
      ++counts[kind];
      if (visit(counts)) grow(kind);
      --counts[kind];
    }
  };
  grow(0);
}

inline std::vector<Demand> Copies(const std::vector<Demand>& kinds, const Counts& counts) {
  std::vector<Demand> pods;
  for (size_t i = 0; i < kinds.size(); ++i) pods.insert(pods.end(), counts[i], kinds[i]);
  return pods;
}

// Fails the test if the footprints give anything twice, or less than was asked.
inline void ExpectHonoured(const std::vector<Demand>& pods,
                           const std::vector<Footprint>& footprints, Room room) {
  ASSERT_EQ(pods.size(), footprints.size());
  for (size_t i = 0; i < pods.size(); ++i) {
    const Footprint& held = footprints[i];
    EXPECT_TRUE(held.total.Covers(pods[i].total));
    EXPECT_TRUE(room.free.Covers(held.total));
    Resources on_sockets;
    for (const Footprint::SocketShare& share : held.sockets) {
      EXPECT_TRUE(room.sockets[share.socket].free.Covers(share.resources));
      EXPECT_TRUE(!share.whole || room.sockets[share.socket].idle);
      on_sockets += share.resources;
    }
    for (const Demand::Part& part : pods[i].parts) {
      for (const auto& [name, amount] : part.resources) {
        if (room.Divides(name)) on_sockets.Add(name, -amount * part.count);
      }
    }
    for (const auto& [name, spare] : on_sockets) EXPECT_GE(spare, 0) << name;
    Amount on_cards = 0;
    for (const Footprint::CardShare& share : held.cards) {
      EXPECT_LE(share.amount, room.cards[share.card].free);
      on_cards += share.amount;
    }
    EXPECT_EQ(on_cards, room.cards.empty() ? 0 : held.total[kGpu]);
    Occupy(held, room);
  }
}

class RandomCases {
 public:
  explicit RandomCases(unsigned seed) : random_(seed) {}

  int Between(int low, int high) { return low + static_cast<int>(random_() % (high - low + 1)); }
  bool OneIn(int n) { return Between(1, n) == 1; }

  // Partly used, and perhaps with shared cards.
  Room AnyRoom() {
    Room room{.idle = !OneIn(3)};
    const bool shared = OneIn(3);
    const bool gpus_on_sockets = !OneIn(4);
    for (int s = 0, sockets = Between(1, 3); s < sockets; ++s) {
      Resources free{{"cpu", Between(0, 9) * kUnit}, {kGpu, 0}};
      for (int gpus = Between(0, 2); gpus > 0; --gpus) {
        const Amount card = shared && OneIn(3) ? Between(0, 9) * 100 : kUnit;
        if (shared) room.cards.push_back({card, s});
        free.Add(kGpu, card);
      }
      room.free += free;
      if (!gpus_on_sockets) free.Erase(kGpu);
      room.sockets.push_back({free, !OneIn(4)});
    }
    if (OneIn(4)) room.free.Consume({{"cpu", Between(1, 4) * kUnit}});
    room.unplaced = OneIn(2);
    room.free.Set("memory", Between(4, 20) * kGi);
    return room;
  }

  Demand AnySlot() {
    Resources resources{{"cpu", Between(2, 6) * kUnit}};
    if (OneIn(2)) resources.Set("memory", Between(1, 6) * kGi);
    if (OneIn(2)) resources.Set(kGpu, OneIn(2) ? Between(1, 2) * kUnit : Between(2, 8) * 100);
    return Demand::Anywhere(resources, kGpu);
  }

  // With the layouts that only jobspecs have.
  Demand AnyLayout() {
    using Tenancy = Demand::Tenancy;
    Demand demand = AnySlot();
    if (OneIn(2)) {
      demand.whole_node = OneIn(20);
      return demand;
    }
    if (OneIn(2)) return demand.InOneSocket(Tenancy::kShared);
    const auto tenancy = [&] { return OneIn(2) ? Tenancy::kWhole : Tenancy::kApart; };
    demand = demand.InOneSocket(tenancy());
    if (OneIn(4)) demand.Add(AnySlot().InOneSocket(tenancy()), 1);
    return demand;
  }

 private:
  static constexpr Amount kGi = Amount{1} << 30;
  std::mt19937 random_;
};

}  // namespace orslot
