#include "model/graph/suitability.h"

#include "model/graph/graph.h"

namespace orslot {
namespace {

// Kept beyond twice those in use. Each counts for some time too, since any node's change judges it.
constexpr size_t kSpareBytes = size_t{4} << 20;
constexpr size_t kLeastBytes = size_t{8} << 10;

size_t BytesOf(const Constraints& constraints, const Suitability& suitability) {
  return kLeastBytes + constraints.Bytes() + suitability.size();
}

Suits ByTaints(const Constraints& own, const Constraints& added, const Node& node) {
  Suits suits = Suits::kNow;
  for (const Taint& taint : node.spec.taints) {
    if (added.Tolerates(taint) || own.Tolerates(taint)) continue;
    if (!taint.IsPassing()) return Suits::kTainted;
    suits = Suits::kOnceRecovered;
  }
  return suits;
}

Suits ByOwn(const Constraints& own, const Node& node) {
  if (!node.present || !own.Selects(node.spec.name, node.spec.labels)) return Suits::kNever;
  if (own.restarts_all_containers && !node.spec.restarts_all_containers) return Suits::kNever;
  return ByTaints(own, {}, node);
}

Suits WithAdded(Suits by_own, const Constraints& own, const Constraints& added, const Node& node) {
  if (by_own == Suits::kNever || !HasAll(node.spec.labels, added.selector)) return Suits::kNever;
  return by_own == Suits::kNow || added.tolerations.empty() ? by_own : ByTaints(own, added, node);
}

}  // namespace

std::vector<Suitabilities::Ptr> Suitabilities::For(const Constraints& own,
                                                   std::span<const Constraints> added,
                                                   std::span<const Node> nodes) {
  if (bytes_ > forget_at_) ForgetUnused();
  const auto [entry, is_new] = families_.try_emplace(own);
  Family& family = entry->second;
  if (is_new) {
    family.own.reserve(nodes.size());
    for (const Node& node : nodes) family.own.push_back(ByOwn(own, node));
    bytes_ += BytesOf(own, family.own);
  }
  std::vector<Ptr> found;
  for (const Constraints& each : added) {
    std::shared_ptr<Suitability>& suitability = family.by_added[each];
    if (!suitability) {
      suitability = std::make_shared<Suitability>(nodes.size());
      for (size_t id = 0; id < nodes.size(); ++id) {
        (*suitability)[id] = WithAdded(family.own[id], own, each, nodes[id]);
      }
      bytes_ += BytesOf(each, *suitability);
    }
    found.push_back(suitability);
  }
  return found;
}

void Suitabilities::Judge(size_t id, const Node& node) {
  const auto set = [id](Suitability& suitability, Suits suits) {
    if (id == suitability.size()) suitability.emplace_back();
    suitability[id] = suits;
  };
  for (auto& [own, family] : families_) {
    set(family.own, ByOwn(own, node));
    for (const auto& [added, suitability] : family.by_added) {
      set(*suitability, WithAdded(family.own[id], own, added, node));
    }
  }
}

void Suitabilities::ForgetUnused() {
  bytes_ = 0;
  for (auto entry = families_.begin(); entry != families_.end();) {
    auto& by_added = entry->second.by_added;
    std::erase_if(by_added, [](const auto& it) { return it.second.use_count() == 1; });
    for (const auto& [added, suitability] : by_added) bytes_ += BytesOf(added, *suitability);
    if (!by_added.empty()) bytes_ += BytesOf(entry->first, entry->second.own);
    entry = by_added.empty() ? families_.erase(entry) : std::next(entry);
  }
  forget_at_ = 2 * bytes_ + kSpareBytes;
}

}  // namespace orslot
