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
    for (const Claims::Key& key : claims_.TakeChanged()) Follow(key);
  }
  const uint64_t version = cluster_.graph().device_types_version();
  if (std::exchange(device_types_version_, version) == version) return;
  std::vector<PodSerial> outdated;
  for (const auto& [serial, pod] : queue_.pods()) {
    if (pod.exists() && (pod.prepared().outdated() || !pod.pending().claims.empty())) {
      outdated.push_back(serial);
    }
  }
  std::ranges::sort(outdated);
  for (const PodSerial serial : outdated) {
    if (QueuedPod* pod = queue_.Find(serial)) observer_.LookAgain(*pod);
  }
}

std::optional<BindDecision> Devices::ObjectionToBinding(const QueuedPod& pod) const {
  using Kind = BindDecision::Kind;
  if (!claims_.inventory().in_use()) return std::nullopt;
  for (const std::string& name : pod.pending().AllClaims()) {
    const Claims::Entry* entry = claims_.Find({pod.ref().ns, name});
    if (entry == nullptr || std::ranges::count(entry->claim.consumers, pod.ref().uid) == 0) {
      return BindDecision{Kind::kWait, "the ResourceClaim " + name + " is not allocated yet"};
    }
    if (entry->claim.results.empty() || entry->claim.consumers[0] != pod.ref().uid) continue;
    if (claims_.inventory().IsContested(entry->claim)) {
      return BindDecision{Kind::kRefuse, "another scheduler has allocated the same device"};
    }
    // One that has chosen a device before it saw ours taken will soon have written that.
    if (entry->allocated_at + kBindPatience > clock_.now() && claims_.HasRivals()) {
      return BindDecision{Kind::kWait, "another scheduler may be allocating the same device"};
    }
  }
  return std::nullopt;
}

// Whatever gives devices up goes before whatever takes them, so that no ticket is lost in between.
void Devices::Follow(const Claims::Key& key) {
  const Claims::Entry* entry = claims_.Find(key);
  const ResourceClaim none;
  const ResourceClaim& claim = entry != nullptr ? entry->claim : none;
  const std::string payer = PayerOf(claim);
  const std::string before = claims_.SetPayer(key, payer);
  const std::vector<std::string> awaiting = claims_.Awaiting(key);
  const bool unwanted = awaiting.empty() ? claim.ours && !claim.owned
                                         : claim.ours || claims_.inventory().IsContested(claim);
  const bool given_up = unwanted && claim.consumers.empty();
  if (given_up) GiveUp(claim, awaiting);
  const bool alone = !claim.results.empty() && !claim.node.empty() && payer.empty() && !given_up;

  const auto held = without_payer_.find(key);
  if (held != without_payer_.end() && (!alone || held->second != claim.uid)) {
    bound_.Remove(without_payer_.extract(held).mapped());
  }
  if (before != payer) Recount(before);
  for (const std::string& uid : awaiting) {
    QueuedPod* const pod = queue_.FindPod(uid);
    if (pod == nullptr) continue;
    if (pod->is<state::Permitted>()) outbox_.Emit(action::ResumeBinds{});
    observer_.LookAgain(*pod);
  }
  Recount(payer);
  if (alone) HoldByItself(key, claim);
}

// After a bind that has failed, the allocation would tie the pod to that node. But kube-scheduler
// takes a whole device for free once any claim lets go of it, even if another still has it. So a
// claim that has lost a race keeps the device until the winner is done, and its pod leaves without.
void Devices::GiveUp(const ResourceClaim& claim, const std::vector<std::string>& awaiting) {
  using How = action::ChangeClaim::How;
  const auto change = [&](How how) {
    outbox_.Emit(action::ChangeClaim{how, {claim.ns, claim.name, claim.uid}, claim.version});
  };
  const auto is_share = [](const ResourceClaim::Result& it) { return it.share.has_value(); };
  if (!claims_.inventory().IsContested(claim) || std::ranges::all_of(claim.results, is_share)) {
    if (awaiting.empty()) {
      change(How::kDelete);
    } else if (claim.allocated) {
      change(How::kDeallocate);
    }
    return;
  }
  QueuedPod* const pod = claim.ours && !awaiting.empty() ? queue_.FindPod(awaiting[0]) : nullptr;
  if (pod == nullptr || pod->is<state::Binding>() || pod->is<state::Replacing>() ||
      pod->is<state::Failing>() || !pod->MutabilityAt(clock_.now()).replaceable) {
    return;
  }
  if (claim.owned) {
    change(How::kDisown);
    return;
  }
  const std::string why = "another scheduler has allocated the same device";
  if (pod->ticket() != nullptr) tickets_.Return(*pod, why);
  replacement_.Withdraw(*pod, why);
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
// in or out, and the pod pays for that time.
void Devices::HoldByItself(const Claims::Key& key, const ResourceClaim& claim) {
  Footprint footprint;
  claims_.inventory().AddTo(footprint, claim, claim.node);
  const Time since = claims_.Find(key)->allocated_at;
  const bool passing = !claim.consumers.empty();
  const Pod stand_in{.ref = {claim.ns, "resourceclaim/" + claim.name, claim.uid},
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
