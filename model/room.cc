#include "model/room.h"

#include <algorithm>

namespace orslot {

bool Demand::exclusive() const { return false; }

void Occupy(const Footprint& footprint, Room& room) {
  room.idle = false;
  room.free.Consume(footprint.whole_node ? Resources(room.free) : footprint.total);
  for (const Footprint::SocketShare& share : footprint.sockets) {
    if (static_cast<size_t>(share.socket) >= room.sockets.size()) continue;
    Room::Socket& socket = room.sockets[share.socket];
    socket.idle = false;
    socket.free.Consume(share.whole ? Resources(socket.free) : share.resources);
  }
  for (const Footprint::CardShare& share : footprint.cards) {
    if (static_cast<size_t>(share.card) >= room.cards.size()) continue;
    Amount& free = room.cards[share.card].free;
    free = std::max<Amount>(0, free - share.amount);
  }
}

}  // namespace orslot
