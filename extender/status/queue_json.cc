#include "extender/status/queue_json.h"

#include <algorithm>
#include <tuple>
#include "codec/report_object.h"
#include "model/text/letter_case.h"
#include "model/text/text.h"

namespace orslot {
namespace {

constexpr size_t kPageSize = 200;

// Each word must be somewhere in the pod's name, or that of what it belongs to.
class Search {
 public:
  explicit Search(const std::string& text) : text_(ToLower(text)), words_(Split(text_, ' ')) {}

  bool Finds(const WaitingWorkload& workload, const std::string& pod) const {
    if (words_.empty()) return true;
    const std::string names =
        ToLower(workload.ns + '/' + pod + " pod/" + pod + ' ' + ToString(workload.top_owner) + ' ' +
                ToString(workload.group_name));
    return std::ranges::all_of(
        words_, [&](std::string_view word) { return names.find(word) != std::string::npos; });
  }

 private:
  const std::string text_;
  const std::vector<std::string_view> words_;
};

// One workload's pods that get the same answer.
struct Row {
  const WaitingWorkload* first = nullptr;
  const WaitingWorkload* last = nullptr;
  size_t pods = 0;
};

JsonObject Describe(const WaitingWorkload& workload, Time since) {
  const Explanation* const why = workload.explanation.get();
  return {{"namespace", workload.ns},
          {"kind", NameOf(workload).kind},
          {"name", NameOf(workload).name},
          {"bumped", workload.key.bumped != Time()},
          {"priority", workload.key.priority},
          {"since", FormatTime(since)},
          {"reason", why != nullptr ? NameOf(why->reason) : Json()},
          {"message", why != nullptr ? why->message : ""},
          {"expectedStart", TimeOrNull(workload.start.at)},
          {"guess", workload.start.guess}};
}

Json Describe(const Row& row) {
  return Describe(*row.first, row.first->pods[0].since)
      .Add("first", row.first->pods[0].name)
      .Add("pods", row.pods)
      .Add("lastStart", TimeOrNull(row.last->start.at));
}

}  // namespace

void AddQueue(const QueueListing& listing, const QueueQuery& query, JsonObject& status) {
  const Search search(query.search);
  const auto is_on_page = [&](size_t index) {
    return index >= query.offset && index - query.offset < kPageSize;
  };
  std::map<std::string, size_t> waiting;
  std::vector<Row> rows;
  std::map<
      std::tuple<uint64_t, std::string_view, std::string_view, std::string_view, std::string_view>,
      size_t>
      row_of;
  JsonArray pods;
  size_t found = 0;
  size_t position = 0;
  for (const WaitingWorkload& workload : listing.workloads) {
    ++position;
    waiting[workload.ns] += workload.pods.size();
    if (!query.ns.empty() && workload.ns != query.ns) continue;

    const std::string_view message = workload.likeness == 0 && workload.explanation
                                         ? std::string_view(workload.explanation->message)
                                         : "";
    const auto [row, is_new] = row_of.try_emplace(
        {workload.likeness, workload.ns, NameOf(workload).kind, NameOf(workload).name, message},
        rows.size());
    if (is_new) rows.push_back({&workload});
    rows[row->second].last = &workload;
    rows[row->second].pods += workload.pods.size();

    for (const auto& [name, since] : workload.pods) {
      if (!search.Finds(workload, name) || !is_on_page(found++)) continue;
      pods.Add(Describe(workload, since).Add("pod", name).Add("position", position));
    }
  }

  JsonArray queue;
  for (size_t i = 0; i < rows.size(); ++i) {
    if (is_on_page(i)) queue.Add(Describe(rows[i]));
  }
  status.Add("waiting", JsonObject::Of(waiting)).Add("queue", queue).Add("queueCount", rows.size());
  status.Add("pods", pods).Add("podCount", found);
}

}  // namespace orslot
