// Keeps each namespace's report of the queue current, as far as one pace for all of them allows.
// The one that has been out of date for longest goes first.

#pragma once

#include <map>
#include <memory>
#include <set>
#include <string>
#include "extender/reports/paged_report.h"
#include "extender/server/listings.h"
#include "model/api/pace.h"

namespace orslot {

class QueueReports {
 public:
  QueueReports(Listings& listings, ReportWriter& writer);

  // A page that an earlier leader has left.
  void Inherit(const std::string& ns, const std::string& name) {
    published_[ns].pages.Inherit(name);
  }
  void Run(Time now);

 private:
  struct Published {
    PagedReport pages;
    std::vector<size_t> indexes;  // Of its workloads in `listing_`.
    bool current = false;         // It has been compared with those.
    Time at;
    Time next;  // Large pages are paid for by their own namespace's waiting.
  };

  void Follow();
  void Publish(const std::string& ns, Published& published, Time now);

  Listings& listings_;
  ReportWriter& writer_;
  std::shared_ptr<const QueueListing> listing_;
  std::map<std::string, Published> published_;
  Pace pace_;
  Time next_listing_;
};

}  // namespace orslot
