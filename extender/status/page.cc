#include "extender/status/page.h"

#include <algorithm>

#include "extender/http/query.h"
#include "extender/status/files.h"
#include "model/api/names.h"
#include "model/text/error.h"

namespace orslot {
namespace {

constexpr size_t kMostRunningShown = 200;
constexpr Duration kProbePatience = std::chrono::seconds(2);
constexpr size_t kLongestSearch = 300;

QueueQuery ReadQuery(std::string_view path) {
  QueueQuery query{QueryParameter(path, "namespace"), QueryParameter(path, "search")};
  if (!query.ns.empty() && !IsNamespaceName(query.ns))
    throw InputError(Quote(query.ns) + " is not a namespace's name");
  if (query.search.size() > kLongestSearch) throw InputError("the search is too long");
  if (const std::string offset = QueryParameter(path, "offset"); !offset.empty()) {
    const int64_t number = ToDecimal(offset).value_or(-1);
    if (number < 0) throw InputError(Quote(offset) + " is not an offset");
    query.offset = number;
  }
  return query;
}

}  // namespace

StatusPage::StatusPage(HttpServer& port, KubeApi* api, Engine& engine, const Leadership& leadership,
                       Listings& listings, const Recents& recents)
    : api_(api), engine_(engine), leadership_(leadership), listings_(listings), recents_(recents) {
  for (const StatusFile& file : StatusFiles()) {
    port.Route(
        "GET", std::string(file.path), [file](const HttpRequest& /*request*/, const Reply& reply) {
          reply({200, std::string(file.type) + "; charset=utf-8", std::string(file.content)});
        });
  }
  port.Route("GET", "/status.json", [this](const HttpRequest& request, const Reply& reply) {
    Answer(reply, [this, query = ReadQuery(request.path)] {
      return HttpResponse{.body = Serialize(TakeSnapshot(query.ns), query)};
    });
  });
  port.Route("GET", "/node.json", [this](const HttpRequest& request, const Reply& reply) {
    Answer(reply, [this, name = QueryParameter(request.path, "name")] {
      const auto node =
          engine_.Ask([&](Scheduler& scheduler) { return scheduler.NodeNamed(name); });
      return node ? HttpResponse{.body = Serialize(*node)}
                  : HttpResponse{404, kTextType, "there is no such node\n"};
    });
  });
}

void StatusPage::Answer(const Reply& reply, std::function<HttpResponse()> write) {
  writer_->Submit("", [reply, write = std::move(write)](int /*attempt*/) {
    reply(write());
    return WorkPool::Then::kDone;
  });
}

// A watch tells a server that hangs from a quiet cluster only after a minute, so a viewer has it
// asked.
std::optional<Mirror::Lag> StatusPage::FindLag() {
  if (api_ != nullptr && next_probe_ <= std::chrono::steady_clock::now()) {
    const HttpResponse answer =
        api_->Call({.path = "/version"}, {.timeout = kProbePatience, .urgent = true});
    probe_failure_ =
        answer.status == 0 ? "the API server does not answer: " + DescribeFailure(answer) : "";
    next_probe_ = std::chrono::steady_clock::now() + kProbePatience;
  }
  if (probe_failure_.empty()) return leadership_.FindLag();
  std::optional<Duration> silence;
  for (const auto& [kind, age] : leadership_.WatchAges()) silence = Least(silence, age);
  return Mirror::Lag{silence.value_or(kProbePatience), probe_failure_};
}

StatusSnapshot StatusPage::TakeSnapshot(const std::string& ns) {
  StatusSnapshot snapshot{.role = "loading",
                          .lag = FindLag(),
                          .queue = listings_.Current(),
                          .recents = recents_.Of(ns)};
  engine_.Ask([&](Scheduler& scheduler) {
    snapshot.now = scheduler.now();
    snapshot.gpu_resource = scheduler.config().gpu_resource;
    if (!scheduler.started()) return;
    snapshot.role = snapshot.queue ? "leader" : "follower";
    snapshot.nodes = scheduler.Nodes();
    if (!snapshot.queue) return;
    snapshot.teams = scheduler.Balances();
    snapshot.busy_namespaces = scheduler.BusyNamespaces();
  });
  std::vector<RunningWorkload>& running = snapshot.running;
  for (const std::string& busy : snapshot.busy_namespaces) {
    if (running.size() > kMostRunningShown || (!ns.empty() && busy != ns)) continue;
    if (auto more = ListRunning(engine_, busy, kMostRunningShown))
      std::ranges::move(*more, std::back_inserter(running));
  }
  snapshot.more_running = running.size() > kMostRunningShown;
  running.resize(std::min(running.size(), kMostRunningShown));
  return snapshot;
}

}  // namespace orslot
