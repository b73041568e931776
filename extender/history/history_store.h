// Saves runs in their namespaces' History objects, for one term of a leader.
//
// With many namespaces, each one's turn comes only after minutes. A run that must wait for it goes
// into a journal first, which takes one write for all namespaces. So a crash loses a second at
// most.

#pragma once

#include <deque>
#include <functional>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "extender/kube/api.h"
#include "model/api/pace.h"
#include "policies/actions.h"

namespace orslot {

// Not thread-safe.
class HistoryStore {
 public:
  struct Listeners {
    // The runs that a namespace had before this term.
    std::function<void(std::vector<RunRecord>)> loaded;
    // A run that is new, or has gained a member.
    std::function<void(const RunRecord&)> saved;
  };

  // With no `api`, runs are only told of.
  HistoryStore(KubeApi* api, std::string own_namespace, CallOptions options, Listeners listeners);

  // Returns false if it should be tried again.
  bool Load();
  void Add(action::Ended ended);
  // Call at most once a second.
  void Save(Time now);
  bool has_work(Time now) const;

 private:
  struct Segment {
    std::string name;
    std::string lines;
    std::set<std::string> awaited;  // The namespaces that have yet to get their part of it.
  };

  void Enqueue(const std::string& ns);
  // Returns false if it should be tried again.
  bool SaveNamespace(const std::string& ns, Time now);
  HttpResponse Write(const std::string& ns, const std::string& name, const std::string& lines,
                     std::string_view version, Time now);
  void WriteJournal(Time now);
  void DropSegments(Time now);
  void ExpireAt(const std::string& ns, const std::vector<RunRecord>& kept, Time not_before);

  KubeApi* const api_;
  const std::string own_namespace_;
  const CallOptions options_;
  const Listeners listeners_;
  std::map<std::string, std::vector<action::Ended>> unsaved_;  // By namespace.
  std::deque<std::string> turns_;                              // Its keys, the first to come first.
  std::vector<std::shared_ptr<const RunRecord>> unjournaled_;
  std::deque<Segment> journal_;
  std::map<std::string, Time> expiries_;
  Time next_expiry_ = kNever;
  Pace pace_;
};

}  // namespace orslot
