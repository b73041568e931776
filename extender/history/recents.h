// The latest grants, evictions and runs, for the status page. Each namespace has its own too, so
// that no other can push them out.

#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "policies/actions.h"

namespace orslot {

// Thread-safe.
class Recents {
 public:
  enum Kind : uint8_t { kGrants, kEvictions, kRuns, kKinds };
  struct Entry {
    Time at;
    std::shared_ptr<const RunRecord> run;
  };
  using Lists = std::array<std::vector<Entry>, kKinds>;  // The newest first.

  void Note(const Action& action, Time now);
  // Of a run that has ended, also its grant and its eviction unless those are known.
  void Add(const RunRecord& run);
  void AddGrant(RunRecord run);
  // Of all, for an empty `ns`.
  Lists Of(const std::string& ns) const;

 private:
  void Insert(Kind kind, const Entry& entry);

  mutable std::mutex mutex_;
  Lists all_;
  std::map<std::string, Lists> by_namespace_;
};

}  // namespace orslot
