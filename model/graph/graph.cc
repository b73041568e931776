#include "model/graph/graph.h"

#include <algorithm>
#include <bit>
#include <utility>

namespace orslot {
namespace {

std::string LabelOr(const Labels& labels, const std::string& key) {
  const auto label = labels.find(key);
  return label == labels.end() ? "" : label->second;
}

}  // namespace

size_t Graph::StateHash::operator()(const State& state) const {
  size_t hash = std::hash<const NodeKind*>()(state.kind);
  const auto mix = [&hash](Amount amount) {
    hash = (std::rotl(hash, 29) ^ static_cast<size_t>(amount)) * 0x9E3779B97F4A7C15;
  };
  for (const Resources::Entry& entry : state.room.free) mix(entry.amount);
  for (const Room::Socket& socket : state.room.sockets) {
    for (const Resources::Entry& entry : socket.free) mix(entry.amount);
  }
  for (const Room::Card& card : state.room.cards) mix(card.free);
  return hash;
}

// A state that only this node has is changed where it lies, which allocates nothing.
template <typename Change>
void Graph::ChangeState(NodeId id, Change change) {
  States::value_type* const before = states_[id].entry;
  States::iterator after;
  if (before != nullptr && --before->second.nodes == 0) {
    States::node_type own = shared_states_.extract(before->first);
    change(own.key());
    const auto inserted = shared_states_.insert(std::move(own));
    if (!inserted.inserted) spare_numbers_.push_back(states_[id].number);
    after = inserted.position;
  } else {
    State state = before != nullptr ? before->first : State();
    change(state);
    after = shared_states_.try_emplace(std::move(state)).first;
    if (after->second.nodes == 0) {
      if (spare_numbers_.empty()) spare_numbers_.push_back(shared_states_.size() - 1);
      after->second.number = spare_numbers_.back();
      spare_numbers_.pop_back();
    }
  }
  ++after->second.nodes;
  const auto& [state, shared] = *after;
  states_[id] = {&*after, state.kind, shared.number, nodes_[id].present, GlanceAt(state.room.free)};
  changed_at_[id] = ++version_;
}

Graph::Graph(GraphOptions options) : options_(std::move(options)) {}

bool Graph::SetNode(NodeSpec spec) {
  const NodeId id = Mention(spec.name);
  Node& node = nodes_[id];
  if (node.present && node.spec == spec) return false;
  if (!node.present) present_.insert(std::ranges::lower_bound(present_, id), id);
  node.present = true;
  node.zone = LabelOr(spec.labels, options_.zone_label);
  node.rack = LabelOr(spec.labels, options_.rack_label);
  node.spec = std::move(spec);
  Rebuild(id);
  return true;
}

void Graph::RemoveNode(NodeId id) {
  Node& node = nodes_[id];
  node = {.spec = {.name = node.spec.name},
          .usages = std::move(node.usages),
          .held_by_priority = std::move(node.held_by_priority)};
  std::erase(present_, id);
  Rebuild(id);
  ForgetIfUnused(id);
}

void Graph::SetTopology(const std::string& node, std::vector<Resources> sockets) {
  const bool forget = sockets.empty();
  const bool changed = topologies_[node] != sockets;
  topologies_[node] = std::move(sockets);
  if (forget) topologies_.erase(node);
  if (const std::optional<NodeId> id = Find(node); id && changed) Rebuild(*id);
}

bool Graph::SetDevices(const std::string& node, std::vector<DeviceStock> stocks) {
  const bool forget = stocks.empty();
  const bool changed = devices_[node] != stocks;
  devices_[node] = std::move(stocks);
  if (forget) devices_.erase(node);
  if (const std::optional<NodeId> id = Find(node); id && changed) Rebuild(*id);
  return changed;
}

std::vector<Resources> Graph::TopologyOf(const std::string& node) const {
  return topologies_.contains(node) ? topologies_.at(node) : std::vector<Resources>();
}

std::vector<DeviceStock> Graph::DevicesOf(const std::string& node) const {
  return devices_.contains(node) ? devices_.at(node) : std::vector<DeviceStock>();
}

bool Graph::HasDevices(const std::string& node, std::string_view resource) const {
  const auto stocks = devices_.find(node);
  return stocks != devices_.end() && std::ranges::any_of(stocks->second, [&](const auto& stock) {
           return stock.type->resource == resource;
         });
}

Supply Graph::SupplyOfNewNodes() const {
  Supply likely;
  for (const auto& [supply, kinds] : supplies_) {
    for (const auto& claim : supply.claims) {
      const auto lets_request = [&](const auto& kind) {
        return kind.first.empty.free[claim.first] > 0 && !kind.first.supply.Withholds(claim.first);
      };
      if (std::ranges::any_of(kinds_, lets_request)) continue;
      likely.Withhold(claim.first);
      likely.claims.insert(claim);
    }
  }
  return likely;
}

void Graph::TellKindsBy(const std::string& label) {
  if (!options_.kind_labels.insert(label).second) return;
  for (const NodeId id : present_) Rebuild(id);
}

NodeId Graph::Mention(const std::string& name) {
  if (const std::optional<NodeId> known = id_by_name_.Find(name)) return *known;
  if (spare_ids_.empty()) {
    spare_ids_.push_back(static_cast<NodeId>(nodes_.size()));
    nodes_.emplace_back();
    states_.emplace_back();
    gained_.push_back(false);
    changed_at_.push_back(0);
  }
  const NodeId id = spare_ids_.back();
  spare_ids_.pop_back();
  nodes_[id].spec.name = name;
  id_by_name_.Insert(name, id);
  Rebuild(id);
  return id;
}

std::optional<NodeId> Graph::Find(std::string_view name) const {
  const std::optional<NodeId> id = id_by_name_.Find(name);
  return id && states_[*id].present ? id : std::nullopt;
}

void Graph::Add(const NodeUsage& usage) {
  Node& node = nodes_[usage.node];
  node.usages.push_back(&usage);
  node.held_by_priority[usage.priority] += usage.footprint.total;
  ChangeState(usage.node, [&](State& state) { Apply(usage, state.room); });
}

void Graph::Remove(const NodeUsage& usage, bool gains) {
  Node& node = nodes_[usage.node];
  std::erase(node.usages, &usage);
  node.held_by_priority[usage.priority] -= usage.footprint.total;
  if (node.usages.empty()) node.held_by_priority.clear();
  // Room stops at zero, so what a usage gives back can be found only by counting the rest again.
  Recount(usage.node, kind(usage.node));
  if (gains) NoteGain(usage.node);
  ForgetIfUnused(usage.node);
}

bool Graph::MayHaveRoomAtPriority(NodeId id, const Resources& need, int32_t priority) const {
  const auto& held = nodes_[id].held_by_priority;
  return std::ranges::all_of(need, [&](const Resources::Entry& entry) {
    Amount left = kind(id).empty.free[entry.name];
    for (auto kept = held.lower_bound(priority); kept != held.end(); ++kept) {
      left -= kept->second[entry.name];
    }
    return entry.amount <= std::max<Amount>(left, 0);
  });
}

void Graph::Apply(const NodeUsage& usage, Room& room) {
  const bool stays_idle = room.idle && usage.daemon;
  const bool was_unplaced = room.unplaced;
  Occupy(usage.footprint, room);
  room.idle = stays_idle;
  if (usage.daemon) room.unplaced = was_unplaced;
}

std::vector<NodeId> Graph::TakeGains() {
  std::vector<NodeId> gains = std::exchange(gains_, {});
  std::sort(gains.begin(), gains.end());
  for (const NodeId id : gains) gained_[id] = false;
  return gains;
}

void Graph::NoteGain(NodeId id) {
  if (!gained_[id]) gains_.push_back(id);
  gained_[id] = true;
  changed_at_[id] = ++version_;
}

void Graph::NoteGainEverywhere() {
  for (const NodeId id : present_) NoteGain(id);
}

NodeKind Graph::Classify(const Node& node) {
  const NodeSpec& spec = node.spec;
  const auto topology = topologies_.find(spec.name);
  const bool by_object = node.present && spec.sockets.empty() && topology != topologies_.end();
  std::span<const DeviceStock> by_claims;
  if (const auto found = devices_.find(spec.name); node.present && found != devices_.end()) {
    by_claims = found->second;
  }
  const std::vector<DeviceStock> stocks = StocksOf(spec, by_claims, options_.gpu_resource);
  NodeKind kind = KindOf(spec, by_object ? topology->second : spec.sockets, stocks, options_);
  for (const auto& [resource, part] : kind.parts) {
    if (resource == part.card) most_parts_ = std::max(most_parts_, part.denominator);
  }
  for (const DeviceStock& stock : stocks) {
    const std::string& resource = stock.type->resource;
    KnownType& known = device_types_[stock.type->counter];
    const KnownType before = known;
    const auto claim = kind.supply.claims.find(resource);
    if (!known.type) known.type = stock.type;
    known.must_be_named |= claim != kind.supply.claims.end() && claim->second.needs_type;
    known.beside_others |=
        std::ranges::count(kind.devices, resource, &NodeKind::Devices::resource) > 1;
    if (known != before) ++device_types_version_;
  }
  return kind;
}

void Graph::Rebuild(NodeId id) {
  const NodeKind* const before = states_[id].kind;
  const auto counted = kinds_.try_emplace(Classify(nodes_[id]), 0).first;
  if (counted->second++ == 0) ++supplies_[counted->first.supply];
  Recount(id, counted->first);
  if (before != &counted->first) ++kinds_version_;
  if (before != nullptr) {
    const auto left = kinds_.find(*before);
    if (--left->second == 0) {
      if (--supplies_[before->supply] == 0) supplies_.erase(before->supply);
      kinds_.erase(left);
    }
  }
  suitabilities_.Judge(id, nodes_[id]);
  NoteGain(id);
}

void Graph::Recount(NodeId id, const NodeKind& kind) {
  ChangeState(id, [&](State& state) {
    state.kind = &kind;
    state.room = kind.empty;
    for (const NodeUsage* usage : nodes_[id].usages) Apply(*usage, state.room);
  });
}

void Graph::ForgetIfUnused(NodeId id) {
  if (nodes_[id].present || !nodes_[id].usages.empty()) return;
  id_by_name_.Erase(nodes_[id].spec.name);
  spare_ids_.push_back(id);
}

}  // namespace orslot
