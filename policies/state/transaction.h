// The only what-if. It lies over the cluster's state, and evicts and assumes room, quota and
// credits together. Nothing changes until Commit, so dropping it is a rollback, and is all that a
// dry run is.
//
//   Transaction what_if(cluster);
//   what_if.Evict(victim);
//   if (auto assignment = Search(what_if, query).Best()) what_if.Assume(*assignment);
//
// One may be kept across slices. It then stays safe to use, but it does not see what has since
// happened on the nodes that it has changed.

#pragma once

#include <map>
#include <optional>
#include <span>
#include <unordered_map>
#include <vector>

#include "policies/state/ticket.h"

namespace orslot {

class Transaction {
 private:
  // What it would change for one tenant's quota.
  struct Tab {
    ContainerResources added;
    ContainerResources removed;
  };
  struct Tabs {
    std::map<const Tenant*, Tab> quotas;
    std::map<const Team*, Credits> credits;
    Refunds refunds;
  };

 public:
  struct Checkpoint {
    size_t evictions = 0;
    size_t assumptions = 0;
    Tabs tabs;
  };

  // A pod that it has put on a node, or taken off.
  struct Change {
    NodeId node = 0;
    int pods = 0;                      // 1 or -1.
    const NodeUsage* usage = nullptr;  // For a booking, which may have gone since.
    PreparedPtr prepared;              // For an assumption.
    LabelsPtr labels;
  };

  explicit Transaction(ClusterState& cluster) : cluster_(cluster), graph_(cluster.graph()) {}
  Transaction(const Transaction&) = delete;
  Transaction& operator=(const Transaction&) = delete;

  const ClusterState& cluster() const { return cluster_; }
  // For another what-if beside this one.
  ClusterState& cluster() { return cluster_; }

  // For asking what could ever run: every node is empty, recovered and unreserved, no quota is
  // used, and each balance is as high as it can come to be. Call it first.
  void EvictEverything() { emptied_ = true; }
  // It ends now. Its room, its quota and the credits that it has not used come back.
  void Evict(const Booking& booking);
  // It runs to its end. Its room and its quota come back, and its credits are spent.
  void Complete(const Booking& booking);
  // It is a victim. Only its room comes back, since its quota and credits stay taken until it has
  // gone, and nobody is evicted for a pod that they would keep waiting.
  void Vacate(const Booking& booking);
  // Takes Vacate back.
  void Restore(const Booking& booking);
  // The same, unless `holds` is then false of `node`. Returns whether it has.
  template <typename Condition>
  bool RestoreIf(std::span<const Booking* const> bookings, NodeId node, Condition holds) {
    Room before = room(node);
    for (const Booking* booking : bookings) Restore(*booking);
    if (holds()) return true;
    for (const Booking* booking : bookings) Vacate(*booking);
    if (Changes(node)) overlays_.at(node).room = std::move(before);
    return false;
  }
  // Its part of its team's guarantee and limit comes back too.
  void Refund(const Booking& booking) { cluster_.guarantees().AddRefund(booking, tabs_.refunds); }
  // For a pod of which a quota has `counted` this much already.
  void Assume(Assignment assignment, const ContainerResources& counted = {});
  // Takes one of the assumptions off its node, if it is there, until it is put on one again.
  void Lift(size_t assumption);
  void Put(size_t assumption, NodeId node, Footprint footprint);

  // RollBack undoes what has been evicted and assumed since, and nothing else.
  Checkpoint checkpoint() const { return {evictions_, assumptions_.size(), tabs_}; }
  void RollBack(const Checkpoint& checkpoint);
  // Books what was assumed, in that order. Evictions are the caller's to bring about: until then,
  // the tickets overdraw their nodes.
  std::vector<TicketPtr> Commit();

  bool emptied() const { return emptied_; }
  bool changes_nodes() const { return !overlays_.empty(); }
  // Whether the node differs from the graph's, or if emptied(), from an empty one.
  bool Changes(NodeId node) const { return changes_nodes() && overlays_.contains(node); }
  // Valid until it next changes that node.
  const Room& room(NodeId node) const { return Changes(node) ? ChangedRoom(node) : BaseRoom(node); }
  bool IsEvicted(const NodeUsage& usage) const;
  const std::vector<Assignment>& assumptions() const { return assumptions_; }
  // Indexes into those.
  std::span<const size_t> AssumedOn(NodeId node) const {
    return Changes(node) ? overlays_.at(node).assumed : std::span<const size_t>();
  }
  // How its nodes differ from the graph's. From now on, each further change is added to journal().
  std::vector<Change> Differences() const;
  const std::vector<Change>& journal() const { return *journal_; }
  const Refunds& refunds() const { return tabs_.refunds; }
  Suits needed() const { return emptied_ ? Suits::kOnceRecovered : Suits::kNow; }
  const Reservation* ReservationOn(NodeId node) const {
    return emptied_ ? nullptr : cluster_.reservations().On(node);
  }

  // The quota that the namespace would break, with all that is assumed, if one more of its pods
  // went from `counted` to `usage`.
  std::optional<Breach> OverQuota(const PreparedRequest& prepared, ContainerResources usage = {},
                                  ContainerResources counted = {}) const;
  // Empty if the team can pay for all that is assumed and `cost` more. Otherwise when accrual will
  // let it, or kNever. If `yielding`, it may run into debt, as far as its `maxDebt`.
  std::optional<Time> LacksCreditsUntil(const Tenant& tenant, Credits cost = 0,
                                        bool yielding = false) const;

 private:
  struct Eviction {
    const NodeUsage* usage = nullptr;  // Only compared, since it may have gone.
    size_t number = 0;
  };
  struct Overlay {
    std::vector<Eviction> evicted;
    std::vector<size_t> assumed;  // Indexes into `assumptions_`.
    mutable std::optional<Room> room;
  };

  const Room& BaseRoom(NodeId node) const {
    return emptied_ ? graph_.kind(node).recovered : graph_.room(node);
  }
  const Room& ChangedRoom(NodeId node) const;
  Change ChangeBy(size_t assumption, int pods) const;

  ClusterState& cluster_;
  const Graph& graph_;
  bool emptied_ = false;
  size_t evictions_ = 0;  // So far.
  std::vector<Assignment> assumptions_;
  std::unordered_map<NodeId, Overlay> overlays_;
  mutable std::optional<std::vector<Change>> journal_;  // Few have a reader.
  Tabs tabs_;
};

// Books one assignment that a search has just found.
TicketPtr Commit(ClusterState& cluster, Assignment assignment);

}  // namespace orslot
