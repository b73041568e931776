#include "policies/state/pod_index.h"

#include <algorithm>
#include "policies/tuning.h"

namespace orslot {

void PodIndex::Add(const Booking& booking) {
  Sight(booking);
  if (!booking.anti_affinity) return;
  for (const PodTerm& term : *booking.anti_affinity) {
    const auto [index, is_new] = by_hash_.try_emplace(term.hash(), repellers_.size());
    if (is_new) repellers_.push_back({term.sketch(), index->first});
    repellers_[index->second].pods.push_back({booking.node, &booking, &term});
  }
}

void PodIndex::Remove(const Booking& booking) {
  Sight(booking);
  if (!booking.anti_affinity) return;
  for (const PodTerm& term : *booking.anti_affinity) {
    const auto index = by_hash_.find(term.hash());
    Repellers& alike = repellers_[index->second];
    if (consulted_) sightings_.terms.push_back(alike.sketch);
    // From the back, where the tickets are.
    *std::find_if(alike.pods.rbegin(), alike.pods.rend(), [&](const Repellers::Pod& it) {
      return it.booking == &booking;
    }) = alike.pods.back();
    alike.pods.pop_back();
    if (!alike.pods.empty()) continue;
    by_hash_[repellers_.back().hash] = index->second;
    std::swap(alike, repellers_.back());
    repellers_.pop_back();
    by_hash_.erase(index);
  }
}

void PodIndex::NoteNewTopology() {
  domains_.clear();
  if (consulted_) SightAll();
}

size_t PodIndex::RepellersOf(const Tenant& tenant, const LabelDigests& labels) const {
  size_t terms = 0;
  if (!repellers_.empty())
    VisitRepellers(tenant, labels, [&](const Repellers& it) { terms += it.hash; });
  return terms;
}

std::shared_ptr<const Domains> PodIndex::DomainsBy(const std::string& topology_key) const {
  consulted_ = true;
  const auto known = domains_.find(topology_key);
  if (known != domains_.end() && known->second->by_node.size() == graph_.id_limit())
    return known->second;
  if (domains_.size() >= kMostTopologyKeys) domains_.erase(domains_.begin());

  Domains domains{std::vector(graph_.id_limit(), Domains::kNone)};
  std::unordered_map<std::string_view, uint32_t> numbers;
  for (const NodeId node : graph_.ids()) {
    const NodeSpec& spec = graph_.node(node).spec;
    std::string_view value = topology_key == kEachNode ? std::string_view(spec.name) : "";
    if (topology_key != kEachNode && topology_key != kWholeCluster) {
      const auto label = spec.labels.find(topology_key);
      if (label == spec.labels.end()) continue;
      value = label->second;
    }
    domains.by_node[node] = numbers.try_emplace(value, numbers.size() + 1).first->second;
  }
  domains.count = static_cast<uint32_t>(numbers.size());
  return domains_[topology_key] = std::make_shared<Domains>(std::move(domains));
}

void PodIndex::Sight(const Booking& booking) {
  if (!consulted_) return;
  sightings_.pods.push_back(SketchOfPod(booking.tenant->name(), booking.disruption.labels));
  if (sightings_.pods.size() > kMostSightings) SightAll();
}

void PodIndex::SightAll() { sightings_ = {{kEverySketch}, {Sketch{0}}}; }

}  // namespace orslot
