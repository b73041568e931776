// The room and money that a ticket or a bound pod has, and whose they are.

#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "model/graph/graph.h"
#include "model/pod/pod.h"
#include "policies/queue_key.h"
#include "policies/state/tenant.h"

namespace orslot {

// The bookings of one group.
struct Gang {
  std::string key;
  std::vector<Booking*> members;
  Time last_start;  // The latest that RunLimits has known, also of those that have gone.
};

// Whose room a workload is on. Read it with Guarantees::StandingOf.
struct Standing {
  const Team* guarantor = nullptr;  // Its team or an ancestor, or null if it borrows.
  bool at_home = false;             // It lies in its guarantor's home nodes.
  Tier tier;                        // Of its whole workload.
};

// Must not move between ClusterState::Book and Release.
struct Booking : NodeUsage {
  std::shared_ptr<Tenant> tenant;
  Meter meter;
  PodSerial holder = 0;  // Of a ticket.
  Disruption disruption;
  Gang* gang = nullptr;  // Null for a lone pod.
  Standing standing;
  uint32_t index = 0;  // Among its tenant's.
  // A search for victims reads these of every booking, so they lie beside what else it reads.
  bool doomed = false;        // We have asked for its eviction.
  bool shielded = false;      // As Tenant::Shields.
  bool written_off = false;   // It has outstayed its grace period, and holds only its node's room.
  bool fits_by_size = false;  // In its team's guarantee: see Crowding.
  Sparse<std::vector<std::string>> sharers;  // As in PaidDevices.
  // Of a ticket whose pod's claims could get more than its footprint. Its team answers for that.
  Sparse<Resources> most;

  // Of a bound pod.
  std::string_view uid;
  std::string name;
  std::shared_ptr<const TopOwner> workload_name;  // As in Pod.
  Duration waited{0};                             // As in Grant.
  std::string shape;                              // Its label; empty if another scheduler bound it.
  RunTimeKey run_time_key{};
  double speed = 1;                             // Of its shape.
  std::optional<Resources> differing_requests;  // Most are the footprint's, and are not kept twice.
  std::shared_ptr<const PodTerms> anti_affinity;  // As in Pod. A ticket has its pod's.
  Time spared_until;                              // Its eviction was refused.

  const Team& team() const { return tenant->team(); }
  bool awaits_victims() const { return ticket && holder == 0; }
  bool leaving() const { return doomed || disruption.gone_by != kNever; }
  // It can never be reclaimed.
  bool non_preemptible() const { return !disruption.preemptible || shielded; }
  // It has overtaken a reservation and cannot be evicted, so it keeps to the room that is
  // guaranteed to nobody, and is never covered.
  bool stays_apart() const { return disruption.overtook != kNever && non_preemptible(); }
  // Those that the Eviction API would consult for its pod, unless that is being deleted.
  DisruptionBudgets::Selecting budgets() const {
    return DisruptionBudget::Concern(disruption) ? tenant->pdbs().Of(disruption.labels)
                                                 : DisruptionBudgets::Selecting();
  }
  // What counts for its team.
  const Resources& held() const {
    static const Resources nothing;
    if (written_off) return nothing;
    return most.is_set() ? *most : footprint.total;
  }
  // How much of its run an eviction would lose.
  Duration Unsaved(Time now) const {
    return disruption.started ? orslot::Unsaved(now - since, disruption.checkpoint) : Duration(0);
  }
  // Itself, or all of its group.
  std::vector<const Booking*> workload() const {
    if (gang == nullptr) return {this};
    return {gang->members.begin(), gang->members.end()};
  }
  TopOwner NameOfWorkload() const { return workload_name ? *workload_name : TopOwner{"Pod", name}; }
  PodRef pod() const { return {tenant->name(), name, std::string(uid)}; }
  const Resources& requests() const {
    return differing_requests && !written_off ? *differing_requests : held();
  }
};

}  // namespace orslot
