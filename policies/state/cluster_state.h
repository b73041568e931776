// Who has what: the graph, the tenants and their teams, the bookings and the reservations. Room,
// quota and money change only through these methods, and each records what it may have made
// possible, so no caller can forget to wake the queue.

#pragma once

#include <map>
#include <memory>
#include <set>
#include <span>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include "model/graph/graph.h"
#include "policies/balances/shares.h"
#include "policies/clock.h"
#include "policies/config.h"
#include "policies/placement/placement.h"
#include "policies/state/booking.h"
#include "policies/state/calendar.h"
#include "policies/state/congestion.h"
#include "policies/state/pod_index.h"
#include "policies/state/reservations.h"
#include "policies/state/teams/guarantees.h"
#include "policies/tuning.h"

namespace orslot {

// What has happened that can undo a refusal.
struct ClusterChanges {
  std::vector<NodeId> gained;                   // May serve what they did not. Sorted.
  std::set<std::string, std::less<>> loosened;  // Their balance or quota may allow more.
  bool nodes = false;                           // One has come, gone or been edited.
  bool pods = false;                            // A bound one has come or gone.
  bool victims = false;                         // More may be evicted than before.
  Sightings sightings;
};

class ClusterState {
 public:
  using Tenants = std::map<std::string, std::shared_ptr<Tenant>, std::less<>>;

  // A pod's run, or the part of it that is past.
  struct Run {
    Booking* booking = nullptr;
    std::optional<Time> from;  // Empty if it has not started.
    std::optional<Time> to;    // Empty if it is still booked.
  };

  // Keeps both.
  ClusterState(const SchedulerConfig& config, Clock& clock);

  const SchedulerConfig& config() const { return config_; }
  Clock& clock() const { return clock_; }
  Time now() const { return clock_.now(); }
  const Graph& graph() const { return graph_; }
  const Tenants& tenants() const { return tenants_; }
  const Reservations& reservations() const { return reservations_; }
  const PodIndex& pod_index() const { return pod_index_; }
  const Calendar& calendar() const { return calendar_; }
  const Congestion& congestion() const { return congestion_; }
  const Placement& placement() const { return *placement_; }
  const Throughput& throughput() const;
  const Teams& teams() const { return teams_; }
  // Worked out when it is asked for, since many changes come between two decisions.
  [[nodiscard]] const Guarantees& guarantees() const;
  // Up to date.
  const Account& AccountOf(const Team& team) const;
  const Account& AccountOf(const Tenant& tenant) const { return AccountOf(tenant.team()); }
  // The tenants that count for it.
  std::vector<const Tenant*> TenantsOf(const Team& team) const;
  // The teams whose `whenEmpty` is Borrow.
  const std::set<std::string>& borrowers() const { return borrowers_; }
  // Every usage in the graph is one.
  static const Booking& BookingOf(const NodeUsage* usage) {
    return static_cast<const Booking&>(*usage);
  }
  // Grows with each change to a node, a booking, a quota, an Allocation or who may be evicted.
  uint64_t version() const { return graph_.version() + edits_; }
  // Grows when a team with a `maxDebt` may come to it sooner.
  uint64_t debts_version() const { return debts_version_; }
  // Grows when a waiting pod may have another Line or time limit, or may have come under
  // Tenant::Shields or left it.
  uint64_t lines_version() const { return lines_version_; }
  // Of the bookings; empty if there are none.
  std::optional<int32_t> lowest_priority() const {
    if (bookings_by_priority_.empty()) return std::nullopt;
    return bookings_by_priority_.begin()->first;
  }

  Rate RateOf(const Resources& resources, NodeId node) const;
  // How long a pod with this declared duration is paid for in advance.
  Duration EstimateFor(std::optional<Duration> duration) const;

  // Call once the clock has moved.
  void FollowClock();
  // When time alone next changes a node, or a team's rules.
  Time next_change() const;
  ClusterChanges TakeChanges();
  bool has_changes() const;
  // The teams whose accounts have something new to save.
  std::set<std::string> TakeChangedAccounts() { return std::exchange(changed_accounts_, {}); }

  // Nodes. The first returns false if nothing changed.

  bool SetNode(NodeSpec node);
  void RemoveNode(NodeId node);
  void SetTopology(const std::string& node, std::vector<Resources> sockets);
  // Returns the node, if it is present and has changed.
  std::optional<NodeId> SetDevices(const std::string& node, std::vector<DeviceStock> stocks);
  NodeId Mention(const std::string& node) { return graph_.Mention(node); }

  // Namespaces.

  // Made when first named.
  const std::shared_ptr<Tenant>& TenantNamed(const std::string& name);
  void SetNamespace(const std::string& name, bool exists, bool managed);
  void SetNamespaceLabels(const std::string& name, LabelDigests labels);
  void ForgetUnusedTenants();
  void SetQuota(Quota quota);
  void RemoveQuota(const std::string& ns, const std::string& name);
  void SetLimitRange(LimitRange range);
  void RemoveLimitRange(const std::string& ns, const std::string& name);
  void SetPdb(DisruptionBudget budget);
  void RemovePdb(const std::string& ns, const std::string& name);
  // With `afresh`, the object's status replaces whatever the account knew.
  void SetAllocation(const Allocation& allocation, bool afresh);
  void RemoveAllocation(const std::string& name);
  // A pod of the namespace now requests `after` in place of `before`.
  void CountInQuota(Tenant& tenant, const Resources& before, const Resources& after);

  // Bookings.

  // Holds the room, and reserves its price for `meter.estimate`.
  void Book(Booking& booking, const std::string& group = "");
  void Release(Booking& booking, Time ended, bool gains = true);
  void SetGroup(Booking& booking, const std::string& group);
  void SetDisruption(Booking& booking, const Disruption& disruption);
  // For a ticket, which ranks as its pod does.
  void SetRank(Booking& booking, const QueueKey& pod);
  // For any change to its `doomed`, `endless`, `shielded` or `spared_until`.
  template <typename Edit>
  void Amend(Booking& booking, Edit edit) {
    Count(booking, /*counted=*/false);
    edit(booking);
    Count(booking, /*counted=*/true);
    NoteNewVictims();
  }
  // More may be evicted, or moved, than before.
  void NoteNewVictims() {
    changes_.victims = true;
    ++edits_;
  }
  void StartMeter(Booking& booking, Time at);
  void SetDeclaredEnd(Booking& booking, Time until);
  // Meters what has run since each balance was saved, in the order that it happened, on which the
  // cap depends. Runs that have ended bring their own rate.
  void ReplayMeters(std::span<const Run> runs);

  // Takes the nodes from whoever has them reserved, who then has none.
  void Reserve(const Reservation& reservation, std::vector<NodeId> nodes,
               std::span<const NodeId> open = {});
  void Unreserve(const QueueKey& holder);
  // The team must have an Allocation. Empty ends the reservation.
  void ReserveInTeam(const std::string& team, TeamReservation::Of of,
                     std::optional<TeamReservation> reservation);
  // The teams that have one, by name.
  const std::set<std::string>& reserving_teams() const { return reserving_teams_; }
  // Those within whose guarantee the node is reserved.
  std::vector<TeamPtr> GuarantorsReserving(NodeId node) const;
  bool ReservesInGuarantee(const QueueKey& holder) const;
  // Ends all of the holder's, since it has left its place in the queue.
  void EndReservationsOf(const QueueKey& holder);
  // As Users::SetHolders.
  void SetHolders(const Team& team, std::span<const QueueKey> holders);
  // As Team::obstruction, for a team that may have gone.
  void SetObstruction(const std::string& team, const std::string& words);

  // Requests.

  std::vector<Suitabilities::Ptr> SuitabilitiesFor(const Constraints& own,
                                                   std::span<const Constraints> added) {
    return graph_.SuitabilitiesFor(own, added);
  }
  void WatchCongestion() { congestion_.Watch(now()); }
  // Once for each pod, so that placement can learn what is asked for.
  void NoteArrival(const PreparedRequest& request) { placement_->Observe(request); }
  // What another has learned.
  void Recall(Congestion::Memory congestion, const std::any& placement) {
    congestion_.Recall(std::move(congestion));
    placement_->Recall(placement);
  }
  void Recall(const std::string& team, const Users& users);
  void Recall(const Guarantees::Memories& standings) {
    static_cast<void>(guarantees());  // Brings them up to date.
    guarantees_.Recall(standings);
  }

 private:
  TeamPtr NewTeam() const;
  void Reassign(const std::string& ns, bool to_new_allocation);
  Time RulesChange() const;
  void Loosen(const std::string& ns);
  void Loosen(const Team& team);
  void WakeFamily(const Team& team);
  void FollowBudgets(Tenant& tenant, Sketch reach);
  void CountUser(const Booking& booking, int times);
  void RecountUsers(const Team& team);
  void NoteAccountChange(const Team& team);
  void NoteKindChange(NodeId node, uint64_t kinds_before);
  void Count(Booking& booking, bool counted);
  void Enlist(Booking& booking, const std::string& group);
  void Index(Booking& booking, bool indexed);

  const SchedulerConfig& config_;
  Clock& clock_;
  Graph graph_;
  Reservations reservations_;
  PodIndex pod_index_{graph_};
  Calendar calendar_{graph_};
  Congestion congestion_{graph_, config_.gpu_model_label};
  std::unique_ptr<Placement> placement_;
  Tenants tenants_;
  mutable Teams teams_;
  mutable Guarantees guarantees_{graph_, teams_};
  mutable bool team_quotas_changed_ = false;  // So that both must be worked out afresh.
  uint64_t edits_ = 0;                        // That the graph does not count.
  mutable std::optional<Time> rules_change_;  // Empty until it is next asked for.
  Time rules_as_of_;
  uint64_t debts_version_ = 0;
  uint64_t lines_version_ = 0;
  std::set<std::string> reserving_teams_;
  std::set<std::pair<NodeId, std::string>> guarantors_on_;
  // Where each holder has, or had, one.
  std::map<PodSerial, std::set<std::string>> reserved_teams_;
  std::set<std::string> borrowers_;
  std::unordered_map<std::string, Gang> gangs_;
  std::map<int32_t, int> bookings_by_priority_;
  std::set<std::pair<Time, std::string>> starting_;  // Nodes, by when we give up on their GPUs.
  ClusterChanges changes_;                           // But for `gained`, which the graph keeps.
  std::set<std::string> changed_accounts_;
  mutable Throughput throughput_;
  mutable uint64_t throughput_version_ = 0;
};

}  // namespace orslot
