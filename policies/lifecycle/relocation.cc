#include "policies/lifecycle/relocation.h"

#include "policies/assign/place/search.h"

namespace orslot {
namespace {

CandidatePtr TicketedCandidate(const QueuedPod& pod) {
  return pod.prepared().CandidateFor(pod.ticket()->applied());
}

}  // namespace

SearchQuery AsTicketed(const QueuedPod& pod, const ClusterState& cluster) {
  SearchQuery query = pod.workload().QueryFor(pod, cluster);
  // A pod that is edited while its Binding is being written keeps the old request's ticket.
  const PreparedPtr& ticketed = pod.ticket()->prepared();
  if (!ticketed->SharesShapesWith(pod.prepared())) query.prepared = ticketed;
  query.mutability = {.written = pod.ticket()->applied(), .pinned = query.mutability.pinned};
  query.yielding = pod.prepared().tenant().yields();
  return query;
}

bool Relocation::MoveTo(QueuedPod& pod, NodeId node) {
  SearchQuery query = AsTicketed(pod, cluster_);
  Transaction what_if(cluster_);
  what_if.Evict(pod.ticket()->booking());
  // What it was given stays given, whatever has been reserved, spent or overdrawn since.
  if (node == pod.ticket()->node()) {
    query.key = {.priority = INT32_MAX};
    query.paid = true;
    for (const NodeUsage* usage : cluster_.graph().node(node).usages) {
      const Booking& other = ClusterState::BookingOf(usage);
      if (other.awaits_victims()) what_if.Vacate(other);
    }
  }
  return Adopt(pod, Search(what_if, query).Assign(TicketedCandidate(pod), node));
}

bool Relocation::MoveAmong(QueuedPod& pod, std::span<const NodeId> nodes, bool any_shape) {
  SearchQuery query = AsTicketed(pod, cluster_);
  query.mutability.refused = pod.attempts().refused_nodes;
  Transaction what_if(cluster_);
  what_if.Evict(pod.ticket()->booking());
  if (Adopt(pod, Search(what_if, query).BestFor(TicketedCandidate(pod), nodes))) return true;
  if (!any_shape || !pod.requirements().advisory || !pod.workload().spec().mix) return false;
  query.mutability = {.allowed = pod.MutabilityAt(clock_.now()).allowed};
  return Adopt(pod, Search(what_if, query).Best(nodes));
}

bool Relocation::SwapAmong(QueuedPod& pod, std::span<const NodeId> nodes) {
  const bool among_lone = !pod.workload().is_group() && !pod.requirements().rules->spread.empty();
  if (pod.workload().tally().ticketed < 2 && !among_lone) return false;
  for (const NodeId node : nodes) {
    for (const PodSerial holder : HoldersOn(node)) {
      QueuedPod& other = *queue_.Find(holder);
      if ((among_lone ? !other.workload().is_group() : &other.workload() == &pod.workload()) &&
          other.is<state::Admitted, state::Assigned, state::Ungating, state::Offered>() &&
          other.ticket()->prepared() == pod.ticket()->prepared() &&
          other.ticket()->applied() == pod.ticket()->applied() && !other.has_refusals() &&
          other.attempts().nominated.empty()) {
        queue_.SwapTickets(pod, other);
        return true;
      }
    }
  }
  return false;
}

void Relocation::Recheck(QueuedPod& pod) {
  const NodeId node = pod.ticket()->node();
  if (pod.is<state::Binding>() || MoveTo(pod, node)) return;
  if (pod.workload().is_group() || !MoveAmong(pod, cluster_.graph().ids(), false)) {
    tickets_.Return(pod, "its node no longer has room for it");
  }
}

void Relocation::RecheckNode(NodeId node) {
  for (const PodSerial holder : HoldersOn(node)) Recheck(*queue_.Find(holder));
}

// The newest first, so that the earlier tickets keep their places.
std::vector<PodSerial> Relocation::HoldersOn(NodeId node) const {
  const std::vector<const NodeUsage*>& usages = cluster_.graph().node(node).usages;
  std::vector<PodSerial> holders;
  for (auto usage = usages.rbegin(); usage != usages.rend(); ++usage) {
    const Booking& booking = ClusterState::BookingOf(*usage);
    if (booking.ticket && !booking.awaits_victims()) holders.push_back(booking.holder);
  }
  return holders;
}

bool Relocation::Adopt(QueuedPod& pod, std::optional<Assignment> assignment) {
  if (!assignment) return false;
  const Ticket& ticket = *pod.ticket();
  if (assignment->node != ticket.node() || assignment->footprint != ticket.booking().footprint ||
      assignment->applied != ticket.applied() || assignment->prepared != ticket.prepared()) {
    assignment->overtakes = ticket.booking().disruption.overtook;
    queue_.SetTicket(pod, Commit(cluster_, std::move(*assignment)));
  }
  return true;
}

}  // namespace orslot
