#include "policies/lifecycle/devices.h"

#include <algorithm>

namespace orslot {

void Devices::Settle() {
  while (claims_.has_changes()) {
    for (auto& [name, stocks] : claims_.inventory().TakeChanges()) {
      claims_.NoteNode(name);
      if (const std::optional<NodeId> node = cluster_.SetDevices(name, std::move(stocks))) {
        bound_.Reprice(*node);
        relocation_.RecheckNode(*node);
      }
    }
    for (const Claims::Turnover& turnover : claims_.TakeTurnover()) conflicts_.Hear(turnover);
    for (const Claims::Key& key : claims_.TakeChanged()) Follow(key);
  }
  const uint64_t version = cluster_.graph().device_types_version();
  if (std::exchange(device_types_version_, version) == version) return;
  std::vector<PodSerial> outdated;
  for (const auto& [serial, pod] : queue_.pods()) {
    if (pod.exists() && (pod.prepared().outdated() || !pod.pending().claims.empty() ||
                         claims_.HasAliases(pod.requirements(), cluster_.graph()))) {
      outdated.push_back(serial);
    }
  }
  std::ranges::sort(outdated);
  for (const PodSerial serial : outdated) {
    if (QueuedPod* pod = queue_.Find(serial)) observer_.LookAgain(*pod);
  }
}

// Whatever gives devices up goes before whatever takes them, so that no ticket is lost in between.
void Devices::Follow(const Claims::Key& key) {
  const bool guards = conflicts_.Follow(key);
  const Claims::Entry* entry = claims_.Find(key);
  const ResourceClaim none;
  const ResourceClaim& claim = entry != nullptr ? entry->claim : none;
  const std::string payer = PayerOf(claim);
  const std::string before = claims_.SetPayer(key, payer);
  const std::vector<std::string> awaiting = claims_.Awaiting(key);
  // After a bind that has failed, the allocation would tie the pod to that node.
  const bool unwanted = !guards && claim.ours && claim.consumers.empty() && !awaiting.empty();
  if (unwanted && claim.allocated) {
    outbox_.Emit(action::ChangeClaim{
        action::ChangeClaim::How::kDeallocate, {claim.ns, claim.name, claim.uid}, claim.version});
  }
  // kube-scheduler gives nobody the other devices of a claim that has lost one.
  const ResourceClaim idle =
      claim.is_guard() && claim.results.size() > 1 ? claims_.IdlePartOf(claim) : none;
  const ResourceClaim& unpaid = guards ? idle : claim;
  const bool alone = !unpaid.results.empty() && !claim.node.empty() && payer.empty() && !unwanted;

  const auto held = without_payer_.find(key);
  if (held != without_payer_.end() && (!alone || held->second != claim.uid)) {
    bound_.Remove(without_payer_.extract(held).mapped());
  }
  if (before != payer) Recount(before);
  for (const std::string& uid : awaiting) {
    if (QueuedPod* pod = queue_.FindPod(uid)) observer_.LookAgain(*pod);
  }
  const auto is_permitted = [&](const std::string& uid) {
    const QueuedPod* pod = queue_.FindPod(uid);
    return pod != nullptr && pod->is<state::Permitted>();
  };
  if (std::ranges::any_of(claim.consumers, is_permitted))
    outbox_.Emit(action::ResumeBinds{claim.consumers});
  Recount(payer);
  if (alone) HoldByItself(key, unpaid);
}

std::string Devices::PayerOf(const ResourceClaim& claim) const {
  for (const std::string& uid : claim.consumers) {
    if (bound_.BookingOf(uid) != nullptr) return uid;
  }
  const auto waits = [&](const std::string& uid) { return queue_.FindPod(uid) != nullptr; };
  const auto first = std::ranges::find_if(claim.consumers, waits);
  return first != claim.consumers.end() ? *first : "";
}

void Devices::Recount(const std::string& uid) {
  const Booking* booking = bound_.BookingOf(uid);
  if (booking == nullptr) return;
  const std::string& node = cluster_.graph().node(booking->node).spec.name;
  if (const std::optional<NodeId> changed = bound_.SetDevices(uid, claims_.PaidBy(uid, node))) {
    relocation_.RecheckNode(*changed);
  }
}

// As a pod that nothing can evict. One that is reserved for a pod that we do not have is on its way
// in or out, and the pod pays for that time. A guard counts for no team.
void Devices::HoldByItself(const Claims::Key& key, const ResourceClaim& claim) {
  Footprint footprint;
  claims_.inventory().AddTo(footprint, claim, claim.node);
  const Time since = claims_.Find(key)->allocated_at;
  const bool passing = !claim.consumers.empty() || claim.is_guard();
  const Pod stand_in{.ref = {claim.is_guard() ? "kube-system" : claim.ns,
                             "resourceclaim/" + claim.name, claim.uid},
                     .node = claim.node,
                     .daemon = true,
                     .priority = INT32_MAX,
                     .created = since,
                     .started = passing ? std::nullopt : std::optional(clock_.now()),
                     .grant = Grant{"", std::move(footprint), since},
                     .disruption = {.is_claim = true}};
  without_payer_[key] = claim.uid;
  if (const std::optional<NodeId> fuller = bound_.Set(stand_in); fuller && !passing) {
    relocation_.RecheckNode(*fuller);
  }
}

}  // namespace orslot
