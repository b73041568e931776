#include "policies/state/devices/claims.h"

#include <algorithm>

namespace orslot {
namespace {

constexpr int kMostResults = 32;  // The API server's limit on one claim's devices.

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
  if (!kept.allocated || kept.uid != claim.uid || kept.results != claim.results) {
    allocated_at = now;
    NoteTurnover(kept, /*released=*/true);
    NoteTurnover(claim, /*released=*/false);
  }
  if (!claim.kept) freeing_.erase(key);
  kept = std::move(claim);
  File(kept, true);
}

void Claims::Remove(const Key& key) {
  const auto entry = entries_.extract(key);
  if (!entry) return;
  freeing_.erase(key);
  File(entry.mapped().claim, false);
  NoteTurnover(entry.mapped().claim, /*released=*/true);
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
  rivals_.erase(uid);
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

void Claims::Abandon(const Key& key) {
  ResourceClaim& claim = entries_.at(key).claim;
  File(claim, false);
  claim.consumers.clear();
  File(claim, true);
}

void Claims::BeginFreeing(const Key& key) {
  if (freeing_.insert(key).second) changed_.insert(key);
}

void Claims::NoteRival(const Pod& pod) {
  Resources extended;
  for (const auto& [name, amount] : pod.requests) {
    if (IsExtended(name) || name.starts_with(kClassResourcePrefix)) extended.Add(name, amount);
  }
  if (pod.pending->other_gates || (extended.empty() && !pod.has_claims)) return;
  rivals_[pod.ref.uid] = pod.has_claims ? Resources() : std::move(extended);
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

bool Claims::IsBeingFreed(const Key& key) const {
  const Entry* entry = Find(key);
  return entry != nullptr && entry->claim.kept &&
         (!entry->claim.allocated || freeing_.contains(key));
}

std::vector<Claims::Key> Claims::HoldersOf(const std::string& device) const {
  return Under(by_device_, device);
}

ResourceClaim Claims::IdlePartOf(ResourceClaim guard) const {
  std::erase_if(guard.results, [&](const auto& it) { return !HoldersOf(it.device).empty(); });
  return guard;
}

std::vector<Claims::Key> Claims::ReservedFor(const std::string& uid) const {
  return Under(by_consumer_, uid);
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
    if (claim.allocated && !claim.is_guard() && !by_payer_.contains({uid, {ns, name}})) {
      if (!claim.node.empty()) needs.node = claim.node;
      continue;
    }
    const std::string& first = awaiting_.lower_bound({{ns, name}, ""})->second;
    if (!claim.allocated && first != uid && is_in_its_group(first)) continue;
    for (const ResourceClaim::Request& request : claim.requests) Add(request, needs);
  }
  return needs;
}

void Claims::Add(const ResourceClaim::Request& request, Needs& needs) const {
  Resources most;
  std::optional<Amount> least;
  for (const ResourceClaim::Option& option : request) {
    needs.selects |= option.selects || option.all;
    const Resources amounts = inventory_.AmountsFor(option);
    if (amounts.empty()) least = 0;  // Its devices count as no resource.
    for (const auto& [resource, amount] : amounts) {
      least = std::min(least.value_or(amount), amount);
      most.RaiseTo({{resource, option.all ? kMostResults * kUnit : amount}});
    }
  }
  needs.most += most;
  if (most.size() == 1 && least > 0) needs.devices.Add((*most.begin()).name, *least);
  needs.selects |= most.size() > 1;
}

std::string Claims::ClassAliasedBy(std::string_view resource, const Graph& graph) const {
  const std::string device_class = inventory_.ClassAliasedBy(resource);
  const auto offers = [&](const auto& kind) { return kind.first.recovered.free[resource] > 0; };
  return device_class.empty() || std::ranges::any_of(graph.kinds(), offers) ? "" : device_class;
}

bool Claims::HasAliases(const PodRequirements& requirements, const Graph& graph) const {
  const Sizing& sizing = requirements.sizing;
  return inventory_.in_use() &&
         std::ranges::any_of(sizing.Effective(sizing.container.requests), [&](const auto& entry) {
           return !ClassAliasedBy(entry.name, graph).empty();
         });
}

void Claims::ResolveAliases(PodRequirements& requirements, const Graph& graph) const {
  Needs needs;
  const Sizing& sizing = requirements.sizing;
  for (const auto& [name, amount] : sizing.Effective(sizing.container.requests)) {
    const std::string device_class = ClassAliasedBy(name, graph);
    if (device_class.empty()) continue;
    requirements.aliases.push_back(name);
    Add({{device_class, static_cast<int>(std::min(amount / kUnit, kMostDevicesAsked)), false,
          /*selects=*/true}},
        needs);
  }
  needs.AddTo(requirements);
}

void Claims::Needs::AddTo(PodRequirements& requirements) const {
  requirements.claimed += devices;
  requirements.claims_select |= selects;
  for (const auto& [name, amount] : most) {
    if (amount > devices[name]) requirements.may_claim.Edit().Add(name, amount - devices[name]);
  }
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
  return HasWaitingRivals() ||
         std::ranges::any_of(unallocated_, [&](const Key& key) { return Awaiting(key).empty(); });
}

bool Claims::HasWaitingRivals() const {
  return std::ranges::any_of(rivals_, [&](const auto& rival) {
    return rival.second.empty() || inventory_.IsAnyRequestable(rival.second);
  });
}

Resources Claims::QuotaOf(const ResourceClaim& claim) {
  Resources counted;
  for (const ResourceClaim::Request& request : claim.requests) {
    Resources most;
    for (const ResourceClaim::Option& option : request) {
      most.RaiseTo({{option.device_class + std::string(kClassQuotaSuffix),
                     (option.all ? kMostResults : option.count) * kUnit}});
    }
    counted += most;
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
  changed_.insert(key);
  if (claim.is_guard()) return;
  for (const auto& result : claim.results) file(by_device_, std::pair(result.device, key));
  inventory_.Take(claim, filed ? 1 : -1);
}

void Claims::NoteTurnover(const ResourceClaim& claim, bool released) {
  for (const ResourceClaim::Result& result : claim.results) {
    turnover_.push_back({result, released && !HoldersOf(result.device).empty()});
  }
}

}  // namespace orslot
