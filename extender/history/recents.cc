#include "extender/history/recents.h"

#include <algorithm>

namespace orslot {
namespace {

constexpr size_t kMostRecentOfAll = 50;
constexpr size_t kMostRecentOfANamespace = 20;
constexpr size_t kMostRecentNamespaces = 2000;  // Some clusters make one for each job.

void InsertInto(std::vector<Recents::Entry>& list, const Recents::Entry& entry, bool replaces,
                size_t most) {
  const auto known = std::ranges::find(list, entry.run->members[0],
                                       [](const Recents::Entry& it) { return it.run->members[0]; });
  if (known != list.end() && !replaces) return;
  if (known != list.end()) list.erase(known);
  list.insert(std::ranges::lower_bound(list, entry.at, std::greater(), &Recents::Entry::at), entry);
  if (list.size() > most) list.pop_back();
}

}  // namespace

void Recents::Note(const Action& action, Time now) {
  if (const auto* granted = std::get_if<action::Granted>(&action)) {
    AddGrant({.members = {RunRecord::IdOf(granted->pod.uid)},
              .ns = granted->pod.ns,
              .pod = granted->pod.name,
              .shape = granted->shape,
              .nodes = {granted->node},
              .waited = granted->waited,
              .since = now});
  } else if (const auto* evicted = std::get_if<action::Evicted>(&action)) {
    Insert(
        kEvictions,
        {now, std::make_shared<RunRecord>(RunRecord{.members = {RunRecord::IdOf(evicted->pod.uid)},
                                                    .ns = evicted->pod.ns,
                                                    .pod = evicted->pod.name,
                                                    .ending = {evicted->reason, evicted->message},
                                                    .lost = evicted->lost})});
  }
}

void Recents::Add(const RunRecord& run) {
  const auto shared = std::make_shared<const RunRecord>(run);
  Insert(kRuns, {run.end, shared});
  if (!run.shape.empty()) Insert(kGrants, {run.since, shared});
  if (run.was_evicted()) Insert(kEvictions, {run.ending_at, shared});
}

void Recents::AddGrant(RunRecord run) {
  const Time at = run.since;
  Insert(kGrants, {at, std::make_shared<RunRecord>(std::move(run))});
}

Recents::Lists Recents::Of(const std::string& ns) const {
  const std::lock_guard lock(mutex_);
  if (ns.empty()) return all_;
  Lists lists = by_namespace_.contains(ns) ? by_namespace_.at(ns) : Lists();
  for (size_t kind = 0; kind < kKinds; ++kind) {
    for (const Entry& entry : all_[kind]) {
      if (entry.run->ns == ns) InsertInto(lists[kind], entry, /*replaces=*/false, kMostRecentOfAll);
    }
  }
  return lists;
}

void Recents::Insert(Kind kind, const Entry& entry) {
  const std::lock_guard lock(mutex_);
  InsertInto(all_[kind], entry, kind == kRuns, kMostRecentOfAll);
  InsertInto(by_namespace_[entry.run->ns][kind], entry, kind == kRuns, kMostRecentOfANamespace);
  if (by_namespace_.size() <= kMostRecentNamespaces) return;
  by_namespace_.erase(std::ranges::min_element(by_namespace_, {}, [](const auto& its) {
    Time latest;
    for (const std::vector<Entry>& list : its.second)
      latest = std::max(latest, list.empty() ? Time() : list[0].at);
    return latest;
  }));
}

}  // namespace orslot
