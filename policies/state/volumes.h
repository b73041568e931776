// The PersistentVolumeClaims, their volumes and their classes, and which waiting pods name each.

#pragma once

#include <map>
#include <set>
#include <span>
#include <string>
#include <utility>

#include "model/api/volumes.h"
#include "model/pod/pod.h"

namespace orslot {

class Volumes {
 public:
  void Set(PersistentVolumeClaim claim);
  void Set(PersistentVolume volume);
  void Set(StorageClass storage_class);
  void RemoveClaim(const std::string& ns, const std::string& name);
  void RemoveVolume(const std::string& name);
  void RemoveClass(const std::string& name);
  void Ignore() { ignored_ = true; }

  // Adds to `requirements` what kube-scheduler demands for a pod's volumes. Returns why it would
  // not schedule the pod at all yet, or "".
  std::string Confine(const PodRef& pod, const Pending& pending,
                      PodRequirements& requirements) const;

  // The waiting pod has these volumes. It is remembered until Forget.
  void Await(const PodRef& pod, std::span<const VolumeUse> uses);
  void Forget(const std::string& uid);
  // The UIDs of those for which Confine may now say something else.
  std::set<std::string> TakeChanged() { return std::exchange(changed_, {}); }
  bool has_changes() const { return !changed_.empty(); }

 private:
  using Key = std::pair<std::string, std::string>;  // A claim's namespace and name.

  std::string Confine(const PersistentVolumeClaim& claim, std::vector<Constraints>& nodes) const;
  void NoteChange(const Key& key);
  void NoteVolumeChange(const std::string& name);
  void NoteClassChange(const std::string& name);

  std::map<Key, PersistentVolumeClaim> claims_;
  std::map<std::string, PersistentVolume> volumes_;
  std::map<std::string, StorageClass> classes_;
  std::set<std::pair<std::string, Key>> by_volume_;
  std::map<Key, std::set<std::string>> awaiting_;
  std::map<std::string, std::vector<Key>> awaited_;  // By UID.
  std::set<std::string> changed_;
  bool ignored_ = false;
};

}  // namespace orslot
