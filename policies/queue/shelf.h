// The classes of one namespace that wait for the same resources on the same nodes, in the order of
// the queue, with how much each wants. It finds the first that something would serve without
// looking at each: they lie in blocks, and a block knows the least that any of its classes wants.

#pragma once

#include <array>
#include <limits>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>
#include "model/graph/graph.h"
#include "policies/balances/credits.h"
#include "policies/queue_key.h"

namespace orslot {

using ClassId = uint64_t;

// What would make one shape of a refused class worth another try.
struct Want {
  static constexpr size_t kMostResources = 6;
  static constexpr Credits kUnbounded = Credits{1} << 126;

  std::array<Amount, kMostResources> amounts{};  // Of Shelf::Label::resources, free on one node.
  Duration declared = Duration::max();           // For backfilling.
  Duration estimate{0};                          // What it pays for in advance.
  Rate below = kUnbounded;    // Room at this price or more is of no use with today's balance.
  Credits cost = kUnbounded;  // A balance that covers this may help without any new room.
  bool may_claim = false;     // It has not tried a guarantee, nor its rank, since it came here.
  bool may_preempt = false;

  // Whatever serves either then serves this.
  void Widen(const Want& other);
};

class Shelf {
 public:
  struct Label {
    std::shared_ptr<const Suitability> suitability;
    std::vector<std::string> resources;
    auto operator<=>(const Label&) const = default;
  };
  struct Entry {
    QueueKey key;
    ClassId id = 0;
    Want want;
  };

  explicit Shelf(Label label) : label_(std::move(label)) {}

  const Label& label() const { return label_; }
  bool empty() const { return blocks_.empty(); }
  // These two require that it is not empty.
  const Want& least() const;
  const QueueKey& first_key() const { return blocks_[0].entries[0].key; }

  // Requires that no other has its key.
  void Put(const Entry& entry);
  // Requires that one has this key.
  Entry Take(const QueueKey& key);

  // The first behind `after` for which `serves(key, want)` holds; null if there is none. What holds
  // for a want must hold for a wider one, and for an earlier key.
  template <typename Predicate>
  const Entry* Find(const std::optional<QueueKey>& after, Predicate serves) const {
    for (size_t i = after ? BlockOf(*after) : 0; i < blocks_.size(); ++i) {
      if (!serves(blocks_[i].entries[0].key, blocks_[i].least)) continue;
      for (const Entry& entry : blocks_[i].entries) {
        if ((!after || *after < entry.key) && serves(entry.key, entry.want)) return &entry;
      }
    }
    return nullptr;
  }

 private:
  struct Block {
    std::vector<Entry> entries;  // Never empty.
    Want least;
    void Summarize();
  };

  size_t BlockOf(const QueueKey& key) const;

  const Label label_;
  std::vector<Block> blocks_;
  mutable std::optional<Want> least_;
};

using Wants = std::map<Shelf::Label, Want>;

}  // namespace orslot
