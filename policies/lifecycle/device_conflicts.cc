#include "policies/lifecycle/device_conflicts.h"

#include <fmt/format.h>

#include <algorithm>
#include <tuple>

namespace orslot {
namespace {

constexpr const char* kLostDevice = "another claim has been allocated the same device";

std::string_view PoolOf(std::string_view device) { return device.substr(0, device.rfind('/')); }

}  // namespace

bool DeviceConflicts::Follow(const Claims::Key& key) {
  const Time now = clock_.now();
  const auto open = [&](const Claims::Key& claim) {
    cases_.try_emplace(claim, Case{now, now});
    next_run_ = now;
  };
  const Entry* entry = claims_.Find(key);
  if (entry == nullptr) {
    cases_.erase(key);
    return false;
  }
  const ResourceClaim& claim = entry->claim;
  // After a refused bind, kube-scheduler deletes the claim that it has made, and leaves it
  // reserved.
  const auto may_run = [&](const std::string& uid) {
    const QueuedPod* pod = queue_.FindPod(uid);
    return bound_.BookingOf(uid) != nullptr || (pod != nullptr && pod->is<state::Binding>());
  };
  if (claim.kept && claim.deleting && !claim.consumers.empty() &&
      std::ranges::none_of(claim.consumers, may_run))
    claims_.Abandon(key);
  bool guards = claim.kept || claim.is_guard();
  if (guards) open(key);
  for (const ResourceClaim::Result& result : claim.results) {
    for (const Claims::Key& loser : LosersOn(result.device)) {
      open(loser);
      guards |= loser == key && RightOf(claim) != Right::kAnothers;
    }
  }
  return guards;
}

void DeviceConflicts::Hear(const Claims::Turnover& turnover) {
  const ResourceClaim::Result& result = turnover.result;
  if (turnover.still_taken && !result.share) outbox_.Emit(action::Guard{result});
  const auto is_beside = [&](const ResourceClaim::Result& other) {
    return PoolOf(other.device) == PoolOf(result.device);
  };
  for (auto& [key, open] : cases_) {
    const Entry* entry = claims_.Find(key);
    if (entry != nullptr && std::ranges::any_of(entry->claim.results, is_beside))
      open.stirred = clock_.now();
  }
}

void DeviceConflicts::Run() {
  if (next_run_ > clock_.now()) return;
  losers_.clear();
  for (auto each = cases_.begin(); each != cases_.end();) {
    const Entry* entry = claims_.Find(each->first);
    if (entry != nullptr && Tend(*entry, each->second)) {
      ++each;
    } else {
      claims_.NoteClaim(each->first);
      each = cases_.erase(each);
    }
  }
  next_run_ = cases_.empty() ? kNever : clock_.now() + kBetweenConflictChecks;
}

std::optional<BindDecision> DeviceConflicts::ObjectionToBinding(const QueuedPod& pod) const {
  using Kind = BindDecision::Kind;
  if (!claims_.inventory().in_use()) return std::nullopt;
  const auto& [ns, pod_name, uid] = pod.ref();
  const std::vector<Claims::Key> reserved = claims_.ReservedFor(uid);
  const std::vector<std::string> named = pod.pending().AllClaims();
  for (const std::string& name : named) {
    if (std::ranges::count(reserved, Claims::Key(ns, name)) == 0)
      return BindDecision{Kind::kWait, "the ResourceClaim " + name + " is not allocated yet"};
  }
  bool has_extended = false;
  bool is_fresh = false;
  for (const Claims::Key& key : reserved) {
    const auto& [claim, allocated_at] = *claims_.Find(key);
    has_extended |= claim.extended;
    const bool is_in_use = RightOf(claim) < Right::kWaiting;
    if (LostBy(claim) != nullptr || (claim.kept && !is_in_use))
      return BindDecision{MayGiveWay(claim) ? Kind::kRefuse : Kind::kWait, kLostDevice};
    if (claim.results.empty() || is_in_use) continue;
    is_fresh |= allocated_at + kBindPatience > clock_.now();
  }
  if (!has_extended && AwaitsExtendedClaim(pod))
    return BindDecision{Kind::kWait, "the ResourceClaim for its request is not allocated yet"};
  // One that has chosen a device before it saw ours taken will soon have written that.
  if (is_fresh && claims_.HasRivals())
    return BindDecision{Kind::kWait, "another scheduler may be allocating the same device"};
  return std::nullopt;
}

DeviceConflicts::Right DeviceConflicts::RightOf(const ResourceClaim& claim) const {
  bool bound = false;
  bool anothers = claim.consumers.empty() && claims_.Awaiting({claim.ns, claim.name}).empty();
  for (const std::string& uid : claim.consumers) {
    const Booking* booking = bound_.BookingOf(uid);
    bound |= booking != nullptr;
    anothers |= booking != nullptr ? !booking->disruption.ours : queue_.FindPod(uid) == nullptr;
  }
  if (claim.kept) return bound ? Right::kBoundAndKept : Right::kWaitingAndKept;
  if (anothers && !claim.ours) return Right::kAnothers;
  return bound ? Right::kBound : Right::kWaiting;
}

std::vector<Claims::Key> DeviceConflicts::LosersOn(const std::string& device) const {
  std::vector<Claims::Key> holders = claims_.HoldersOf(device);
  if (holders.size() < 2) return {};
  std::ranges::stable_sort(holders, {}, [&](const Claims::Key& key) {
    const Entry& entry = *claims_.Find(key);
    return std::tuple(RightOf(entry.claim), entry.allocated_at);
  });
  std::vector<Claims::Key> losers;
  std::vector<const ResourceClaim::Result*> served;
  for (Claims::Key& key : holders) {
    const ResourceClaim& claim = claims_.Find(key)->claim;
    const size_t before = served.size();
    for (const ResourceClaim::Result& result : claim.results) {
      if (result.device == device) served.push_back(&result);
    }
    if (before == 0 || claims_.inventory().CanServe(claim.node, served)) continue;
    served.resize(before);
    losers.push_back(std::move(key));
  }
  return losers;
}

const ResourceClaim::Result* DeviceConflicts::LostBy(const ResourceClaim& claim) const {
  for (const ResourceClaim::Result& result : claim.results) {
    if (std::ranges::count(LosersOn(result.device), Claims::Key(claim.ns, claim.name)) > 0)
      return &result;
  }
  return nullptr;
}

// Once that would not release its devices, or if it cannot be kept.
bool DeviceConflicts::MayGiveWay(const ResourceClaim& claim) const {
  const auto open = cases_.find({claim.ns, claim.name});
  return claim.kept || claim.deleting ||
         (open != cases_.end() && open->second.opened + kBindPatience <= clock_.now());
}

bool DeviceConflicts::AwaitsExtendedClaim(const QueuedPod& pod) const {
  const Ticket& ticket = *pod.ticket();
  const auto& by_claim = cluster_.graph().kind(ticket.node()).supply.claims;
  return !pod.requirements().aliases.empty() ||
         std::ranges::any_of(by_claim, [&](const auto& resource) {
           return resource.second.requestable &&
                  ticket.prepared()->UsageIn(ticket.applied()).requests[resource.first] > 0;
         });
}

bool DeviceConflicts::Tend(const Entry& entry, Case& open) {
  const ResourceClaim& claim = entry.claim;
  if (claim.is_guard()) {
    TendGuard(entry, open);
    return true;
  }
  const ResourceClaim::Result* lost = LostBy(claim);
  if (lost == nullptr) return claim.kept;
  if (!claim.kept && !std::exchange(open.told, true)) Tell(claim, lost->device);
  if (RightOf(claim) == Right::kAnothers) return true;
  if (!claim.kept && !claim.deleting) Ask(action::ChangeClaim::How::kKeep, claim, open);
  if (!MayGiveWay(claim)) return true;
  for (const std::string& uid : claim.consumers) {
    if (bound_.BookingOf(uid) != nullptr) losers_.insert(uid);
  }
  outbox_.Emit(action::ResumeBinds{claim.consumers});
  return true;
}

void DeviceConflicts::Tell(const ResourceClaim& claim, const std::string& device) {
  const PodRef ref{claim.ns, claim.name, claim.uid};
  outbox_.Emit(action::DeviceConflict{ref});
  action::Notice notice{
      "ResourceClaim",
      ref,
      true,
      "DeviceConflict",
      fmt::format("The device {} has been allocated to another claim too. {}", device,
                  RightOf(claim) == Right::kAnothers
                      ? "Neither is for a pod of orslot's, so both stay"
                      : "This pod gives way, and gets another"),
      "resource.k8s.io/v1"};
  std::vector<std::string> uids = claims_.Awaiting({claim.ns, claim.name});
  uids.insert(uids.begin(), claim.consumers.begin(), claim.consumers.end());
  const Booking* booking = uids.empty() ? nullptr : bound_.BookingOf(uids[0]);
  const QueuedPod* waiting = uids.empty() ? nullptr : queue_.FindPod(uids[0]);
  if (booking != nullptr || waiting != nullptr) {
    std::tie(notice.kind, notice.api_version) = std::pair("Pod", "v1");
    notice.object = booking != nullptr ? booking->pod() : waiting->ref();
  }
  outbox_.Emit(std::move(notice));
}

void DeviceConflicts::TendGuard(const Entry& entry, Case& open) {
  const ResourceClaim& claim = entry.claim;
  const Time now = clock_.now();
  const std::vector<std::string> awaiting = claims_.Awaiting({claim.ns, claim.name});
  const bool awaited = !awaiting.empty();
  // Its pod is held back for a moment, so that a new guard stands before kube-scheduler tries it.
  if (claim.kept && !claim.allocated && entry.allocated_at + kBetweenConflictChecks > now) return;
  // kube-scheduler counts shares rightly.
  const auto is_share = [](const ResourceClaim::Result& it) { return it.share.has_value(); };
  if ((claim.kept || claim.allocated) && std::ranges::all_of(claim.results, is_share))
    return Release(claim, awaited, open);

  QueuedPod* const pod = awaited ? queue_.FindPod(awaiting[0]) : nullptr;
  if (pod != nullptr && (pod->is<state::Binding, state::Replacing, state::Failing>())) return;
  const bool has_ticket = pod != nullptr && pod->ticket() != nullptr;
  if (pod != nullptr && claim.ours && claim.allocated && pod->MutabilityAt(now).replaceable) {
    if (has_ticket) tickets_.Return(*pod, kLostDevice);
    return replacement_.Withdraw(*pod, kLostDevice);
  }

  // A release must not cross an allocation that is under way.
  if (open.stirred + kBindPatience > now) return;
  const bool is_needed = std::ranges::any_of(
      claim.results, [&](const auto& it) { return !claims_.HoldersOf(it.device).empty(); });
  if (is_needed) {
    // A new guard can relieve it, if no other scheduler would take the device in between. Where our
    // pod has found room, that scheduler's pods are not waiting for any.
    const bool is_in_the_way = awaited || !claims_.IdlePartOf(claim).results.empty() ||
                               (claim.kept && open.opened + kGuardRelieved <= now);
    const bool is_safe = has_ticket || !claims_.HasWaitingRivals();
    if (!(is_in_the_way && is_safe) && !claims_.IsBeingFreed({claim.ns, claim.name})) return;
  }
  Release(claim, awaited, open);
}

// Takes the next step. Each is seen in the claim before the one after it.
void DeviceConflicts::Release(const ResourceClaim& claim, bool awaited, Case& open) {
  using How = action::ChangeClaim::How;
  if (claim.allocated) {  // Unlike a deletion, this has kube-scheduler try its waiting pods.
    claims_.BeginFreeing({claim.ns, claim.name});
    Ask(How::kDeallocate, claim, open);
  } else if (claim.kept) {
    Ask(How::kLetGo, claim, open);
  } else if (!awaited) {
    Ask(How::kDelete, claim, open);
  }
}

void DeviceConflicts::Ask(action::ChangeClaim::How how, const ResourceClaim& claim, Case& open) {
  if (open.asked == claim.version && open.asked_until > clock_.now()) return;
  open.asked = claim.version;
  open.asked_until = clock_.now() + kBetweenEvictionTries;
  outbox_.Emit(action::ChangeClaim{how, {claim.ns, claim.name, claim.uid}, claim.version});
}

}  // namespace orslot
