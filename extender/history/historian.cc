#include "extender/history/historian.h"

#include "codec/history_object.h"
#include "extender/kube/pause.h"
#include "extender/server/journal.h"
#include "extender/server/listings.h"

namespace orslot {
namespace {

using namespace std::chrono_literals;

constexpr Duration kBetweenLooksForRuns = 100ms;
constexpr Duration kBetweenHistorySaves = 1s;
constexpr Duration kLastSavePatience = 2s;

}  // namespace

void Historian::Start() {
  std::promise<void> stopping;
  stopped_ = stopping.get_future();
  thread_ =
      std::jthread([this, stopping = std::move(stopping)](const std::stop_token& stop) mutable {
        while (PauseFor(kBetweenLooksForRuns, stop)) {
          if (TimeIfGranting(engine_, leadership_)) Keep(stop);
        }
        stopping.set_value();
      });
}

void Historian::Stop() {
  if (!thread_.joinable()) return;
  thread_.request_stop();
  stopped_.wait_for(kLastSavePatience);
  give_up_.request_stop();
  thread_.join();
}

void Historian::Note(const Action& action, Time now) {
  recents_.Note(action, now);
  const auto* ended = std::get_if<action::Ended>(&action);
  if (ended == nullptr || !leadership_.leading()) return;
  const std::lock_guard lock(mutex_);
  news_.push_back(*ended);
}

void Historian::Keep(const std::stop_token& stop) {
  const auto loaded = [this](std::vector<RunRecord> runs) {
    for (const RunRecord& run : runs) recents_.Add(run);
    engine_.PostEvent([runs = std::move(runs)](Scheduler& scheduler) { scheduler.Learn(runs); });
  };
  const auto saved = [this](const RunRecord& run) {
    recents_.Add(run);
    if (run.complete) LogJson(ToJson(run).text());
  };
  HistoryStore store(api_, own_namespace_, {.timeout = 10s, .stop = give_up_.get_token()},
                     {loaded, saved});
  if (!store.Load()) {
    PauseFor(kBetweenHistorySaves, stop);
    return;
  }
  RecallGrants();

  Time saved_at;
  while (const std::optional<Time> now = TimeIfGranting(engine_, leadership_)) {
    const bool is_last = stop.stop_requested();
    TakeNews(store);
    if (store.has_work(*now) && (is_last || saved_at + kBetweenHistorySaves <= *now))
      store.Save(saved_at = *now);
    if (is_last) return;
    PauseFor(kBetweenLooksForRuns, stop);
  }
}

void Historian::RecallGrants() {
  for (const std::string& ns :
       engine_.Ask([](Scheduler& scheduler) { return scheduler.BusyNamespaces(); })) {
    for (RunningWorkload& it : ListRunning(engine_, ns).value_or(std::vector<RunningWorkload>())) {
      if (it.shape.empty()) continue;
      recents_.AddGrant({.members = {it.id},
                         .ns = ns,
                         .pod = std::move(it.pod),
                         .shape = std::move(it.shape),
                         .nodes = std::move(it.nodes),
                         .waited = it.waited,
                         .since = it.since});
    }
  }
}

void Historian::TakeNews(HistoryStore& store) {
  std::unique_lock lock(mutex_);
  std::vector<action::Ended> news = std::exchange(news_, {});
  lock.unlock();
  for (action::Ended& ended : news) store.Add(std::move(ended));
}

}  // namespace orslot
