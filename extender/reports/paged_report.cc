#include "extender/reports/paged_report.h"

#include <fmt/format.h>

#include <utility>

namespace orslot {

PagedReport::Cost PagedReport::Publish(ReportWriter& writer, const std::string& ns,
                                       std::string_view kind, std::vector<std::string> pages,
                                       Time now, bool renews) {
  Cost cost;
  const auto attempted = [&](bool done, int64_t weight) {
    cost = {cost.writes + 1, cost.weight + weight, cost.done && done};
    return done;
  };
  std::map<std::string, size_t> before = std::exchange(hashes_, {});
  for (std::string& page : pages) {
    const bool is_first = hashes_.empty();
    const std::string name =
        is_first ? std::string(kind) : fmt::format("{}-{}", kind, hashes_.size());
    const auto known = before.extract(name);
    size_t& hash = hashes_[name] = std::hash<std::string>()(page);
    if (known && known.mapped() == hash && !(renews && is_first)) continue;
    const int64_t weight = ReportWriter::WeightOf(page);
    if (!attempted(writer.Write(ns, name, kind, std::move(page), now), weight)) hash = 0;
  }
  for (const auto& [name, hash] : before) {
    if (!attempted(writer.Delete(ns, name), 1)) hashes_[name] = 0;
  }
  return cost;
}

}  // namespace orslot
