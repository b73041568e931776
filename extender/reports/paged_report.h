// One namespace's report of one kind, which may need several objects.

#pragma once

#include <map>
#include <string>
#include <vector>

#include "extender/reports/report_writer.h"

namespace orslot {

class PagedReport {
 public:
  struct Cost {
    int writes = 0;
    int64_t weight = 0;  // As ReportWriter::WeightOf.
    bool done = true;    // Otherwise it should be tried again.
  };

  // A page that an earlier leader has left.
  void Inherit(const std::string& name) { hashes_[name] = 0; }
  bool empty() const { return hashes_.empty(); }
  // Writes the pages that have changed, all at once so that they agree, and deletes the rest. With
  // `renews`, the first is written in any case.
  Cost Publish(ReportWriter& writer, const std::string& ns, std::string_view kind,
               std::vector<std::string> pages, Time now, bool renews);

 private:
  std::map<std::string, size_t> hashes_;  // By name.
};

}  // namespace orslot
