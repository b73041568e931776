#include "policies/queue/lane.h"

#include <algorithm>

namespace orslot {
namespace {

bool IsFiledBefore(const QueueKey& a, const QueueKey& b) {
  return a.line != b.line ? a.line < b.line : a < b;
}

}  // namespace

void Lane::Summary::Cover(const Entry& entry) {
  least.LowerTo(entry.needs);
  has_looked_by_guarantee |= entry.has_looked[kByGuarantee];
  if (entry.has_looked[kByRank]) return;
  preempts_below = std::max(preempts_below.value_or(INT32_MIN), entry.needs.preempts_below);
}

template <typename Passed>
Lane::Position Lane::Seek(Passed passed) {
  const auto stretch =
      std::partition_point(stretches_.begin(), stretches_.end() - 1,
                           [&](const Stretch& it) { return passed(it.entries.back().key); });
  return {stretch, std::ranges::partition_point(stretch->entries, passed, &Entry::key)};
}

template <typename Passed>
Lane::Rest Lane::RestFrom(Passed passed) {
  if (empty()) return {};
  const auto [stretch, entry] = Seek(passed);
  if (std::exchange(stretch->outdated, false)) {
    stretch->summary = {};
    for (const Entry& each : stretch->entries) stretch->summary.Cover(each);
  }
  return {{entry, stretch->entries.end()}, &stretch->summary};
}

Lane::Position Lane::Locate(const QueueKey& key) {
  return Seek([&](const QueueKey& it) { return IsFiledBefore(it, key); });
}

std::optional<Line> Lane::LineAfter(Line line) {
  if (empty() || stretches_.back().entries.back().key.line <= line) return std::nullopt;
  return Seek([&](const QueueKey& it) { return it.line <= line; }).entry->key.line;
}

Lane::Rest Lane::From(Line line) {
  return RestFrom([&](const QueueKey& it) { return it.line < line; });
}

Lane::Rest Lane::After(const QueueKey& key) {
  return RestFrom([&](const QueueKey& it) { return !IsFiledBefore(key, it); });
}

void Lane::Add(Entry entry) {
  if (empty()) stretches_.emplace_back();
  const auto [stretch, position] = Locate(entry.key);
  std::vector<Entry>& entries = stretch->entries;
  stretch->summary.Cover(*entries.insert(position, std::move(entry)));
  if (entries.size() < kLongestStretch) return;

  const auto middle = entries.begin() + kLongestStretch / 2;
  Stretch later{{std::make_move_iterator(middle), std::make_move_iterator(entries.end())}};
  entries.erase(middle, entries.end());
  entries.shrink_to_fit();
  stretch->outdated = true;
  stretches_.insert(stretch + 1, std::move(later));
}

Lane::Entry Lane::Take(const QueueKey& key) {
  const auto [stretch, position] = Locate(key);
  Entry entry = std::move(*position);
  stretch->entries.erase(position);
  stretch->outdated = true;
  if (stretch->entries.empty()) stretches_.erase(stretch);
  return entry;
}

// A pass may be reading the summary, so that must stay true until it is worked out again.
void Lane::NoteChange(const Entry& entry) {
  Stretch& stretch = *Locate(entry.key).stretch;
  stretch.summary.Cover(entry);
  stretch.outdated = true;
}

bool Lane::BarGroups() {
  bool has_group = false;
  for (Stretch& stretch : stretches_) {
    for (Entry& entry : stretch.entries) {
      if (entry.needs.group_family != 0 || entry.needs.unsifted)
        has_group = entry.needs.barred = stretch.summary.least.barred = true;
    }
  }
  return has_group;
}

}  // namespace orslot
