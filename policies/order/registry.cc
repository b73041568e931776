#include "policies/order/registry.h"

#include <array>

#include "model/text/error.h"
#include "policies/names.h"

namespace orslot {
namespace {

struct OrderEntry {
  std::string_view name;
  std::unique_ptr<QueueOrder> (*make)(const ClusterState&);
};

constexpr std::array kOrders = {OrderEntry{"greedy", MakeGreedyOrder},
                                OrderEntry{"strict", MakeStrictOrder}};

}  // namespace

std::unique_ptr<QueueOrder> MakeOrder(const ClusterState& cluster) {
  return EntryNamed(kOrders, cluster.config().order, "order").make(cluster);
}

void CheckOrderName(std::string_view name) { EntryNamed(kOrders, name, "order"); }

}  // namespace orslot
