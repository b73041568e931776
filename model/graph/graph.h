// The resource graph: cluster > zone > rack > node > socket > pools, and who holds what.
//
// Searches visit thousands of nodes, so the graph keeps what they read in two compact forms: nodes
// that are alike and equally full share one State, and the nodes that a set of constraints allows
// are worked out once and kept current.

#pragma once

#include <map>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "model/api/node.h"
#include "model/api/time.h"
#include "model/graph/name_index.h"
#include "model/graph/node_kind.h"
#include "model/graph/suitability.h"

namespace orslot {

using NodeId = uint32_t;

// A part of a node that a pod or a ticket has.
struct NodeUsage {
  NodeId node = 0;
  int32_t priority = 0;
  Footprint footprint;
  Time since;
  Time until = kNever;  // By its declared duration.
  bool daemon = false;
  bool endless = false;
  bool ticket = false;
};

struct Node {
  NodeSpec spec;
  bool present = false;  // Pods can name a node before it is known, and after it has gone.
  std::string zone;
  std::string rack;
  std::vector<const NodeUsage*> usages;
  std::map<int32_t, Resources> held_by_priority;  // The usages' totals. Some may be zero.
};

class Graph {
 public:
  struct State {
    const NodeKind* kind = nullptr;
    Room room;
    bool operator==(const State&) const = default;
  };

  // The two amounts that rule out most nodes of a full cluster. They lie in one array, where rooms
  // are scattered over memory.
  struct Glance {
    Amount cores = 0;
    Amount gpus = 0;
  };

  struct KnownType {
    DeviceTypePtr type;
    bool must_be_named = false;  // On some node: see Supply::ByClaim::needs_type.
    bool beside_others = false;  // Some node has other types of its resource too.
    bool operator==(const KnownType&) const = default;
  };

  explicit Graph(GraphOptions options);
  Graph(const Graph&) = delete;
  Graph& operator=(const Graph&) = delete;

  // Returns false if nothing changed.
  bool SetNode(NodeSpec spec);
  void RemoveNode(NodeId id);
  // Sockets from a NodeResourceTopology; none to forget them. The node's annotation wins.
  void SetTopology(const std::string& node, std::vector<Resources> sockets);
  // What the node's ResourceSlices offer. Returns false if nothing changed.
  bool SetDevices(const std::string& node, std::vector<DeviceStock> stocks);
  // What those two were last given.
  std::vector<Resources> TopologyOf(const std::string& node) const;
  std::vector<DeviceStock> DevicesOf(const std::string& node) const;
  bool HasDevices(const std::string& node, std::string_view resource) const;
  // Adds to GraphOptions::kind_labels.
  void TellKindsBy(const std::string& label);

  // The id for `name`, which need not be present. It lasts while the node or a usage on it does.
  NodeId Mention(const std::string& name);
  // Present nodes only.
  std::optional<NodeId> Find(std::string_view name) const;

  // `usage` must stay where it is, with its node and footprint, until it is removed. It is added
  // whether or not it fits: the cluster's facts are not ours to refuse.
  void Add(const NodeUsage& usage);
  // `gains` is false if another usage is about to take just its room.
  void Remove(const NodeUsage& usage, bool gains = true);

  // The present nodes in a fixed order, which breaks ties.
  const std::vector<NodeId>& ids() const { return present_; }
  size_t id_limit() const { return nodes_.size(); }
  const Node& node(NodeId id) const { return nodes_[id]; }
  const NodeKind& kind(NodeId id) const { return *states_[id].kind; }
  const Room& room(NodeId id) const { return states_[id].entry->first.room; }
  Glance GlanceAt(const Resources& amounts) const {
    return {amounts[kCpu], amounts[options_.gpu_resource]};
  }
  bool MayHaveRoom(NodeId id, Glance need) const {
    return states_[id].free.cores >= need.cores && states_[id].free.gpus >= need.gpus;
  }
  // For a loop that is about to read these nodes' rooms, and would spend most of its time waiting
  // for memory: first a room is fetched, and some turns later its amounts.
  [[gnu::always_inline]] void Prefetch(std::span<const NodeId> coming) const {
    constexpr size_t kTurnsAhead = 4;
    if (coming.size() <= 2 * kTurnsAhead) return;
    __builtin_prefetch(&room(coming[2 * kTurnsAhead]));
    room(coming[kTurnsAhead]).free.Prefetch();
  }
  // Equal for nodes of one kind with equal room, and at most id_limit().
  uint32_t state_number(NodeId id) const { return states_[id].number; }
  // Each kind, with the number of its nodes. Absent nodes are of a kind that has nothing.
  const std::map<NodeKind, int>& kinds() const { return kinds_; }
  // Each distinct NodeKind::supply, with the number of its kinds.
  const std::map<Supply, int>& supplies() const { return supplies_; }
  // What a new node would most likely have: claims for what no node lets a pod request.
  Supply SupplyOfNewNodes() const;
  // Every type that a node has had, by its counter.
  const std::map<std::string, KnownType>& device_types() const { return device_types_; }
  uint64_t device_types_version() const { return device_types_version_; }
  // Into which any node has split a card, and still offers them by a whole card's name.
  int64_t most_parts() const { return most_parts_; }
  // Changes whenever kinds() does.
  uint64_t kinds_version() const { return kinds_version_; }
  const GraphOptions& options() const { return options_; }

  // The room that the node would have if the usages for which `gone` is true had ended.
  template <typename Predicate>
  Room RoomWithout(NodeId id, Predicate gone) const {
    Room room = kind(id).empty;
    for (const NodeUsage* usage : nodes_[id].usages) {
      if (!gone(*usage)) Apply(*usage, room);
    }
    return room;
  }
  // False if `need` would not fit even without the usages below `priority`. Visits no usage.
  bool MayHaveRoomAtPriority(NodeId id, const Resources& need, int32_t priority) const;
  static void Apply(const NodeUsage& usage, Room& room);

  // As Suitabilities::For. Each stays current for as long as the caller keeps it.
  std::vector<Suitabilities::Ptr> SuitabilitiesFor(const Constraints& own,
                                                   std::span<const Constraints> added) {
    return suitabilities_.For(own, added, nodes_);
  }

  // Grows with each change to a node's room, kind or gains. A node whose `changed_at` is no later
  // than an earlier version is as it was then.
  uint64_t version() const { return version_; }
  uint64_t changed_at(NodeId id) const { return changed_at_[id]; }

  // The nodes that may serve what they did not at the last call.
  std::vector<NodeId> TakeGains();
  bool has_gains() const { return !gains_.empty(); }
  void NoteGain(NodeId id);
  void NoteGainEverywhere();

 private:
  struct Shared {
    uint32_t number = 0;
    int nodes = 0;
  };
  struct StateHash {
    size_t operator()(const State& state) const;
  };
  using States = std::unordered_map<State, Shared, StateHash>;
  // What searches read of each node, side by side.
  struct StateRef {
    States::value_type* entry = nullptr;
    const NodeKind* kind = nullptr;
    uint32_t number = 0;
    bool present = false;
    Glance free;
  };

  NodeKind Classify(const Node& node);
  void Rebuild(NodeId id);
  void Recount(NodeId id, const NodeKind& kind);
  template <typename Change>
  void ChangeState(NodeId id, Change change);
  void ForgetIfUnused(NodeId id);

  GraphOptions options_;
  std::vector<Node> nodes_;
  std::vector<StateRef> states_;
  std::vector<NodeId> present_;
  std::vector<NodeId> spare_ids_;
  NameIndex id_by_name_;
  std::map<std::string, std::vector<Resources>> topologies_;
  std::map<NodeKind, int> kinds_;
  std::map<std::string, std::vector<DeviceStock>> devices_;
  std::map<std::string, KnownType> device_types_;
  uint64_t device_types_version_ = 0;
  int64_t most_parts_ = 1;
  std::map<Supply, int> supplies_;
  uint64_t kinds_version_ = 0;
  States shared_states_;
  std::vector<uint32_t> spare_numbers_;
  Suitabilities suitabilities_;
  uint64_t version_ = 0;
  std::vector<uint64_t> changed_at_;
  std::vector<NodeId> gains_;
  std::vector<bool> gained_;  // By id: whether it is in `gains_`.
};

}  // namespace orslot
