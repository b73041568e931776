// The kube-scheduler of a World.

#include "tests/unit/support/world.h"

#include <algorithm>
#include <utility>

#include "extender/writes/bodies.h"
#include "tests/unit/support/pod_status.h"

namespace orslot {
namespace {

using namespace std::chrono_literals;

bool ShunsRivals(const Pod& pod) {
  if (!pod.requirements) return false;
  const PodTerms& terms = pod.requirements->rules->anti_affinity;
  return !terms.empty() && terms[0].topology_key.empty();
}

std::string Unschedulable(const std::string& message) {
  const JsonObject condition{
      {"type", "PodScheduled"}, {"reason", "Unschedulable"}, {"message", message}};
  return StatusPatch({{"conditions", JsonArray{condition}}});
}

}  // namespace

void World::RetryUnschedulable() {
  for (const auto& [uid, object] : objects_) {
    if (IsVisible(object.pod)) active_.insert(uid);
  }
}

void World::Schedule(const Pod& pod) {
  std::vector<std::string_view> offered;
  for (const auto& [name, node] : nodes_) {
    if (Feasible(pod, name, {})) offered.push_back(name);
  }
  if (std::exchange(vain_tries, std::max(vain_tries - 1, 0)) > 0) offered.clear();
  const Filtered filtered = offered.empty() ? Filtered() : scheduler_->Filter(pod, offered);
  std::vector<std::string> passed;
  for (size_t i = 0; i < offered.size(); ++i) {
    if (filtered.verdicts[i] == Filtered::kPasses) passed.emplace_back(offered[i]);
  }
  if (passed.empty()) {
    const char* own =
        pod.pending->our_claim.empty() ? "no node fits" : "cannot allocate all claims";
    api_.Merge(pod.ref, Unschedulable(offered.empty() ? own : filtered.reasons.at(0)));
    if (claims_.contains(pod.pending->our_claim) && claims_.at(pod.pending->our_claim).allocated) {
      Unreserve(pod.pending->our_claim, /*deallocate=*/true);
    } else if (pod.priority > 0) {
      Preempt(pod);
    }
  } else if (faults_ && Draw(10) == 0) {
    active_.insert(pod.ref.uid);  // The bind never comes.
  } else {
    assumed_[pod.ref.uid] = passed[Draw(passed.size())];
    to_bind_.insert(pod.ref.uid);
    Allocate(pod, assumed_[pod.ref.uid]);
  }
}

bool World::Feasible(const Pod& pod, const std::string& node,
                     const std::vector<std::string>& without) const {
  const std::optional<AdmissionRecord>& record = pod.pending->record;
  if (record && !record->pinned.empty() && record->pinned != node) return false;
  if (!ClaimFits(pod, node)) return false;
  Resources free = nodes_.at(node).allocatable;
  for (const auto& [uid, object] : objects_) {
    if (!Holds(object.pod) || object.pod.node != node || std::ranges::count(without, uid) > 0)
      continue;
    if (ShunsRivals(pod) && rivals_.contains(uid)) return false;
    free -= object.pod.requests;
  }
  return free.Covers(pod.requests);
}

// It takes all the pods of lower priority from a node, where the real one spares what it can.
void World::Preempt(const Pod& pod) {
  std::vector<Victims> candidates;
  for (const auto& [name, node] : nodes_) {
    Victims victims{name};
    for (const auto& [uid, object] : objects_) {
      const Pod& other = object.pod;
      if (other.node == name && Holds(other) && other.priority < pod.priority)
        victims.uids.push_back(uid);
    }
    if (!Feasible(pod, name, {}) && Feasible(pod, name, victims.uids))
      candidates.push_back(victims);
  }
  if (candidates.empty()) return;
  const std::vector<bool> worthwhile = scheduler_->Preempt(pod, candidates);
  const auto chosen = std::find(worthwhile.begin(), worthwhile.end(), true);
  if (chosen == worthwhile.end()) return;
  const Victims& victims = candidates[chosen - worthwhile.begin()];
  api_.Merge(pod.ref, StatusPatch({{"nominatedNodeName", victims.node}}));
  for (const std::string& uid : victims.uids) {
    const Object victim = objects_.at(uid);
    if (!victim.work.empty()) ++works_.at(victim.work).evicted;
    api_.Delete(victim.pod.ref);
  }
}

void World::Bind(const PodRef& pod, const std::string& node) {
  const BindDecision decision = scheduler_->Bind(pod.uid, node);
  if (decision.kind == BindDecision::Kind::kWait) {
    parked_[pod.uid] = now_ + 4s;
  } else if (decision.kind != BindDecision::Kind::kBind) {
    GiveUp(pod.uid);
  } else {
    Send("bind " + pod.uid, [=, this](int /*attempt*/) {
      if (nodes_.contains(node)) api_.Call(BindingRequest(pod, node, decision.grant));
      const bool bound = objects_.contains(pod.uid) && objects_.at(pod.uid).pod.node == node;
      const Outcome failure = Draw(2) == 0 ? Outcome::kRefused : Outcome::kFailed;
      scheduler_->Bound(pod.uid, bound ? Outcome::kDone : failure);
      if (!bound) GiveUp(pod.uid);
      return true;
    });
  }
}

void World::GiveUp(const std::string& uid) {
  assumed_.erase(uid);
  active_.insert(uid);
  if (claim_of_.contains(uid) && objects_.contains(uid) && objects_.at(uid).pod.node.empty()) {
    Unreserve(claim_of_.at(uid), /*deallocate=*/false);
  }
}

}  // namespace orslot
