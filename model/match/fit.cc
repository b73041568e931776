#include "model/match/fit.h"

#include <algorithm>
#include <array>

#include "model/match/arrange.h"

namespace orslot {
namespace {

using Scope = Shortfall::Scope;
using Tenancy = Demand::Tenancy;

constexpr int64_t kStepsToCompare = 30;

bool SocketCovers(const Room::Socket& socket, const Resources& need, const Room& room) {
  return std::ranges::all_of(need, [&](const Resources::Entry& entry) {
    return socket.free[entry.name] >= entry.amount || !room.Divides(entry.name);
  });
}

// For whole cards and at most one fraction, anywhere on the node.
bool CardsCover(Amount gpus, const std::vector<Room::Card>& cards) {
  const Amount fraction = gpus % kUnit;
  Amount whole_cards = 0;
  bool fraction_fits = fraction == 0;
  for (const Room::Card& card : cards) {
    if (card.free == kUnit) {
      ++whole_cards;
    } else if (card.free >= fraction) {
      fraction_fits = true;
    }
  }
  return whole_cards >= gpus / kUnit + (fraction_fits ? 0 : 1);
}

double Covered(const Shortfall& shortfall) {
  return static_cast<double>(shortfall.available) / static_cast<double>(shortfall.needed);
}

// The resource of which the smallest part is there.
std::optional<Shortfall> Scarcest(Scope scope, const Resources& need, const Resources& free) {
  std::optional<Shortfall> worst;
  for (const auto& [name, amount] : need) {
    if (free[name] >= amount) continue;
    Shortfall shortfall{scope, name, amount, free[name]};
    if (!worst || Covered(shortfall) < Covered(*worst)) worst = std::move(shortfall);
  }
  return worst;
}

// Assigns the parts one by one, and tells what the first without a socket lacks on the best one.
std::optional<Shortfall> SocketShortfall(const Demand& demand, const Room& room) {
  std::vector<Room::Socket> sockets = room.sockets;
  for (const Demand::Part& part : demand.parts) {
    Resources need;
    for (const auto& [name, amount] : part.resources) {
      if (room.Divides(name)) need.Set(name, amount);
    }
    const bool whole = part.tenancy == Tenancy::kWhole;
    for (int i = 0; i < part.count; ++i) {
      const auto assignment = std::ranges::find_if(sockets, [&](const Room::Socket& socket) {
        return (socket.idle || !whole) && socket.free.Covers(need);
      });
      if (assignment == sockets.end()) {
        std::optional<Shortfall> least;
        for (const Room::Socket& socket : sockets) {
          const std::optional<Shortfall> here = Scarcest(Scope::kSocket, need, socket.free);
          if (!here) return Shortfall{Scope::kWholeSocket};
          if (!least || Covered(*here) > Covered(*least)) least = here;
        }
        return least.value_or(Shortfall{Scope::kWholeSocket});
      }
      assignment->free.Consume(need);
      if (part.tenancy != Tenancy::kShared) sockets.erase(assignment);
    }
  }
  return std::nullopt;
}

// The same for shares of cards, the largest first.
std::optional<Shortfall> CardShortfall(const Demand& demand, const Room& room) {
  std::vector<Demand::Fraction> shares = AllCardShares(demand);
  std::ranges::sort(shares, std::greater());
  std::vector<Room::Card> cards = room.cards;
  for (auto [size, left] : shares) {
    if (size == kUnit && cards.empty()) continue;
    Amount most = 0;
    for (Room::Card& card : cards) {
      const int taken = static_cast<int>(std::min<Amount>(left, card.free / size));
      left -= taken;
      card.free -= taken * size;
      most = std::max(most, card.free);
    }
    if (left > 0) return Shortfall{Scope::kCard, demand.gpu_resource, size, most};
  }
  return std::nullopt;
}

}  // namespace

bool Fits(const Demand& demand, const Room& room) {
  Effort effort;
  return Fits(demand, room, effort);
}

bool Fits(const Demand& demand, const Room& room, Effort& effort) {
  effort.Charge(kStepsToCompare);
  if (!room.free.Covers(demand.total)) return false;
  for (const Demand::Part& part : demand.parts) {
    const auto serves = [&](const auto& socket) {
      return SocketCovers(socket, part.resources, room);
    };
    if (std::ranges::none_of(room.sockets, serves)) return false;
  }

  // What is left to check is simple for one slot.
  const Amount gpus = demand.total[demand.gpu_resource];
  const auto at_most_one = [](const auto& counted) {
    return counted.empty() || (counted.size() == 1 && counted[0].count == 1);
  };
  if (!demand.exclusive() && at_most_one(demand.parts)) {
    if (gpus == 0) return true;
    if (room.cards.empty()) {
      return gpus % kUnit == 0 && demand.fractions.empty() &&
             (demand.parts.empty() || demand.parts[0].fractions.empty());
    }
    if (demand.parts.empty() && at_most_one(demand.fractions) &&
        (demand.fractions.empty() || demand.fractions[0].size == gpus % kUnit)) {
      return CardsCover(gpus, room.cards);
    }
  }
  return FitTogether(std::array{Batch{&demand, 1}}, room, effort);
}

std::optional<Footprint> Place(const Demand& demand, const Room& room) {
  if (demand.parts.empty() && room.cards.empty() && !demand.whole_node) {
    if (!Fits(demand, room)) return std::nullopt;
    return Footprint{.total = demand.total};
  }
  Effort effort;
  auto footprints = PlaceTogether(std::array{Batch{&demand, 1}}, room, effort);
  if (!footprints) return std::nullopt;
  return std::move(footprints->front());
}

std::optional<Shortfall> FindShortfall(const Demand& demand, const Room& room) {
  if (Fits(demand, room)) return std::nullopt;
  if (auto found = Scarcest(Scope::kNode, demand.total, room.free)) return found;
  if (demand.whole_node && !room.idle) return Shortfall{Scope::kWholeNode};
  if (auto found = SocketShortfall(demand, room)) return found;
  if (auto found = CardShortfall(demand, room)) return found;
  if (demand.exclusive()) return Shortfall{Scope::kWholeSocket};
  // There are sockets and there are cards, but the cards are on other sockets.
  return Shortfall{Scope::kSocket, demand.gpu_resource, demand.total[demand.gpu_resource], 0};
}

}  // namespace orslot
