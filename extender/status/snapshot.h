// What the status page shows, copied out of the Scheduler so that another thread can write it.

#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>
#include "extender/history/recents.h"
#include "extender/server/mirror.h"
#include "policies/views.h"

namespace orslot {

struct StatusSnapshot {
  Time now;
  std::string role;
  std::string gpu_resource;
  std::optional<Mirror::Lag> lag;
  NodesView nodes;
  std::shared_ptr<const QueueListing> queue;  // Null unless it leads.
  std::vector<BalanceView> teams;
  std::vector<std::string> busy_namespaces;
  std::vector<RunningWorkload> running;
  bool more_running = false;
  Recents::Lists recents;
};

// Which part of the queue is asked for.
struct QueueQuery {
  std::string ns;
  std::string search;
  size_t offset = 0;
};

// The bodies of /status.json and /node.json.
std::string Serialize(const StatusSnapshot& snapshot, const QueueQuery& query);
std::string Serialize(const NodeView& node);

}  // namespace orslot
