// The ResourceClaims, and which pods have to do with each. An allocated claim counts as a part of
// one pod, its payer, so pods that share a claim pay for it once.

#pragma once

#include <functional>
#include <map>
#include <set>
#include <span>
#include <string>
#include <utility>

#include "model/api/time.h"
#include "model/graph/graph.h"
#include "model/pod/pod.h"
#include "policies/state/devices/device_inventory.h"

namespace orslot {

// What the claims that a bound pod pays for come to.
struct PaidDevices {
  Footprint footprint;
  Resources quota;                   // As a ResourceQuota counts them.
  std::vector<std::string> sharers;  // The UIDs of the other pods that must end to free them.
  bool operator==(const PaidDevices&) const = default;
};

class Claims {
 public:
  using Key = std::pair<std::string, std::string>;  // Namespace and name.
  struct Entry {
    ResourceClaim claim;
    Time allocated_at;  // When we heard of that.
  };
  // Of a waiting pod's own claims.
  struct Needs {
    std::string missing;   // Why it cannot start yet, if one does not exist.
    Resources devices;     // Sure to be allocated for it.
    Resources most;        // That can be.
    bool selects = false;  // Only kube-scheduler can tell which devices would serve.
    std::string node;      // To which one is tied.

    void AddTo(PodRequirements& requirements) const;
  };

  // A device that a claim has been allocated, or has let go of.
  struct Turnover {
    ResourceClaim::Result result;
    bool still_taken = false;  // It was let go of while another claim had it.
  };

  explicit Claims(const SchedulerConfig& config) : inventory_(config) {}

  DeviceInventory& inventory() { return inventory_; }
  const DeviceInventory& inventory() const { return inventory_; }

  void Set(ResourceClaim claim, Time now);
  void Remove(const Key& key);
  // The waiting pod names these claims. It is remembered until NotePod.
  void Await(const std::string& uid, const std::string& ns, std::span<const std::string> names);
  // The pod has been bound, has ended or has gone.
  void NotePod(const std::string& uid);
  // Its devices may be others now.
  void NoteNode(const std::string& node);
  void NoteClaim(const Key& key) { changed_.insert(key); }
  // As if it were reserved for no pod, until it next changes.
  void Abandon(const Key& key);
  // A kept claim is about to be deallocated.
  void BeginFreeing(const Key& key);
  // Of a pod that waits for another scheduler. It is remembered until NotePod or ForgetRivals.
  void NoteRival(const Pod& pod);
  bool IsRival(const std::string& uid) const { return rivals_.contains(uid); }
  void ForgetRivals() { rivals_.clear(); }
  std::vector<Turnover> TakeTurnover() { return std::exchange(turnover_, {}); }
  // The claims whose payers, or whose pods' needs, may have changed.
  std::set<Key> TakeChanged() { return std::exchange(changed_, {}); }
  bool has_changes() const { return !changed_.empty() || inventory_.has_changes(); }
  // Returns the one that it had. Also for a claim that has been removed.
  std::string SetPayer(const Key& key, const std::string& uid);

  // Null if there is none.
  const Entry* Find(const Key& key) const;
  // From BeginFreeing, or its deallocation, until it is no longer kept.
  bool IsBeingFreed(const Key& key) const;
  // Those that have been allocated the device, but for guards.
  std::vector<Key> HoldersOf(const std::string& device) const;
  // A guard, with only those of its devices that no other claim has.
  ResourceClaim IdlePartOf(ResourceClaim guard) const;
  std::vector<Key> ReservedFor(const std::string& uid) const;
  // The UIDs of the waiting pods that name it.
  std::vector<std::string> Awaiting(const Key& key) const;
  // Of the members of a group that name one claim, the first stands for all.
  Needs NeedsOf(const std::string& uid, const std::string& ns, std::span<const std::string> names,
                const std::function<bool(const std::string& uid)>& is_in_its_group) const;
  // An alias is a plain request for a class whose devices count as another resource, by a name that
  // no node offers itself.
  bool HasAliases(const PodRequirements& requirements, const Graph& graph) const;
  void ResolveAliases(PodRequirements& requirements, const Graph& graph) const;
  PaidDevices PaidBy(const std::string& uid, const std::string& node) const;
  // Whether another scheduler may be allocating a claim at this moment.
  bool HasRivals() const;
  // Whether it has a pod that would take a device as soon as one is free.
  bool HasWaitingRivals() const;

  // What the API server's quota counts of a claim.
  static Resources QuotaOf(const ResourceClaim& claim);

 private:
  template <typename From, typename To>
  using Index = std::set<std::pair<From, To>>;

  void Add(const ResourceClaim::Request& request, Needs& needs) const;
  std::string ClassAliasedBy(std::string_view resource, const Graph& graph) const;
  void File(const ResourceClaim& claim, bool filed);
  void NoteTurnover(const ResourceClaim& claim, bool released);

  DeviceInventory inventory_;
  std::map<Key, Entry> entries_;
  std::map<Key, std::string> payers_;
  Index<std::string, Key> by_payer_;
  Index<std::string, Key> by_consumer_;
  Index<std::string, Key> by_node_;
  Index<std::string, Key> by_device_;
  Index<std::string, Key> awaited_by_pod_;
  Index<Key, std::string> awaiting_;
  std::set<Key> unallocated_;  // That are not ours.
  std::set<Key> freeing_;
  std::map<std::string, Resources>
      rivals_;  // By UID: their extended resources, or none if by claims.
  std::set<Key> changed_;
  std::vector<Turnover> turnover_;
};

}  // namespace orslot
