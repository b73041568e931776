// Whether a waiting workload could start, by brute force over the API server's objects. It shares
// no search with the Scheduler, and takes from it only the balances and which nodes are reserved.

#pragma once

#include <algorithm>
#include <map>
#include <string>
#include <vector>

#include "tests/unit/support/world.h"

namespace orslot {

class Oracle {
 public:
  explicit Oracle(World& world) : world_(world) {
    for (const NodesView::Node& node : world.scheduler().Nodes().nodes) {
      free_[node.name] = world.Free(node.name);
      if (node.reserved) reserved_.insert(node.name);
    }
  }

  // The first pod of each workload that could, and each that could move to a better shape.
  std::vector<std::string> CouldStart() {
    std::map<std::string, std::vector<const Pod*>> waiting;
    std::map<std::string, int> started;
    std::set<std::string>
        servers;  // A member that ended as one is not done, even if orphaned since.
    for (const auto& [uid, object] : world_.objects()) {
      if (object.pod.member && object.pod.endless) servers.insert(object.pod.member->spec.key);
    }
    for (const auto& [uid, object] : world_.objects()) {
      const Pod& pod = object.pod;
      const std::string& key = pod.member ? pod.member->spec.key : uid;
      const bool is_done = pod.phase == Pod::Phase::kSucceeded && !servers.contains(key);
      if (!pod.node.empty() && (is_done || pod.phase == Pod::Phase::kLive)) ++started[key];
      if (pod.requirements) waiting[key].push_back(&pod);
    }
    std::vector<std::string> could;
    for (const auto& [uid, object] : world_.objects()) {
      if (CanMove(object.pod)) could.push_back(object.pod.ref.ToString());
    }
    for (auto& [key, pods] : waiting) {
      int size = 1;
      for (const Pod* pod : pods) size = std::max(size, pod->pending->group.workers);
      std::erase_if(pods, [](const Pod* pod) { return pod->pending->other_gates; });
      std::ranges::sort(pods, {}, [](const Pod* pod) { return KeyOf(*pod); });
      if (!pods.empty() && pods[0]->pending->group.sizing == GroupSpec::Sizing::kChosen) {
        if (started[key] == 0 && CanSeatAFormation(pods)) could.push_back(pods[0]->ref.ToString());
        continue;
      }
      const size_t missing = std::max(size - started[key], 1);
      if (pods.size() < missing) continue;
      pods.resize(missing);
      if (IsPlannedExactly(pods) && CanSeat(pods)) could.push_back(pods[0]->ref.ToString());
    }
    return could;
  }

 private:
  using Pods = std::span<const Pod* const>;

  static std::pair<int, Time> KeyOf(const Pod& pod) {
    return {-pod.priority, pod.pending->record->lineage.since};
  }

  // The manual promises no best mix where a quota or a balance limits a group's choice of shapes.
  bool IsPlannedExactly(Pods pods) const {
    const std::string& ns = pods[0]->ref.ns;
    const bool limited = world_.quotas().contains(ns) || world_.allocations().contains(ns);
    return !pods[0]->member || !limited || std::ranges::all_of(pods, [](const Pod* pod) {
      return pod->requirements->request->shapes.size() == 1;
    });
  }

  // Its successor is made before its part of the quota is free, and is last in the queue.
  bool CanMove(const Pod& running) {
    if (!running.movable || !running.endless || running.deleting) return false;
    Pod successor = *running.movable;
    if (successor.pending->record->applied.counts[0] > 0) return false;
    successor.requests = {};
    auto pending = std::make_shared<Pending>(*successor.pending);
    pending->record->lineage.replacements = 0;
    successor.pending = std::move(pending);
    return reserved_.empty() && CanSeat(std::array<const Pod*, 1>{&successor}, ShapeBit(0));
  }

  bool CanSeatAFormation(Pods pods) {
    const auto is_pliable = [](const Pod* pod) {
      return pod->pending->replaceable && pod->pending->record->lineage.replacements < 4;
    };
    if (!IsPlannedExactly(pods) || !std::ranges::all_of(pods, is_pliable)) return false;
    return std::ranges::any_of(pods[0]->requirements->request->formations,
                               [&](const Formation& it) {
                                 return CanSeat(std::vector(it.workers.min, pods[0]), it.shapes);
                               });
  }

  bool CanSeat(Pods pods, ShapeSet shapes = kAllShapes) {
    if (pods.empty()) return true;
    const Pod& pod = *pods[0];
    for (const Mix& mix : pod.requirements->request->listed) {
      if ((mix.shapes & shapes) == 0) continue;
      for (auto& [name, free] : free_) {
        const bool on_cards = world_.nodes().at(name).shared_gpus > 0 && mix.demand.total[kGpu] > 0;
        if (!MayUse(pod, name) || !CanTake(pod, mix, name, on_cards)) continue;
        for (const Resources& need : WaysToHold(mix, name, on_cards)) {
          if (!free.Covers(need) || !CanPay(pod, CostOf(mix))) continue;
          free -= need;
          const Amount gained = std::max<Amount>(need[kGpu] - pod.requests[kGpu], 0);
          spent_ += CostOf(mix);
          gpus_gained_ += gained;
          const bool all = CanSeat(pods.subspan(1), shapes);
          gpus_gained_ -= gained;
          spent_ -= CostOf(mix);
          free += need;
          if (all) return true;
        }
      }
    }
    return false;
  }

  // A member of a group that runs goes ahead of older pods.
  bool Rejoins(const Pod& pod) const {
    return pod.member && std::ranges::any_of(world_.objects(), [&](const auto& entry) {
             const Pod& other = entry.second.pod;
             return other.grant && other.member && other.member->spec.key == pod.member->spec.key;
           });
  }

  // A reservation binds only the pods behind its holder, and nobody is ahead of the foremost.
  bool MayUse(const Pod& pod, const std::string& node) const {
    return !reserved_.contains(node) ||
           std::ranges::none_of(world_.objects(), [&](const auto& entry) {
             const Pod& other = entry.second.pod;
             return other.requirements && &other != &pod &&
                    (KeyOf(other) <= KeyOf(pod) ||
                     (other.priority == pod.priority && Rejoins(other)));
           });
  }

  bool CanTake(const Pod& pod, const Mix& mix, const std::string& node, bool on_cards) const {
    const Pending& pending = *pod.pending;
    const AppliedShape& has = pending.record->applied;
    const bool by_claim = world_.HasDriver(node) && mix.demand.total[kGpu] > 0;
    Resources requests = mix.demand.total;
    if (on_cards) requests.Erase(kGpu);
    // The API server leaves the GPUs of claims out of a quota, and orslot counts them.
    if (requests[kGpu] > pod.requests[kGpu])
      requests.Add(kGpu, ClaimedIn(pod.ref.ns) + gpus_gained_);
    if (!world_.WithinQuota(pod.ref.ns, pod.requests, requests)) return false;
    if (mix.counts == has.counts && (on_cards || by_claim) != has.withheld.empty() &&
        by_claim != has.classes->empty()) {
      return true;
    }
    const int limit = static_cast<int>(pod.requirements->request->shapes.size()) + 2;
    return pending.replaceable && pending.record->lineage.replacements < limit;
  }

  Amount ClaimedIn(const std::string& ns) const {
    Amount gpus = 0;
    for (const auto& [name, claim] : world_.claims()) {
      if (claim.ns == ns) gpus += std::ssize(claim.results) * kUnit;
    }
    return gpus;
  }

  std::vector<Resources> WaysToHold(const Mix& mix, const std::string& node, bool on_cards) const {
    Resources need = mix.demand.total;
    need.Set(kPods, kUnit);
    const Amount gpus = need[kGpu];
    if (!on_cards) return gpus % kUnit == 0 ? std::vector{need} : std::vector<Resources>();
    need.Erase(kGpu);
    std::vector<Resources> ways;
    const int cards = world_.nodes().at(node).shared_gpus;
    for (int first = 0; first + (gpus - 1) / kUnit < cards; ++first) {
      Resources& way = ways.emplace_back(need);
      for (Amount left = gpus, card = first; left > 0; left -= kUnit) {
        way.Set(World::Card(static_cast<int>(card++)), std::min(left, kUnit));
      }
    }
    return ways;
  }

  // At the default prices.
  static Credits CostOf(const Mix& mix) {
    const Rate rate =
        (mix.demand.total[kCpu] + 20 * mix.demand.total[kGpu]) * kCreditAnHour / kUnit;
    using std::chrono::minutes;
    return orslot::CostOf(rate, std::max<Duration>(mix.duration.value_or(minutes(10)), minutes(1)));
  }

  bool CanPay(const Pod& pod, Credits cost) const {
    for (const BalanceView& account : world_.scheduler().Balances()) {
      const AllocationSpec& spec = world_.allocations().at(account.ns).spec;
      if (account.ns != pod.ref.ns || spec.when_empty != WhenEmpty::kHold) continue;
      return spent_ + cost <= account.balance - account.reserved;
    }
    return true;
  }

  World& world_;
  std::map<std::string, Resources> free_;
  std::set<std::string> reserved_;
  Credits spent_ = 0;
  Amount gpus_gained_ = 0;  // By the members that are seated, beyond what their quota counts now.
};

}  // namespace orslot
