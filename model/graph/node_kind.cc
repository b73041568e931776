#include "model/graph/node_kind.h"

#include <algorithm>

namespace orslot {
namespace {

// Cards are numbered in the order of the sockets that list them. Where none does, they are spread
// evenly, as on most boards.
void AddCards(int count, const std::string& gpu, Room& room) {
  const int sockets = static_cast<int>(room.sockets.size());
  for (int socket = 0; socket < sockets; ++socket) {
    for (Amount listed = room.sockets[socket].free[gpu];
         listed >= kUnit && std::ssize(room.cards) < count; listed -= kUnit) {
      room.cards.push_back({kUnit, socket});
    }
  }
  const int unlisted = count - static_cast<int>(room.cards.size());
  for (int i = 0; i < unlisted; ++i) room.cards.push_back({kUnit, i * sockets / unlisted});

  room.free.Set(gpu, count * kUnit);
  for (Room::Socket& socket : room.sockets) socket.free.Set(gpu, 0);
  for (const Room::Card& card : room.cards) room.sockets[card.socket].free.Add(gpu, kUnit);
}

bool IsAlone(const DeviceStock& stock, std::span<const DeviceStock> stocks) {
  return std::ranges::count(stocks, stock.type->resource,
                            [](const DeviceStock& it) { return it.type->resource; }) == 1;
}

Room RoomOf(const NodeSpec& node, std::span<const Resources> sockets,
            std::span<const DeviceStock> stocks, const std::string& gpu, bool recovered) {
  Room room{node.allocatable};
  for (const auto& [name, amount] : node.custom) room.free.Set(name, amount);
  for (const Resources& socket : sockets) room.sockets.push_back({socket});
  if (room.sockets.empty()) room.sockets.emplace_back();
  for (const Resources& listing : sockets) {
    for (const auto& [name, amount] : listing) {
      for (Room::Socket& socket : room.sockets) socket.free.Add(name, 0);
    }
  }
  if (node.shared_gpus > 0) AddCards(node.shared_gpus, gpu, room);

  Resources awaited = recovered ? node.unready : Resources();  // From a device plugin.
  for (const DeviceStock& stock : stocks) {
    const DeviceType& type = *stock.type;
    const Amount amount = stock.ready + (recovered ? stock.unready : 0);
    room.free.Add(type.counter, amount);
    if (type.device_class.empty()) continue;
    awaited.Erase(type.resource);
    room.free.Add(type.resource, amount);
    // The matcher takes a node's cards to be alike.
    if (type.resource == gpu && type.traits.shareable && IsAlone(stock, stocks)) {
      AddCards(static_cast<int>(amount / kUnit), gpu, room);
    }
  }
  room.free += awaited;
  return room;
}

}  // namespace

const Labels& NodeKind::LabelsOf(std::string_view resource, const Resources& held) const {
  const Labels* first = &labels;
  for (auto each = devices.rbegin(); each != devices.rend(); ++each) {
    if (each->resource != resource) continue;
    if (held[each->counter] > 0) return each->labels;
    first = &each->labels;
  }
  return *first;
}

Amount NodeKind::Selected(std::string_view resource, const Labels& selector) const {
  if (HasAll(labels, selector)) return recovered.free[resource];
  Amount amount = 0;
  for (const Devices& each : devices) {
    if (each.resource == resource && HasAll(each.labels, selector)) {
      amount += recovered.free[each.counter];
    }
  }
  return amount;
}

std::vector<DeviceStock> StocksOf(const NodeSpec& node, std::span<const DeviceStock> by_claims,
                                  const std::string& gpu_resource) {
  std::vector<DeviceStock> stocks = LabelledStocks(node, gpu_resource);
  for (const DeviceStock& stock : by_claims) {
    const std::string& resource = stock.type->resource;
    if (node.allocatable[resource] > 0 || node.custom.Has(resource) ||
        (resource == gpu_resource && node.shared_gpus > 0)) {
      continue;
    }
    // Labels may promise a device plugin that will never come.
    std::erase_if(stocks, [&](const DeviceStock& it) {
      return it.type->resource == resource && it.type->device_class.empty();
    });
    stocks.push_back(stock);
  }
  return stocks;
}

NodeKind KindOf(const NodeSpec& node, std::span<const Resources> sockets,
                std::span<const DeviceStock> stocks, const GraphOptions& options) {
  const std::string& gpu = options.gpu_resource;
  NodeKind kind{.empty = RoomOf(node, sockets, stocks, gpu, /*recovered=*/false),
                .keywords = node.keywords,
                .recovered = RoomOf(node, sockets, stocks, gpu, /*recovered=*/true)};
  for (const std::string& key : options.kind_labels) {
    if (const auto label = node.labels.find(key); label != node.labels.end()) {
      kind.labels.insert(*label);
    }
  }
  for (const auto& [name, amount] : node.custom) kind.supply.Withhold(name);
  if (node.shared_gpus > 0) kind.supply.Withhold(gpu);
  kind.parts = CardPartsOf(node.labels, kind.recovered.free, stocks, gpu);
  // Labels may be left over from a device plugin, and orslot's own cards are whole.
  if (node.shared_gpus > 0) kind.parts.erase(gpu);

  for (const DeviceStock& stock : stocks) {
    const auto& [resource, device_class, traits, counter] = *stock.type;
    if (device_class.empty()) continue;
    if (resource == gpu && !resource.starts_with("amd.com/")) kind.parts.erase(gpu);
    kind.supply.Withhold(resource);
    Supply::ByClaim& how = kind.supply.claims[resource];
    how = {device_class, traits.shareable || IsMigSlice(resource) || !IsAlone(stock, stocks),
           stock.requestable, how.binds_slowly || traits.binds_slowly};
    Labels labels = AttributeLabels(traits);
    labels.insert(kind.labels.begin(), kind.labels.end());
    kind.devices.push_back({resource, counter, std::move(labels)});
  }
  return kind;
}

}  // namespace orslot
