// One namespace's refused classes, Line by Line in the queue's order, with what each needs.
//
// They lie in stretches. Each has a summary, so that a pass can leave out a stretch in which none
// can start.

#pragma once

#include <array>
#include <optional>
#include <span>
#include <vector>

#include "policies/assign/sieve.h"

namespace orslot {

using ClassId = uint64_t;

// By what a workload may go first, or take room from others.
enum Right { kByGuarantee, kByRank };

// Pointers into it are good until an entry is added or taken.
class Lane {
 public:
  struct Entry {
    QueueKey key;  // Of the class's first workload.
    ClassId id = 0;
    Needs needs;
    bool holds_out = false;
    std::array<bool, 2> has_looked{};  // By Right. Or it is in line for that.
  };
  struct Summary {
    void Cover(const Entry& entry);

    Needs least;
    // The highest of those that are yet to look for victims.
    std::optional<int32_t> preempts_below;
    bool has_looked_by_guarantee = false;  // Any of them.
  };
  // Up to the end of a stretch. Empty at the end of the lane.
  struct Rest {
    std::span<Entry> entries;
    const Summary* summary = nullptr;  // Of the whole stretch.
  };

  bool empty() const { return stretches_.empty(); }
  // Requires entries.
  Line first_line() const { return stretches_.front().entries.front().key.line; }
  std::optional<Line> LineAfter(Line line);
  Rest From(Line line);
  Rest After(const QueueKey& key);

  void Add(Entry entry);
  // These require an entry with the key.
  Entry& At(const QueueKey& key) { return *Locate(key).entry; }
  Entry Take(const QueueKey& key);
  // The entry has been changed in place.
  void NoteChange(const Entry& entry);
  void Clear() { stretches_.clear(); }
  // Sets Needs::barred of each that is a group. Returns whether there is one.
  bool BarGroups();

 private:
  struct Stretch {
    std::vector<Entry> entries;  // Never empty.
    Summary summary;
    bool outdated = true;
  };
  struct Position {
    std::vector<Stretch>::iterator stretch;
    std::vector<Entry>::iterator entry;
  };

  // Of the first whose key is not `passed`, or else the end of the last stretch. Requires entries.
  template <typename Passed>
  Position Seek(Passed passed);
  Position Locate(const QueueKey& key);
  template <typename Passed>
  Rest RestFrom(Passed passed);

  std::vector<Stretch> stretches_;
};

}  // namespace orslot
