// Keeps each namespace's report of its balance and usage current, as far as one pace for all of
// them allows. One whose usage has been saved goes before one whose balance may have accrued.

#pragma once

#include <map>
#include <string>
#include "extender/reports/paged_report.h"
#include "extender/server/engine.h"
#include "model/api/pace.h"

namespace orslot {

class UsageReports {
 public:
  UsageReports(Engine& engine, ReportWriter& writer);

  void Inherit(const std::string& ns, const std::string& name) {
    published_[ns].pages.Inherit(name);
  }
  void Run(Time now);

 private:
  struct Published {
    std::optional<uint64_t> revision;  // As Scheduler::Statements.
    PagedReport pages;
    Time compared_at;
    Time written_at;
  };

  void Publish(const std::string& ns, uint64_t revision, Time now);

  Engine& engine_;
  ReportWriter& writer_;
  std::map<std::string, Published> published_;
  Pace pace_;
  Time next_look_;
};

}  // namespace orslot
