// While this replica leads, keeps the record of runs on a thread of its own: in the cluster, in the
// log and for the status page.

#pragma once

#include <mutex>
#include <thread>
#include <vector>

#include "extender/history/history_store.h"
#include "extender/history/recents.h"
#include "extender/server/leadership.h"

namespace orslot {

class Historian {
 public:
  // `api` is null where there is no cluster.
  Historian(KubeApi* api, Engine& engine, const Leadership& leadership, std::string own_namespace)
      : api_(api),
        engine_(engine),
        leadership_(leadership),
        own_namespace_(std::move(own_namespace)) {}

  // The engine must run from Start until Stop has returned, which saves what is left.
  void Start();
  void Stop();
  // On the engine's thread.
  void Note(const Action& action, Time now);
  const Recents& recents() const { return recents_; }

 private:
  void Keep(const std::stop_token& stop);
  void RecallGrants();
  void TakeNews(HistoryStore& store);

  KubeApi* const api_;
  Engine& engine_;
  const Leadership& leadership_;
  const std::string own_namespace_;
  Recents recents_;
  std::mutex mutex_;
  std::vector<action::Ended> news_;
  std::stop_source give_up_;  // For its calls, which go on for a moment after Stop has begun.
  std::future<void> stopped_;
  std::jthread thread_;
};

}  // namespace orslot
