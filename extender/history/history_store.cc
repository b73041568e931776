#include "extender/history/history_store.h"

#include <fmt/format.h>
#include <spdlog/spdlog.h>

#include <algorithm>

#include "codec/fields.h"
#include "codec/history_object.h"
#include "extender/kube/page.h"
#include "extender/writes/bodies.h"
#include "extender/writes/pod_changer.h"
#include "model/text/error.h"
#include "policies/history/run_book.h"

namespace orslot {
namespace {

using namespace std::chrono_literals;

// With the journal's write in each second, that makes fewer than three.
constexpr Duration kBetweenHistoryWrites = 700ms;
constexpr int kHistoryWritesAtOnce = 10;
constexpr int kReadsPerSave = 50;
// A segment is written whole each time that it grows. Escapes can make it six times as long.
constexpr size_t kSegmentBytes = 128 << 10;

}  // namespace

HistoryStore::HistoryStore(KubeApi* api, std::string own_namespace, CallOptions options,
                           Listeners listeners)
    : api_(api),
      own_namespace_(std::move(own_namespace)),
      options_(std::move(options)),
      listeners_(std::move(listeners)),
      pace_(kBetweenHistoryWrites, kHistoryWritesAtOnce) {}

bool HistoryStore::Load() {
  if (api_ == nullptr) return true;
  std::deque<Segment> journal;
  std::vector<RunRecord> journaled;
  const auto load = [&](Value object) {
    const std::string ns = ReadNamespace(object);
    const std::string name = ReadName(object);
    try {
      std::vector<RunRecord> runs = ReadHistory(object);
      if (name == kHistoryName) {
        ExpireAt(ns, runs, Time());
        listeners_.loaded(std::move(runs));
      } else if (ns == own_namespace_ && name.starts_with(kJournalPrefix)) {
        // With no lines, it does not grow.
        Segment& segment = journal.emplace_back(Segment{name});
        for (const RunRecord& run : runs) segment.awaited.insert(run.ns);
        std::ranges::move(runs, std::back_inserter(journaled));
      }
    } catch (const InputError& error) {
      spdlog::warn("{}", error.what());
    }
  };
  try {
    const HttpResponse listed =
        ListAll(*api_, PathOfOurs("histories"), options_, load, kHistoriesPerList);
    if (!listed.ok() && MayPass(listed)) return false;
    if (!listed.ok())
      spdlog::warn("runs are only logged, since Histories cannot be listed: {}",
                   DescribeFailure(listed));
  } catch (const InputError&) {
    return false;
  }
  journal_ = std::move(journal);
  for (RunRecord& run : journaled) {
    const std::string ns = run.ns;
    Enqueue(ns);
    unsaved_[ns].push_back({std::make_shared<RunRecord>(std::move(run)), /*found=*/true});
  }
  return true;
}

void HistoryStore::Add(action::Ended ended) {
  // One that has been found can be found again.
  if (!ended.found) unjournaled_.push_back(ended.run);
  Enqueue(ended.run->ns);
  unsaved_[ended.run->ns].push_back(std::move(ended));
}

bool HistoryStore::has_work(Time now) const {
  return !turns_.empty() || !journal_.empty() || next_expiry_ <= now;
}

void HistoryStore::Save(Time now) {
  if (next_expiry_ <= now) {
    next_expiry_ = kNever;
    for (const auto& [ns, at] : expiries_)
      at <= now ? Enqueue(ns) : void(next_expiry_ = std::min(next_expiry_, at));
  }
  DropSegments(now);
  for (size_t reads = std::min<size_t>(turns_.size(), kReadsPerSave);
       reads > 0 && pace_.next() <= now; --reads) {
    const std::string ns = std::move(turns_.front());
    turns_.pop_front();
    if (!SaveNamespace(ns, now)) {
      turns_.push_back(ns);
      break;
    }
    unsaved_.erase(ns);
    std::erase_if(unjournaled_, [&](const auto& run) { return run->ns == ns; });
    for (Segment& segment : journal_) segment.awaited.erase(ns);
  }
  WriteJournal(now);
}

void HistoryStore::WriteJournal(Time now) {
  while (api_ != nullptr && !unjournaled_.empty()) {
    const bool grows = !journal_.empty() && !journal_.back().lines.empty() &&
                       journal_.back().lines.size() < kSegmentBytes / 2;
    Segment segment =
        grows ? journal_.back()
              : Segment{fmt::format("{}{}-{:x}", kJournalPrefix, now.time_since_epoch().count(),
                                    unjournaled_[0]->members[0])};
    auto run = unjournaled_.begin();
    for (; run != unjournaled_.end() && segment.lines.size() < kSegmentBytes; ++run) {
      segment.lines += LineOf(**run);
      segment.awaited.insert((*run)->ns);
    }
    const HttpResponse written = Write(own_namespace_, segment.name, segment.lines, "", now);
    if (!written.ok() && MayPass(written)) return;
    unjournaled_.erase(unjournaled_.begin(), run);
    if (written.ok()) (grows ? journal_.back() : journal_.emplace_back()) = std::move(segment);
  }
}

void HistoryStore::Enqueue(const std::string& ns) {
  if (unsaved_.try_emplace(ns).second) turns_.push_back(ns);
}

// The object is read each time, so that no runs need be kept in memory.
bool HistoryStore::SaveNamespace(const std::string& ns, Time now) {
  const std::string name(kHistoryName);
  HttpResponse read = api_ != nullptr
                          ? CallAndLog(*api_, {"GET", PathOfOurs("histories", ns, name)}, options_)
                          : HttpResponse{403};
  if (!read.ok() && MayPass(read)) return false;
  bool may_write = read.ok() || read.status == 404;
  Document stored = Document::ParseJson("{}");
  RunBook book;
  try {
    if (read.ok()) stored = ParseApiJson(std::move(read.body));
    if (read.ok()) book = RunBook(ReadHistory(stored.root()));
  } catch (const InputError& error) {
    spdlog::warn("{}", error.what());
    may_write = false;
  }

  std::vector<action::Ended>& ended = unsaved_.at(ns);
  std::ranges::stable_sort(
      ended, {}, [](const action::Ended& it) { return it.found ? it.run->since : kNever; });
  std::map<uint64_t, bool> changed;  // By the run's first member: whether all news of it was found.
  for (const auto& [pod, found] : ended) {
    if (const RunRecord* run = book.Add(*pod))
      changed.try_emplace(run->members[0], true).first->second &= found;
  }
  std::vector<RunRecord> kept = book.Kept(now);
  const std::string lines = LinesThatFit(kept);
  if (may_write && lines != stored.root()["runs"].text()) {
    pace_.Spend(now);
    const HttpResponse written =
        kept.empty()
            ? CallAndLog(*api_, {"DELETE", PathOfOurs("histories", ns, name)}, options_)
            : Write(ns, name, lines, stored.root()["metadata"]["resourceVersion"].text(), now);
    if (!written.ok() && MayPass(written)) return false;
  }

  ExpireAt(ns, kept, now + std::chrono::days(1));
  // What was found and is not kept has been told of before, and has since been dropped.
  for (const RunRecord& run : kept) {
    if (const auto news = changed.find(run.members[0]); news != changed.end() && may_write)
      news->second = false;
  }
  for (const RunRecord& run : book.runs()) {
    if (const auto news = changed.find(run.members[0]); news != changed.end() && !news->second)
      listeners_.saved(run);
  }
  return true;
}

HttpResponse HistoryStore::Write(const std::string& ns, const std::string& name,
                                 const std::string& lines, std::string_view version, Time now) {
  JsonObject metadata{{"name", name}};
  if (!version.empty()) metadata.Add("resourceVersion", version);
  return CallAndLog(
      *api_,
      ApplyRequest(PathOfOurs("histories", ns, name), "History", metadata,
                   {{"v", kHistoryVersion}, {"asOf", FormatTime(now)}, {"runs", lines}}),
      options_);
}

void HistoryStore::DropSegments(Time now) {
  std::erase_if(journal_, [&](const Segment& segment) {
    if (!segment.awaited.empty() || pace_.next() > now) return false;
    pace_.Spend(now);
    const HttpResponse deleted = CallAndLog(
        *api_, {"DELETE", PathOfOurs("histories", own_namespace_, segment.name)}, options_);
    return deleted.ok() || !MayPass(deleted);
  });
}

void HistoryStore::ExpireAt(const std::string& ns, const std::vector<RunRecord>& kept,
                            Time not_before) {
  expiries_.erase(ns);
  if (kept.empty()) return;
  expiries_[ns] = std::max<Time>(kept.back().end + kRunsKeptFor, not_before);
  next_expiry_ = std::min(next_expiry_, expiries_[ns]);
}

}  // namespace orslot
