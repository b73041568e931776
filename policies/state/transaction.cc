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
  if (overlay.evicted.empty()) overlay.evicted.reserve(graph_.node(booking.node).usages.size());
  overlay.evicted.push_back({&booking, evictions_++});
  if (journal_) journal_->push_back({booking.node, -1, &booking});
  overlay.room.reset();
}

void Transaction::Restore(const Booking& booking) {
  Overlay& overlay = overlays_.at(booking.node);
  overlay.evicted.erase(std::ranges::find(overlay.evicted, &booking, &Eviction::usage));
  if (overlay.room) Graph::Apply(booking, *overlay.room);
  if (journal_) journal_->push_back({booking.node, 1, &booking});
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
  assignment.most = prepared.MostHeld(assignment.footprint.total, assignment.node);
  if (tenant.allocation() != nullptr) {
    tabs_.credits[&tenant.team()] +=
        CostOf(cluster_.RateOf(assignment.held(), assignment.node),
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
  if (journal_) journal_->push_back(ChangeBy(assumptions_.size() - 1, 1));
}

void Transaction::Lift(size_t assumption) {
  Overlay& overlay = overlays_[assumptions_[assumption].node];
  if (std::erase(overlay.assumed, assumption) > 0 && journal_)
    journal_->push_back(ChangeBy(assumption, -1));
  overlay.room.reset();
}

void Transaction::Put(size_t assumption, NodeId node, Footprint footprint) {
  Lift(assumption);
  overlays_[node].assumed.push_back(assumption);
  overlays_[node].room.reset();
  Assignment& moved = assumptions_[assumption];
  moved.node = node;
  moved.most = moved.prepared->MostHeld(footprint.total, node);
  moved.footprint = std::move(footprint);
  if (journal_) journal_->push_back(ChangeBy(assumption, 1));
}

void Transaction::RollBack(const Checkpoint& checkpoint) {
  const auto is_unchanged = [](const auto& entry) {
    return entry.second.evicted.empty() && entry.second.assumed.empty();
  };
  for (; assumptions_.size() > checkpoint.assumptions; assumptions_.pop_back()) {
    Lift(assumptions_.size() - 1);
    const auto overlay = overlays_.find(assumptions_.back().node);
    if (is_unchanged(*overlay)) overlays_.erase(overlay);
  }
  if (std::exchange(evictions_, checkpoint.evictions) != checkpoint.evictions) {
    const auto is_later = [&](const Eviction& it) { return it.number >= checkpoint.evictions; };
    for (auto& [node, overlay] : overlays_) {
      for (const Eviction& it : overlay.evicted) {
        if (journal_ && is_later(it)) journal_->push_back({node, 1, it.usage});
      }
      if (std::erase_if(overlay.evicted, is_later) > 0) overlay.room.reset();
    }
    std::erase_if(overlays_, is_unchanged);
  }
  tabs_ = checkpoint.tabs;
}

std::vector<TicketPtr> Transaction::Commit() {
  std::vector<TicketPtr> tickets;
  tickets.reserve(assumptions_.size());
  journal_.reset();  // Its readers must not outlive a change to the cluster.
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

bool Transaction::IsEvicted(const NodeUsage& usage) const {
  return Changes(usage.node) &&
         std::ranges::count(overlays_.at(usage.node).evicted, &usage, &Eviction::usage) > 0;
}

std::vector<Transaction::Change> Transaction::Differences() const {
  if (!journal_) journal_.emplace();
  std::vector<Change> changes;
  for (const auto& [node, overlay] : overlays_) {
    for (const Eviction& it : overlay.evicted) changes.push_back({node, -1, it.usage});
    for (const size_t index : overlay.assumed) changes.push_back(ChangeBy(index, 1));
  }
  return changes;
}

Transaction::Change Transaction::ChangeBy(size_t assumption, int pods) const {
  const Assignment& assumed = assumptions_[assumption];
  return {assumed.node, pods, nullptr, assumed.prepared, assumed.labels};
}

const Room& Transaction::ChangedRoom(NodeId node) const {
  const Overlay& overlay = overlays_.at(node);
  if (overlay.room) return *overlay.room;
  const auto is_evicted = [&](const NodeUsage& usage) {
    return std::ranges::find(overlay.evicted, &usage, &Eviction::usage) != overlay.evicted.end();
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
