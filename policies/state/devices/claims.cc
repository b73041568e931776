#include "policies/state/devices/claims.h"

#include <algorithm>

namespace orslot {
namespace {

template <typename From, typename To>
std::vector<To> Under(const std::set<std::pair<From, To>>& index, const From& from) {
  std::vector<To> found;
  for (auto entry = index.lower_bound({from, {}}); entry != index.end() && entry->first == from;
       ++entry) {
    found.push_back(entry->second);
  }
  return found;
}

}  // namespace

void Claims::Set(ResourceClaim claim, Time now) {
  const Key key(claim.ns, claim.name);
  const auto [entry, is_new] = entries_.try_emplace(key);
  auto& [kept, allocated_at] = entry->second;
  if (!is_new) File(kept, false);
  if (!kept.allocated || kept.results != claim.results) allocated_at = now;
  kept = std::move(claim);
  File(kept, true);
}

void Claims::Remove(const Key& key) {
  if (const auto entry = entries_.extract(key)) File(entry.mapped().claim, false);
}

void Claims::Await(const std::string& uid, const std::string& ns,
                   std::span<const std::string> names) {
  for (const std::string& name : names) {
    const Key key(ns, name);
    awaited_by_pod_.emplace(uid, key);
    if (awaiting_.emplace(key, uid).second && entries_.contains(key)) changed_.insert(key);
  }
}

void Claims::NotePod(const std::string& uid) {
  if (by_consumer_.empty() && awaiting_.empty()) return;
  for (Key& key : Under(awaited_by_pod_, uid)) {
    awaited_by_pod_.erase({uid, key});
    awaiting_.erase({key, uid});
    changed_.insert(std::move(key));
  }
  for (Key& key : Under(by_consumer_, uid)) changed_.insert(std::move(key));
}

void Claims::NoteNode(const std::string& node) {
  for (Key& key : Under(by_node_, node)) changed_.insert(std::move(key));
}

std::string Claims::SetPayer(const Key& key, const std::string& uid) {
  std::string before = std::exchange(payers_[key], uid);
  by_payer_.erase({before, key});
  uid.empty() ? void(payers_.erase(key)) : void(by_payer_.emplace(uid, key));
  return before;
}

const Claims::Entry* Claims::Find(const Key& key) const {
  const auto entry = entries_.find(key);
  return entry != entries_.end() ? &entry->second : nullptr;
}

std::vector<std::string> Claims::Awaiting(const Key& key) const { return Under(awaiting_, key); }

Claims::Needs Claims::NeedsOf(
    const std::string& uid, const std::string& ns, std::span<const std::string> names,
    const std::function<bool(const std::string& uid)>& is_in_its_group) const {
  Needs needs;
  if (!inventory_.in_use()) return needs;
  for (const std::string& name : names) {
    const Entry* entry = Find({ns, name});
    if (entry == nullptr) {
      return {name.empty() ? "It waits for a ResourceClaim to be made from its template"
                           : "It waits for the ResourceClaim " + name + " to exist"};
    }
    const ResourceClaim& claim = entry->claim;
    // What kube-scheduler has just allocated for it stays a part of its ticket.
    if (claim.allocated && !by_payer_.contains({uid, {ns, name}})) {
      if (!claim.node.empty()) needs.node = claim.node;
      continue;
    }
    const std::string& first = awaiting_.lower_bound({{ns, name}, ""})->second;
    if (!claim.allocated && first != uid && is_in_its_group(first)) continue;
    for (const ResourceClaim::Request& request : claim.requests) {
      needs.selects |= request.selects;
      const std::string resource = request.exact ? inventory_.ResourceOf(request.device_class) : "";
      if (resource.empty()) continue;
      needs.devices.Add(resource, request.count * inventory_.PartByDefault(request.device_class));
    }
  }
  return needs;
}

PaidDevices Claims::PaidBy(const std::string& uid, const std::string& node) const {
  PaidDevices paid;
  for (const Key& key : Under(by_payer_, uid)) {
    const Entry* entry = Find(key);
    if (entry == nullptr) continue;
    const Resources before = paid.footprint.total;
    inventory_.AddTo(paid.footprint, entry->claim, node);
    paid.quota += QuotaOf(entry->claim);
    if (paid.footprint.total == before) continue;
    std::ranges::remove_copy(entry->claim.consumers, std::back_inserter(paid.sharers), uid);
  }
  paid.quota += paid.footprint.total.WithoutTypeCounters();
  return paid;
}

bool Claims::HasRivals() const {
  return std::ranges::any_of(unallocated_, [&](const Key& key) { return Awaiting(key).empty(); });
}

Resources Claims::QuotaOf(const ResourceClaim& claim) {
  Resources counted;
  for (const ResourceClaim::Request& request : claim.requests) {
    counted.Add(request.device_class + std::string(kClassQuotaSuffix), request.count * kUnit);
  }
  return counted;
}

void Claims::File(const ResourceClaim& claim, bool filed) {
  const Key key(claim.ns, claim.name);
  const auto file = [&](auto& index, const auto& entry) {
    filed ? void(index.insert(entry)) : void(index.erase(entry));
  };
  for (const std::string& uid : claim.consumers) file(by_consumer_, std::pair(uid, key));
  if (!claim.node.empty()) file(by_node_, std::pair(claim.node, key));
  if (!claim.allocated && !claim.ours && !claim.requests.empty()) file(unallocated_, key);
  if (!filed && inventory_.IsContested(claim)) NoteNode(claim.node);  // Its rival may have waited.
  inventory_.Take(claim, filed ? 1 : -1);
  changed_.insert(key);
}

}  // namespace orslot
