// Keeps each namespace's report of its running work current, as far as one pace for all of them
// allows. Whose room a pod is on can change with any other pod, so it goes round all namespaces.

#pragma once

#include <deque>
#include <map>
#include <string>

#include "extender/reports/paged_report.h"
#include "extender/server/engine.h"
#include "model/api/pace.h"

namespace orslot {

class RunningReports {
 public:
  RunningReports(Engine& engine, ReportWriter& writer);

  void Inherit(const std::string& ns, const std::string& name) {
    published_[ns].pages.Inherit(name);
  }
  void Run(Time now);

 private:
  struct Published {
    PagedReport pages;
    Time next;  // Large pages are paid for by their own namespace's waiting.
  };

  void BeginRound(Time now);
  // Returns how many workloads it has copied.
  size_t Publish(const std::string& ns, Time now);

  Engine& engine_;
  ReportWriter& writer_;
  std::map<std::string, Published> published_;
  std::deque<std::string> round_;    // Those that are still to be looked at.
  std::optional<uint64_t> version_;  // Empty if the round has left any out of date.
  Pace pace_;
  Time round_began_;
  Time renewed_;
  bool renews_ = false;
};

}  // namespace orslot
