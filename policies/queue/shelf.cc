#include "policies/queue/shelf.h"

#include <algorithm>

namespace orslot {
namespace {

constexpr ptrdiff_t kLargestBlock = 128;

}  // namespace

void Want::Widen(const Want& other) {
  for (size_t i = 0; i < amounts.size(); ++i) amounts[i] = std::min(amounts[i], other.amounts[i]);
  declared = std::min(declared, other.declared);
  estimate = std::min(estimate, other.estimate);
  below = std::max(below, other.below);
  cost = std::min(cost, other.cost);
  may_claim |= other.may_claim;
  may_preempt |= other.may_preempt;
}

void Shelf::Block::Summarize() {
  least = entries[0].want;
  for (const Entry& entry : entries) least.Widen(entry.want);
}

const Want& Shelf::least() const {
  if (!least_) {
    least_ = blocks_[0].least;
    for (const Block& block : blocks_) least_->Widen(block.least);
  }
  return *least_;
}

void Shelf::Put(const Entry& entry) {
  if (least_) least_->Widen(entry.want);
  if (blocks_.empty()) {
    blocks_.push_back({{entry}, entry.want});
    return;
  }
  const auto block = blocks_.begin() + static_cast<ptrdiff_t>(BlockOf(entry.key));
  std::vector<Entry>& entries = block->entries;
  entries.insert(std::ranges::lower_bound(entries, entry.key, std::less(), &Entry::key), entry);
  block->least.Widen(entry.want);
  if (std::ssize(entries) < kLargestBlock) return;

  Block later{{entries.begin() + kLargestBlock / 2, entries.end()}};
  entries.resize(kLargestBlock / 2);
  entries.shrink_to_fit();
  block->Summarize();
  later.Summarize();
  blocks_.insert(block + 1, std::move(later));
}

Shelf::Entry Shelf::Take(const QueueKey& key) {
  least_.reset();
  const auto block = blocks_.begin() + static_cast<ptrdiff_t>(BlockOf(key));
  const auto found = std::ranges::lower_bound(block->entries, key, std::less(), &Entry::key);
  const Entry taken = *found;
  block->entries.erase(found);
  if (block->entries.empty()) {
    blocks_.erase(block);
  } else {
    block->Summarize();
  }
  return taken;
}

// The last that begins no later, or else the first.
size_t Shelf::BlockOf(const QueueKey& key) const {
  const auto after = std::ranges::partition_point(
      blocks_, [&](const Block& block) { return !(key < block.entries[0].key); });
  return std::max<ptrdiff_t>(after - blocks_.begin() - 1, 0);
}

}  // namespace orslot
