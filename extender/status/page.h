// The status page, /status.json and /node.json. Read-only.

#pragma once

#include <optional>
#include <string>
#include "extender/http/server.h"
#include "extender/server/leadership.h"
#include "extender/server/listings.h"
#include "extender/server/work_pool.h"
#include "extender/status/snapshot.h"

namespace orslot {

// Answers on one thread of its own, so that no number of viewers holds up a verb for longer than
// one snapshot takes to copy.
class StatusPage {
 public:
  // Adds its routes to `port`.
  StatusPage(HttpServer& port, KubeApi* api, Engine& engine, const Leadership& leadership,
             Listings& listings, const Recents& recents);

  // Call after the port has stopped, and before the engine does.
  void Stop() { writer_.reset(); }

 private:
  void Answer(const Reply& reply, std::function<HttpResponse()> write);
  StatusSnapshot TakeSnapshot(const std::string& ns);
  std::optional<Mirror::Lag> FindLag();

  KubeApi* const api_;  // Null where there is no cluster.
  Engine& engine_;
  const Leadership& leadership_;
  Listings& listings_;
  const Recents& recents_;
  std::chrono::steady_clock::time_point next_probe_;
  std::string probe_failure_;
  std::optional<WorkPool> writer_{std::in_place, 1};
};

}  // namespace orslot
