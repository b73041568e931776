// Finds the pods that a term selects, the pods whose anti-affinity selects a pod, and the nodes
// that a topology key puts together. A cluster whose pods have no such rules is never asked.

#pragma once

#include <map>
#include <memory>
#include <string>
#include <unordered_map>
#include <vector>

#include "policies/state/booking.h"

namespace orslot {

// The values of one topology key, numbered from 1.
struct Domains {
  static constexpr uint32_t kNone = 0;  // For a node that lacks the label.

  std::vector<uint32_t> by_node;
  uint32_t count = 0;
};

// Changes to the pods that rules may depend on.
struct Sightings {
  std::vector<Sketch> pods;   // Those that have come, gone or changed.
  std::vector<Sketch> terms;  // The anti-affinities that have gone with them.

  bool empty() const { return pods.empty(); }
};

class PodIndex {
 public:
  explicit PodIndex(const Graph& graph) : graph_(graph) {}

  // A booking must keep its labels and its anti-affinity between these.
  void Add(const Booking& booking);
  void Remove(const Booking& booking);
  // A node or a namespace has other labels or taints, or has come or gone.
  void NoteNewTopology();

  bool has_sightings() const { return !sightings_.empty(); }
  Sightings TakeSightings() { return std::exchange(sightings_, {}); }

  // The bookings that have one term of anti-affinity, as the pods of one owner do.
  struct Repellers {
    struct Pod {
      NodeId node = 0;
      const Booking* booking = nullptr;
      const PodTerm* term = nullptr;
    };

    Sketch sketch = 0;
    size_t hash = 0;
    std::vector<Pod> pods;  // Not empty.

    const PodTerm& term() const { return *pods[0].term; }
  };

  // How many different terms there are.
  size_t repellers() const { return repellers_.size(); }
  // Calls `visit` with those whose term selects such a pod.
  template <typename Visit>
  void VisitRepellers(const Tenant& tenant, const LabelDigests& labels, Visit visit) const {
    const Sketch pod = SketchOfPod(tenant.name(), labels);
    consulted_ = true;
    for (const Repellers& it : repellers_) {
      if (MayMatch(it.sketch, pod) && tenant.Selects(it.term(), labels)) visit(it);
    }
  }
  // Equal for pods that the same terms select, and 0 if none does.
  size_t RepellersOf(const Tenant& tenant, const LabelDigests& labels) const;
  std::shared_ptr<const Domains> DomainsBy(const std::string& topology_key) const;

 private:
  void Sight(const Booking& booking);
  void SightAll();

  const Graph& graph_;
  std::vector<Repellers> repellers_;
  std::unordered_map<size_t, size_t> by_hash_;  // Indexes into those.
  mutable std::map<std::string, std::shared_ptr<const Domains>> domains_;
  mutable bool consulted_ = false;  // Until then, no refusal can depend on a pod.
  Sightings sightings_;
};

}  // namespace orslot
