// What decides whether a bound pod may be evicted, and what that would cost.

#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "model/api/labels.h"
#include "model/api/time.h"

namespace orslot {

// As the Eviction API sorts pods.
enum class Health : uint8_t { kPending, kUnready, kReady };

struct Disruption {
  bool ours = false;         // orslot bound it.
  bool preemptible = false;  // It is ours, and may be reclaimed.
  bool returns = false;      // Its controller is known to make it again.
  bool started = false;      // Until then, evicting it loses nothing.
  bool ready = false;
  bool is_claim = false;  // It stands in for a ResourceClaim that no bound pod has.
  bool marked = false;    // For eviction.
  bool owned_by_pod = false;
  bool backfilled = false;  // As in Grant.

  Health health = Health::kPending;
  int32_t workers = 0;                 // How many members its group needs; 0 if that is not known.
  Duration grace{0};                   // How long it may take to stop.
  std::optional<Duration> checkpoint;  // How often it saves its work.
  Time waited_since;                   // As Lineage::since.
  Time overtook = kNever;              // As in Grant.
  Time gone_by = kNever;               // If it is being deleted: when its grace period ends.
  size_t owner = 0;                    // The hashes of its Owner's uid and place.
  size_t place = 0;
  LabelDigests labels;
};

// The work that a pod has not saved after running for so long.
inline Duration Unsaved(Duration run, std::optional<Duration> checkpoint) {
  return checkpoint ? run % *checkpoint : run;
}

// A PodDisruptionBudget.
struct DisruptionBudget {
  std::string ns;
  std::string name;
  LabelSelector selector;
  int allowed = 0;
  bool lets_unready_go = false;  // By its policy, or since it has the ready pods that it needs.
  bool forbids_all = false;      // It would allow no eviction even if all its pods were ready.

  bool operator==(const DisruptionBudget&) const = default;

  // The Eviction API consults none for a pod that is pending.
  static bool Concern(const Disruption& pod) { return pod.health != Health::kPending; }
  // By the Eviction API's rule: whether evicting a pod that it covers takes one of those `allowed`.
  bool Charges(const Disruption& pod) const {
    return pod.health == Health::kReady || !lets_unready_go;
  }
};

}  // namespace orslot
