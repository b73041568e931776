#include "policies/state/transaction.h"

#include <algorithm>

namespace orslot {

void Transaction::Evict(const Booking& booking) {
  Complete(booking);
  const Tenant& tenant = *booking.tenant;
  if (tenant.allocation() == nullptr) return;
  tabs_.credits[&tenant.team()] -= cluster_.AccountOf(tenant).ReservedBy(booking.meter);
}

void Transaction::Vacate(const Booking& booking) {
  Overlay& overlay = overlays_[booking.node];
  overlay.evicted.push_back(&booking);
  overlay.room.reset();
  evictions_.push_back(booking.node);
}

void Transaction::Complete(const Booking& booking) {
  Vacate(booking);
  // A ticket's pod stays, and so does its part of the quota.
  if (booking.ticket || booking.tenant->constraints().quotas.empty()) return;
  tabs_.quotas[booking.tenant.get()].removed.requests += booking.requests();
}

void Transaction::Assume(Assignment assignment, const ContainerResources& counted) {
  const PreparedRequest& prepared = *assignment.prepared;
  const Tenant& tenant = prepared.tenant();
  if (tenant.allocation() != nullptr) {
    tabs_.credits[&tenant.team()] +=
        CostOf(cluster_.RateOf(assignment.footprint.total, assignment.node),
               cluster_.EstimateFor(assignment.candidate->mix.duration));
  }
  if (!tenant.constraints().quotas.empty() && !prepared.requirements().advisory) {
    Tab& tab = tabs_.quotas[&tenant];
    tab.added += prepared.HeldIn(assignment.applied);
    tab.removed += counted;
  }
  Overlay& overlay = overlays_[assignment.node];
  overlay.assumed.push_back(assumptions_.size());
  if (overlay.room) Occupy(assignment.footprint, *overlay.room);
  assumptions_.push_back(std::move(assignment));
}

template <typename Item>
void Transaction::Undo(NodeId node, std::vector<Item> Overlay::*list) {
  Overlay& overlay = overlays_.at(node);
  (overlay.*list).pop_back();
  overlay.room.reset();
  if (overlay.evicted.empty() && overlay.assumed.empty()) overlays_.erase(node);
}

void Transaction::RollBack(const Checkpoint& checkpoint) {
  for (; evictions_.size() > checkpoint.evictions; evictions_.pop_back()) {
    Undo(evictions_.back(), &Overlay::evicted);
  }
  for (; assumptions_.size() > checkpoint.assumptions; assumptions_.pop_back()) {
    Undo(assumptions_.back().node, &Overlay::assumed);
  }
  tabs_ = checkpoint.tabs;
}

std::vector<TicketPtr> Transaction::Commit() {
  std::vector<TicketPtr> tickets;
  tickets.reserve(assumptions_.size());
  for (Assignment& assignment : assumptions_) {
    tickets.push_back(std::make_unique<Ticket>(cluster_, std::move(assignment)));
  }
  RollBack({});
  return tickets;
}

std::optional<Breach> Transaction::OverQuota(const PreparedRequest& prepared,
                                             ContainerResources usage,
                                             ContainerResources counted) const {
  if (emptied_) return std::nullopt;
  if (const auto tab = tabs_.quotas.find(&prepared.tenant()); tab != tabs_.quotas.end()) {
    usage += tab->second.added;
    counted += tab->second.removed;
  }
  return prepared.tenant().constraints().OverQuota(prepared.requirements(), usage, counted);
}

std::optional<Time> Transaction::LacksCreditsUntil(const Tenant& tenant, Credits cost,
                                                   bool yielding) const {
  if (!tenant.has_credits()) return std::nullopt;
  const std::optional<Credits> overdraft =
      yielding || (emptied_ && tenant.yields()) ? tenant.team().spec().max_debt : 0;
  if (const auto tab = tabs_.credits.find(&tenant.team()); tab != tabs_.credits.end()) {
    cost += tab->second;
  }
  if (cost <= 0 || !overdraft) return std::nullopt;
  cost -= *overdraft;
  const Account& account = cluster_.AccountOf(tenant);
  if (emptied_) {
    const bool within_means = cost <= account.Ceiling().value_or(cost);
    return within_means ? std::nullopt : std::optional(kNever);
  }
  return cost <= account.available() ? std::nullopt : std::optional(account.WhenAvailable(cost));
}

const Room& Transaction::ChangedRoom(NodeId node) const {
  const Overlay& overlay = overlays_.at(node);
  if (overlay.room) return *overlay.room;
  const auto is_evicted = [&](const NodeUsage& usage) {
    return std::ranges::find(overlay.evicted, &usage) != overlay.evicted.end();
  };
  overlay.room = overlay.evicted.empty() ? BaseRoom(node) : graph_.RoomWithout(node, is_evicted);
  for (const size_t index : overlay.assumed) Occupy(assumptions_[index].footprint, *overlay.room);
  return *overlay.room;
}

TicketPtr Commit(ClusterState& cluster, Assignment assignment) {
  Transaction transaction(cluster);
  transaction.Assume(std::move(assignment));
  return std::move(transaction.Commit()[0]);
}

}  // namespace orslot
