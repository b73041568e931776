// While this replica leads, writes the Reports that the command line reads, on a thread of its own.

#pragma once

#include <thread>
#include "extender/server/leadership.h"
#include "extender/server/listings.h"

namespace orslot {

class Publisher {
 public:
  // Starts at once. The engine must run for as long as it lives.
  Publisher(KubeApi& api, Engine& engine, const Leadership& leadership, Listings& listings)
      : api_(api),
        engine_(engine),
        leadership_(leadership),
        listings_(listings),
        thread_([this](const std::stop_token& stop) { Run(stop); }) {}

 private:
  void Run(const std::stop_token& stop);
  // Returns false if it could not begin.
  bool ServeTerm(const std::stop_token& stop);
  std::optional<Time> Now() { return TimeIfGranting(engine_, leadership_); }

  KubeApi& api_;
  Engine& engine_;
  const Leadership& leadership_;
  Listings& listings_;
  std::jthread thread_;
};

}  // namespace orslot
