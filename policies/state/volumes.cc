#include "policies/state/volumes.h"

#include <algorithm>

#include "model/text/error.h"

namespace orslot {

void Volumes::Set(PersistentVolumeClaim claim) {
  const Key key(claim.ns, claim.name);
  if (const auto known = claims_.find(key); known != claims_.end() && known->second == claim)
    return;
  RemoveClaim(key.first, key.second);
  by_volume_.emplace(claim.volume, key);
  claims_.emplace(key, std::move(claim));
}

void Volumes::Set(PersistentVolume volume) {
  const auto [known, is_new] = volumes_.try_emplace(volume.name);
  if (!is_new && known->second == volume) return;
  known->second = std::move(volume);
  NoteVolumeChange(known->first);
}

void Volumes::Set(StorageClass storage_class) {
  const auto [known, is_new] = classes_.try_emplace(storage_class.name);
  if (!is_new && known->second == storage_class) return;
  known->second = std::move(storage_class);
  NoteClassChange(known->first);
}

void Volumes::RemoveClaim(const std::string& ns, const std::string& name) {
  const Key key(ns, name);
  if (const auto removed = claims_.extract(key)) by_volume_.erase({removed.mapped().volume, key});
  NoteChange(key);
}

void Volumes::RemoveVolume(const std::string& name) {
  volumes_.erase(name);
  NoteVolumeChange(name);
}

void Volumes::RemoveClass(const std::string& name) {
  classes_.erase(name);
  NoteClassChange(name);
}

std::string Volumes::Confine(const PodRef& pod, const Pending& pending,
                             PodRequirements& requirements) const {
  if (ignored_) return "";
  std::string problem;
  std::vector<Constraints>& nodes = requirements.volumes;
  // A successor must keep its ticket while its claims are made, as those of the pod that it
  // replaces were.
  const bool is_successor = pending.record && pending.record->lineage.replacements > 0;
  for (const auto& [name, ephemeral] : pending.volumes) {
    const auto claim = claims_.find({pod.ns, name});
    std::string its = claim == claims_.end()
                          ? (ephemeral ? "has not been made yet" : "does not exist")
                      : ephemeral && claim->second.owner != pod.uid ? "was not made for this pod"
                                                                    : Confine(claim->second, nodes);
    if (problem.empty() && !its.empty() && !(ephemeral && is_successor))
      problem = "Its PersistentVolumeClaim " + Quote(name) + " " + its;
    if (claim == claims_.end() || !claim->second.one_pod) continue;
    requirements.rules.Edit().sole_volumes.push_back(
        TermForLabel(LabelOfVolumeClaim(name), kWholeCluster, pod.ns));
  }
  std::erase(nodes, Constraints());
  std::sort(nodes.begin(), nodes.end());
  nodes.erase(std::unique(nodes.begin(), nodes.end()), nodes.end());
  return problem;
}

void Volumes::Await(const PodRef& pod, std::span<const VolumeUse> uses) {
  const auto [awaited, is_new] = awaited_.try_emplace(pod.uid);
  if (!is_new) return;  // A pod's volumes never change.
  for (const VolumeUse& use : uses)
    awaiting_[awaited->second.emplace_back(pod.ns, use.claim)].insert(pod.uid);
}

void Volumes::Forget(const std::string& uid) {
  const auto awaited = awaited_.extract(uid);
  if (!awaited) return;
  for (const Key& key : awaited.mapped()) {
    awaiting_[key].erase(uid);
    if (awaiting_[key].empty()) awaiting_.erase(key);
  }
}

std::string Volumes::Confine(const PersistentVolumeClaim& claim,
                             std::vector<Constraints>& nodes) const {
  if (claim.deleting) return "is being deleted";
  if (claim.lost) return "has lost its volume";
  if (claim.bound) {
    const auto volume = volumes_.find(claim.volume);
    if (volume == volumes_.end()) return "is bound to a PersistentVolume that does not exist";
    std::ranges::copy(volume->second.nodes, std::back_inserter(nodes));
    return "";
  }
  const auto storage_class = classes_.find(claim.storage_class);
  if (storage_class == classes_.end() || !storage_class->second.binds_late ||
      !claim.volume.empty()) {
    return "is not bound yet";
  }
  nodes.push_back(storage_class->second.nodes);
  if (!claim.selected_node.empty())
    nodes.push_back({.affinity = {{NodeRequirement::IsNamed(claim.selected_node)}}});
  return "";
}

void Volumes::NoteChange(const Key& key) {
  const auto pods = awaiting_.find(key);
  if (pods != awaiting_.end()) changed_.insert(pods->second.begin(), pods->second.end());
}

void Volumes::NoteVolumeChange(const std::string& name) {
  for (auto it = by_volume_.lower_bound({name, {}}); it != by_volume_.end() && it->first == name;
       ++it) {
    NoteChange(it->second);
  }
}

void Volumes::NoteClassChange(const std::string& name) {
  for (const auto& [key, pods] : awaiting_) {
    const auto claim = claims_.find(key);
    if (claim != claims_.end() && claim->second.storage_class == name) NoteChange(key);
  }
}

}  // namespace orslot
