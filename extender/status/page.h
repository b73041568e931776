// The status page and /status.json. Read-only.

#pragma once

#include "extender/http/server.h"
#include "extender/server/engine.h"
#include "extender/server/work_pool.h"
#include "extender/status/snapshot.h"

namespace orslot {

// Answers on one thread of its own, so that no number of viewers holds up a verb for longer than
// one snapshot takes to copy.
class StatusPage {
 public:
  // Adds its routes to `port`.
  StatusPage(HttpServer& port, Engine& engine);

  // On the engine's thread.
  void Note(const Action& action, Time now);
  // Call after the port has stopped, and before the engine does.
  void Stop() { writer_.reset(); }

 private:
  std::string Write(const std::string& ns);

  Engine& engine_;
  std::deque<Snapshot::RecentGrant> grants_;  // The engine's thread owns it.
  std::optional<WorkPool> writer_{std::in_place, 1};
};

}  // namespace orslot
