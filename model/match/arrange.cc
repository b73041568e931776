#include "model/match/arrange.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <tuple>

#include "model/solver/bin_packing.h"

namespace orslot {
namespace {

using Fraction = Demand::Fraction;
using Part = Demand::Part;
using Tenancy = Demand::Tenancy;

constexpr int64_t kStepsPerSearch = 500'000;
constexpr int64_t kStepsToSum = 100;     // For each batch.
constexpr int64_t kStepsToSetUp = 1500;  // For each run of pods, and each packing of the cards.
constexpr size_t kMaxSpreadPods = 128;
constexpr Amount kPlenty = Amount{1} << 40;  // Of a dimension that only marks what a bin admits.
constexpr int kAnySocket = -1;

std::vector<Fraction> Cut(Amount gpus, std::vector<Fraction> shares) {
  for (const Fraction& share : shares) gpus -= share.size * share.count;
  if (gpus >= kUnit) {
    shares.push_back({kUnit, static_cast<int>(std::min<Amount>(gpus / kUnit, INT32_MAX))});
  }
  if (gpus % kUnit > 0) shares.push_back({gpus % kUnit});
  return shares;
}

bool HasFraction(const Demand& demand) {
  return !demand.fractions.empty() || demand.total[demand.gpu_resource] % kUnit != 0 ||
         std::ranges::any_of(demand.parts, [](const Part& p) { return !p.fractions.empty(); });
}

// Whether a pod's parts must be kept from each other.
bool IsSpread(const Demand& demand) {
  const std::vector<Part>& parts = demand.parts;
  return (parts.size() > 1 || (parts.size() == 1 && parts[0].count > 1)) &&
         std::ranges::any_of(parts, [](const Part& p) { return p.tenancy == Tenancy::kApart; });
}

// The checks that need no search.
bool SumFits(std::span<const Batch> batches, const Room& room) {
  Resources left = room.free;
  int64_t pods = 0;
  int64_t loners = 0;
  bool whole_node = false;
  for (const auto& [demand, count] : batches) {
    if (count == 0) continue;
    for (const auto& [name, amount] : demand->total) {
      if (amount > left[name] / count) return false;
      left.Add(name, -amount * count);
    }
    if (room.cards.empty() && HasFraction(*demand)) return false;
    pods += count;
    loners += demand->one_per_node ? count : 0;
    whole_node |= TakesWholeNode(*demand, room);
  }
  return loners <= 1 && (!whole_node || (room.idle && pods == 1));
}

// Takes one item out of a row of BinContents, and returns its bin.
size_t Draw(std::vector<int>& bins) {
  const auto bin = std::ranges::find_if(bins, [](int count) { return count > 0; });
  --*bin;
  return bin - bins.begin();
}

// Packs parts on sockets and, for each such packing, shares on cards. Rules such as "alone on its
// socket" are further dimensions of the bins.
class Arrangement {
 public:
  Arrangement(std::span<const Batch> batches, const Room& room, Effort& effort)
      : batches_(batches),
        room_(room),
        effort_(kStepsPerSearch),
        charged_(effort),
        gpu_(batches[0].demand->gpu_resource) {}

  // Requires SumFits.
  bool Search() {
    const bool found =
        ListRuns() && PackBins(SocketBins(), PartItems(), effort_, [&](const BinContents& parts) {
          parts_ = parts;
          return PackCards() && WholeSocketsAreCovered();
        });
    charged_.Charge(effort_.used());
    if (!found && !effort_.exact()) charged_.GiveUp();
    return found;
  }

  // Requires that Search succeeded.
  std::vector<Footprint> Footprints() const {
    BinContents parts = parts_;
    BinContents shares = shares_;
    std::vector<Footprint> footprints;
    size_t first_item = 0;
    for (const Batch& run : runs_) {
      for (int pod = 0; pod < run.count; ++pod) {
        footprints.push_back(DrawFootprint(*run.demand, first_item, parts, shares));
      }
      first_item += run.demand->parts.size();
    }
    if (exclusive_ && !unplaced_) LeaveOutOverhead(footprints);
    return footprints;
  }

 private:
  // A run is pods whose parts are interchangeable. Each part of each run is one item.
  bool ListRuns() {
    for (const Batch& batch : batches_) {
      if (batch.count == 0) continue;
      if (!IsSpread(*batch.demand)) {
        runs_.push_back(batch);
      } else if ((spread_pods_ += batch.count) <= kMaxSpreadPods) {
        runs_.insert(runs_.end(), batch.count, {batch.demand, 1});
      } else {
        effort_.GiveUp();
        return false;
      }
      exclusive_ |= batch.demand->exclusive();
      unplaced_ |= room_.unplaced || batch.demand->parts.empty();
      uses_cards_ |= !room_.cards.empty() && batch.demand->total[gpu_] > 0;
      for (const Part& part : batch.demand->parts) {
        for (const Resources::Entry& entry : part.resources) {
          if (room_.Divides(entry.name) &&
              std::ranges::find(divided_, entry.name) == divided_.end()) {
            divided_.emplace_back(entry.name);
          }
        }
      }
    }
    effort_.Charge(kStepsToSetUp * std::ssize(runs_));
    return true;
  }

  bool CardsHaveSockets() const { return !room_.cards.empty() && room_.Divides(gpu_); }

  bool CanBeHeldWhole(int socket) const {
    const auto taken = [&](const Room::Card& c) { return c.socket == socket && c.free < kUnit; };
    return room_.sockets[socket].idle &&
           !(CardsHaveSockets() && std::ranges::any_of(room_.cards, taken));
  }

  // Dimensions: the divided resources, tenancy, identity, and a place for each spread pod.
  std::vector<Extent> SocketBins() {
    sockets_.resize(room_.sockets.size());
    std::iota(sockets_.begin(), sockets_.end(), 0);
    // The tightest first, and of those the ones that would strand no GPU.
    std::ranges::sort(sockets_, {}, [&](int s) {
      const Resources& free = room_.sockets[s].free;
      return std::tuple<Amount, const Resources&, int>(free[gpu_], free, s);
    });
    std::vector<Extent> bins;
    for (const int s : sockets_) {
      Extent& bin = bins.emplace_back();
      for (const std::string_view name : divided_) bin.push_back(room_.sockets[s].free[name]);
      bin.push_back(exclusive_ && CanBeHeldWhole(s) ? kPlenty : kPlenty - 1);
      bin.push_back(uses_cards_ || exclusive_ ? Identity(s) : 0);
      bin.insert(bin.end(), spread_pods_, 1);
    }
    return bins;
  }

  // Equal for sockets that are alike in what their bins do not show.
  Amount Identity(int socket) const {
    if (CardsHaveSockets()) return socket;
    return std::ranges::find(room_.sockets, room_.sockets[socket]) - room_.sockets.begin();
  }

  std::vector<BinItem> PartItems() const {
    std::vector<BinItem> items;
    const size_t dimensions = divided_.size() + 2 + spread_pods_;
    size_t assignment = divided_.size() + 2;
    for (const auto& [demand, pods] : runs_) {
      const bool spread = IsSpread(*demand);
      for (const Part& part : demand->parts) {
        Extent size(dimensions);
        for (size_t d = 0; d < divided_.size(); ++d) size[d] = part.resources[divided_[d]];
        size[divided_.size()] = part.tenancy == Tenancy::kWhole ? kPlenty : 1;
        if (spread) size[assignment] = 1;
        items.push_back({std::move(size), part.count * pods});
      }
      assignment += spread ? 1 : 0;
    }
    return items;
  }

  // Dimensions: the card itself, "on no socket that is held whole", and "on this socket" for each.
  bool PackCards() {
    if (!uses_cards_) return true;
    if (!effort_.Spend(kStepsToSetUp)) return false;
    const bool placed = CardsHaveSockets();
    const size_t dimensions = 2 + (placed ? sockets_.size() : 0);
    std::vector<BinItem> items;
    share_items_.clear();
    const auto add = [&](const std::vector<Fraction>& shares, int socket, int times) {
      for (const Fraction& share : shares) {
        const auto [item, fresh] = share_items_.try_emplace({share.size, socket}, items.size());
        if (fresh) {
          Extent& size = items.emplace_back(BinItem{Extent(dimensions)}).size;
          size[0] = share.size;
          size[2 + socket] = 1;
        }
        items[item->second].count += share.count * times;
      }
    };
    std::vector<bool> held(sockets_.size());
    auto counts = parts_.begin();
    for (const auto& [demand, pods] : runs_) {
      for (const Part& part : demand->parts) {
        for (size_t bin = 0; bin < sockets_.size(); ++bin) {
          if ((*counts)[bin] == 0) continue;
          add(CardShares(part, gpu_), placed ? sockets_[bin] : kAnySocket, (*counts)[bin]);
          held[sockets_[bin]] = part.tenancy == Tenancy::kWhole;
        }
        ++counts;
      }
      add(CardShares(*demand), kAnySocket, pods);
    }
    return PackBins(CardBins(dimensions, held), items, effort_, [&](const BinContents& shares) {
      shares_ = shares;
      return true;
    });
  }

  std::vector<Extent> CardBins(size_t dimensions, const std::vector<bool>& held_sockets) {
    cards_.resize(room_.cards.size());
    std::iota(cards_.begin(), cards_.end(), 0);
    std::ranges::sort(cards_, {}, [&](int c) { return std::pair(room_.cards[c].free, c); });
    std::vector<Extent> bins;
    for (const int c : cards_) {
      const auto socket = static_cast<size_t>(room_.cards[c].socket);
      const bool placed = 2 + socket < dimensions;
      Extent& bin = bins.emplace_back(dimensions);
      bin[0] = room_.cards[c].free;
      bin[1] = placed && held_sockets[socket] ? 0 : kPlenty;
      if (placed) bin[2 + socket] = kPlenty;
    }
    return bins;
  }

  // Pods without a socket must still have room once some sockets are held whole.
  bool WholeSocketsAreCovered() {
    if (!exclusive_ || !unplaced_ || sockets_.size() == 1) return true;
    if (!effort_.Spend(kStepsToSetUp)) return false;
    Resources held;
    for (const Footprint& footprint : Footprints()) {
      effort_.Charge(kStepsToSetUp);
      held += footprint.total;
    }
    return room_.free.Covers(held);
  }

  Footprint DrawFootprint(const Demand& demand, size_t item, BinContents& parts,
                          BinContents& shares) const {
    std::map<int, Footprint::SocketShare> sockets;
    std::map<int, Amount> cards;
    const auto draw_cards = [&](const std::vector<Fraction>& needed, int socket) {
      if (!uses_cards_) return;
      for (const Fraction& share : needed) {
        std::vector<int>& bins = shares[share_items_.at({share.size, socket})];
        for (int i = 0; i < share.count; ++i) cards[cards_[Draw(bins)]] += share.size;
      }
    };
    for (const Part& part : demand.parts) {
      for (int i = 0; i < part.count; ++i) {
        const int socket = sockets_[Draw(parts[item])];
        Footprint::SocketShare& share = sockets[socket];
        share.socket = socket;
        share.whole = part.tenancy == Tenancy::kWhole;
        for (const auto& [name, amount] : part.resources) {
          if (amount > 0 && room_.Divides(name)) share.resources.Add(name, amount);
        }
        draw_cards(CardShares(part, gpu_), CardsHaveSockets() ? socket : kAnySocket);
      }
      ++item;
    }
    draw_cards(CardShares(demand), kAnySocket);

    Footprint footprint{.total = demand.total, .whole_node = TakesWholeNode(demand, room_)};
    for (auto& [socket, share] : sockets) footprint.sockets.push_back(std::move(share));
    if (demand.exclusive()) HoldWhole(footprint, cards);
    for (const auto& [card, amount] : cards) footprint.cards.push_back({card, amount});
    return footprint;
  }

  // Daemons and the system's reserve leave a node less than its sockets' sum. They must not keep
  // the last socket from being held whole, so it holds that much less.
  void LeaveOutOverhead(std::vector<Footprint>& footprints) const {
    Resources excess;
    for (const Footprint& footprint : footprints) excess += footprint.total;
    excess.Consume(room_.free);
    auto footprint = footprints.begin();
    for (const auto& [demand, pods] : runs_) {
      for (int pod = 0; pod < pods; ++pod, ++footprint) {
        Resources spare = footprint->total;
        spare -= demand->total;
        footprint->total.Consume(excess);
        footprint->total.RaiseTo(demand->total);
        excess.Consume(spare);
      }
    }
  }

  // Raises a footprint to all that its whole sockets or node contain.
  void HoldWhole(Footprint& footprint, std::map<int, Amount>& cards) const {
    const auto hold_cards = [&](auto&& is_held) {
      for (int c = 0; c < std::ssize(room_.cards); ++c) {
        const Room::Card& card = room_.cards[c];
        if (card.free > 0 && is_held(card)) cards[c] = card.free;
      }
    };
    Resources held;
    for (Footprint::SocketShare& share : footprint.sockets) {
      if (share.whole) share.resources = room_.sockets[share.socket].free;
      if (share.whole && CardsHaveSockets()) {
        hold_cards([&](const Room::Card& card) { return card.socket == share.socket; });
      }
      held += share.resources;
    }
    if (footprint.whole_node) {
      hold_cards([](const Room::Card&) { return true; });
      held = room_.free;
    } else if (!cards.empty()) {
      held.Set(gpu_, 0);
      for (const auto& [card, amount] : cards) held.Add(gpu_, amount);
    }
    held.Erase(kPods);
    for (const auto& [name, amount] : held) {
      if (amount > footprint.total[name]) footprint.total.Set(name, amount);
    }
  }

  std::span<const Batch> batches_;
  const Room& room_;
  Effort effort_;
  Effort& charged_;
  std::string_view gpu_;

  std::vector<Batch> runs_;
  std::vector<std::string_view> divided_;
  size_t spread_pods_ = 0;
  bool exclusive_ = false;
  bool unplaced_ = false;
  bool uses_cards_ = false;

  std::vector<int> sockets_;  // By bin.
  std::vector<int> cards_;    // By bin.
  BinContents parts_;
  BinContents shares_;
  std::map<std::pair<Amount, int>, size_t> share_items_;  // By size and socket.
};

}  // namespace

bool FitTogether(std::span<const Batch> batches, const Room& room, Effort& effort) {
  effort.Charge(kStepsToSum * std::ssize(batches));
  if (!SumFits(batches, room)) return false;
  const auto needs_search = [&](const Batch& batch) {
    const Demand& demand = *batch.demand;
    return batch.count > 0 && (!demand.parts.empty() ||
                               (!room.cards.empty() && demand.total[demand.gpu_resource] > 0));
  };
  return std::ranges::none_of(batches, needs_search) || Arrangement(batches, room, effort).Search();
}

std::optional<std::vector<Footprint>> PlaceTogether(std::span<const Batch> batches,
                                                    const Room& room, Effort& effort) {
  if (batches.empty()) return std::vector<Footprint>();
  if (!SumFits(batches, room)) return std::nullopt;
  Arrangement arrangement(batches, room, effort);
  if (!arrangement.Search()) return std::nullopt;
  return arrangement.Footprints();
}

std::vector<Fraction> CardShares(const Part& part, std::string_view gpu_resource) {
  return Cut(part.resources[gpu_resource], part.fractions);
}

std::vector<Fraction> CardShares(const Demand& demand) {
  Amount gpus = demand.total[demand.gpu_resource];
  for (const Part& part : demand.parts) gpus -= part.resources[demand.gpu_resource] * part.count;
  return Cut(gpus, demand.fractions);
}

std::vector<Fraction> AllCardShares(const Demand& demand) {
  std::vector<Fraction> shares = CardShares(demand);
  for (const Part& part : demand.parts) {
    for (const Fraction& share : CardShares(part, demand.gpu_resource)) {
      shares.push_back({share.size, share.count * part.count});
    }
  }
  return shares;
}

bool TakesWholeNode(const Demand& demand, const Room& room) {
  return demand.whole_node || (room.sockets.size() == 1 && demand.exclusive());
}

}  // namespace orslot
